//! Recoveries: a whole outage in one request.

mod command;
mod interruptions;
mod obstacles;
mod outage;
mod selection;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::{App, Database, Reply, follow, id, sorted};

const OUTCOMES: [&str; 10] = [
    "succeeded",
    "released",
    "recovered",
    "retried",
    "superseded",
    "stillFailing",
    "underWay",
    "cancelled",
    "noHook",
    "lateDuplicates",
];

/// An app whose forward `app` has failed for good on orders 1 to `orders`, and now answers 200.
fn after_an_outage(database: Database, orders: u64, more: &str) -> App {
    let config = format!("{}{more}", App::forward("app", "retry = []"));
    let app = App::serve(database, &config, &[]);
    app.receiver.answer("/app", Reply::status(503));
    app.deliver_orders(1..=orders);
    app.settle();
    mend(&app);
    app
}

fn mend(app: &App) {
    app.receiver.answer("/app", Reply::ok());
    app.receiver.forget();
}

/// `request`, for the last hour unless it has a range of its own.
fn lately(mut request: Value) -> Value {
    let (fields, now) = (request.as_object_mut().unwrap(), Timestamp::now());
    let hour = SignedDuration::from_hours(1);
    for (name, time) in [("from", now - hour), ("to", now + hour)] {
        fields.entry(name).or_insert(json!(time.to_string()));
    }
    request
}

fn start(app: &App, request: Value) -> String {
    id(&app.post("/api/recoveries", lately(request)).ok()).to_owned()
}

fn look(app: &App, recovery: &str) -> Value {
    app.get(&format!("/api/recoveries/{recovery}")).ok()
}

fn ended(app: &App, recovery: &str) -> Value {
    let has_ended = |it: &Value| it["state"] != "running";
    follow("the recovery", || look(app, recovery), has_ended)
}

fn recover(app: &App, request: Value) -> Value {
    ended(app, &start(app, request))
}

/// The receipt's counts that are not zero, after checking that they add up.
#[track_caller]
fn outcomes(recovery: &Value) -> Value {
    let receipt = &recovery["receipt"];
    assert!(receipt.is_object(), "{recovery:#}");
    let counts = OUTCOMES.map(|name| (name, receipt[name].as_u64().unwrap()));
    assert_eq!(receipt["total"], counts.iter().map(|it| it.1).sum::<u64>());
    counts.into_iter().filter(|it| it.1 > 0).collect()
}

fn unknown(recovery: &Value) -> Vec<&str> {
    let notes = recovery["receipt"]["unknown"].as_array().unwrap();
    notes
        .iter()
        .map(|it| it["code"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_sent_once(app: &App, orders: impl IntoIterator<Item = u64>) {
    assert_eq!(sorted(app.receiver.orders("/app")), Vec::from_iter(orders));
}
