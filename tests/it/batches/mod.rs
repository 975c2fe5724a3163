//! Bulk replay and bulk retry.

mod control;
mod pacing;
mod preview;
mod races;
mod recovery;

use serde_json::{Value, json};

use crate::harness::{App, Database, Reply, sorted};

/// Orders 1 to `count` have failed for good on the hook `app`, whose destination now works and has seen nothing.
fn failed_orders(database: Database, count: u64, settings: &str) -> App {
    let app = App::serve(
        database,
        &App::forward("app", &format!("retry = []\n{settings}")),
        &[],
    );
    app.receiver.answer("/app", Reply::status(422));
    app.deliver_orders(1..=count);
    app.settle();
    assert_eq!(app.count("status=failed"), count);
    app.receiver.answer("/app", Reply::ok());
    app.receiver.forget();
    app
}

fn all_failed() -> Value {
    json!({ "filter": { "status": "failed" } })
}

/// The parts of the tally that are not zero.
fn tally(batch: &Value) -> Value {
    let parts = batch["tally"].as_object().unwrap().clone().into_iter();
    parts.filter(|(_, count)| *count != 0).collect()
}

#[track_caller]
fn assert_each_sent_once(app: &App, count: u64) {
    assert_eq!(
        sorted(app.receiver.orders("/app")),
        Vec::from_iter(1..=count)
    );
}
