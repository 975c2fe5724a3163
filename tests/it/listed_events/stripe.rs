//! Stripe's list of events.

use serde_json::{Value, json};

use super::{
    ADDRESS, Mishaps, TOKEN, alert, assert_fails, assert_recovers, hmac, parameters, reconcile,
    reconcile_with, soon, start,
};
use crate::harness::{App, DAY, Database, Delivery, Reply, on_both_databases, sorted, text};

const EVENTS: &str = "/api/v1/events";
const CONNECTED: &str = "acct_1MixedCase";

#[derive(Clone)]
struct Event {
    id: String,
    event_type: &'static str,
    created: i64,
    account: Option<&'static str>,
}

impl Event {
    /// With spacing and a number that would not outlive being parsed and written again.
    fn body(&self) -> String {
        let Self {
            id,
            event_type,
            created,
            ..
        } = self;
        let data =
            r#"{"object": {"id": "in_1", "object": "invoice", "rate": 1.10, "name": "\u00e9"}}"#;
        format!(
            "{{\n  \"id\": \"{id}\",\n  \"type\": \"{event_type}\", \"created\": {created}, \"data\": {data}\n}}"
        )
    }

    fn delivery(&self) -> Delivery {
        // Far enough ahead for a server whose clock has been moved on.
        let (body, at) = (self.body(), self.created + 2 * 3_600);
        let signature = format!("t={at},v1={}", hmac(format!("{at}.{body}").as_bytes()));
        Delivery {
            source: "pay".into(),
            headers: vec![("stripe-signature".into(), signature)],
            body: body.into(),
        }
    }
}

/// `count` paid invoices, oldest first, several to a second.
fn invoices(app: &App, count: i64) -> Vec<Event> {
    let first = soon(app).as_second();
    let event = |number| Event {
        id: format!("evt_{number:04}Ab"),
        event_type: "invoice.paid",
        created: first + number / 7,
        account: None,
    };
    (0..count).map(event).collect()
}

fn serve_endpoint(app: &App, url: &str, status: &str, types: Value) {
    let endpoints = json!({ "has_more": false, "data": [
        { "id": "we_1", "url": "https://staging.example.com/in/pay", "status": "enabled", "enabled_events": ["*"] },
        { "id": "we_2", "url": url, "status": status, "enabled_events": types, "application": null },
    ] });
    app.receiver
        .answer("/api/v1/webhook_endpoints", Reply::json(endpoints));
}

fn serve(app: &App, events: &[Event]) -> Mishaps {
    serve_endpoint(app, ADDRESS, "enabled", json!(["invoice.paid"]));
    let (events, mishaps) = (events.to_vec(), Mishaps::default());
    let due = mishaps.clone();
    app.receiver.answer_with(EVENTS, move |request| {
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return Reply::status(401);
        }
        let account = request.headers.get("stripe-account");
        let account = account.map(|id| id.to_str().unwrap());
        due.next()
            .unwrap_or_else(|| page(&events, &request.path, account))
    });
    mishaps
}

fn page(events: &[Event], path: &str, account: Option<&str>) -> Reply {
    let one = |name| parameters(path, name).pop();
    let number = |name| one(name).map(|it| it.parse::<i64>().unwrap());
    let (types, limit) = (
        parameters(path, "types[]"),
        number("limit").unwrap_or(10) as usize,
    );
    if limit > 100 || types.len() > 20 || (!types.is_empty() && one("type").is_some()) {
        return Reply::status(400);
    }
    let window = number("created[gte]").unwrap_or(0)..number("created[lt]").unwrap_or(i64::MAX);
    let mut listed = events.iter().rev().filter(|it| {
        let is_of_type = types.is_empty() || types.iter().any(|each| each == it.event_type);
        it.account == account && window.contains(&it.created) && is_of_type
    });
    if let Some(after) = one("starting_after") {
        listed.find(|it| it.id == after).unwrap();
    }
    let data: Vec<_> = listed.by_ref().take(limit).map(Event::body).collect();
    let (data, has_more) = (data.join(","), listed.next().is_some());
    Reply::ok().body(format!(
        r#"{{"object":"list","data":[{data}],"has_more":{has_more}}}"#
    ))
}

#[track_caller]
fn assert_each_forwarded_once(app: &App, events: &[Event]) {
    let forwards = app.receiver.requests("/app");
    for forward in &forwards {
        let (stamp, signature) = forward
            .header("stripe-signature")
            .split_once(",v1=")
            .unwrap();
        let signed = [&stamp.as_bytes()[2..], b".", &forward.body].concat();
        assert_eq!(signature, hmac(&signed));
    }
    let bodies = forwards.iter().map(|it| it.body.to_vec()).collect();
    let real: Vec<_> = events.iter().map(|it| it.body().into_bytes()).collect();
    assert!(sorted(bodies) == real);
}

fn missed_events_are_recovered_once_byte_for_byte(database: Database) {
    let app = start(database, "stripe", &["main"]);
    let events = invoices(&app, 230);
    let (live, missed): (Vec<_>, Vec<_>) = events.iter().partition(|it| !it.id.ends_with("0Ab"));
    for event in live {
        app.deliver(&event.delivery());
    }
    let unsent = Event {
        id: "evt_other".into(),
        event_type: "charge.succeeded",
        ..events[229].clone()
    };
    let mishaps = serve(&app, &[&events[..], &[unsent]].concat());
    mishaps.set([
        None,
        Some(Reply::status(429)),
        Some(Reply::ok().body("<html>")),
    ]);
    assert_recovers(&app, 23);
    // Three pages and two mishaps: the gaps themselves cost no read.
    assert_eq!(app.receiver.requests(EVENTS).len(), 5);
    let mut recovered = app.list("/api/events", "");
    assert!(recovered.iter().all(|it| it["account"] == "main"));
    recovered.retain(|it| it["origin"] == "reconciled");
    let ids = recovered.iter().map(|it| text(&it["providerId"])).collect();
    assert_eq!(sorted(ids), Vec::from_iter(missed.iter().map(|it| &it.id)));
    assert_eq!(app.offer(&missed[0].delivery()).ok()["duplicate"], true);
    assert_recovers(&app, 0);
    assert_each_forwarded_once(&app, &events);
}

fn a_key_revoked_mid_scan_loses_nothing(database: Database) {
    let app = start(database, "stripe", &["main"]);
    let events = invoices(&app, 120);
    serve(&app, &events).set([None, Some(Reply::status(401))]);
    assert_fails(&app, "unauthorized");
    assert!(
        alert(&app, "reconcile_failed")
            .unwrap()
            .contains("replace access_token")
    );
    assert_recovers(&app, 20);
    assert_eq!(alert(&app, "reconcile_failed"), None);
    assert_each_forwarded_once(&app, &events);
}

fn a_connected_account_is_asked_for_by_its_exact_id(database: Database) {
    let app = start(database, "stripe", &["main", CONNECTED]);
    let mut events = invoices(&app, 3);
    events[1].account = Some(CONNECTED);
    serve(&app, &events);
    let accounts = json!({ "has_more": false, "data": [{ "id": CONNECTED, "object": "account" }] });
    app.receiver
        .answer("/api/v1/accounts", Reply::json(accounts));
    assert_recovers(&app, 3);
    assert_eq!(app.count(&format!("account={CONNECTED}")), 1);
}

fn only_the_endpoints_types_are_recovered_however_many_it_has(database: Database) {
    let app = start(database, "stripe", &["main"]);
    let mut events = invoices(&app, 2);
    events[1].event_type = "charge.succeeded";
    serve(&app, &events);
    let types = (0..25).map(|it| format!("plan.kind{it}"));
    serve_endpoint(
        &app,
        ADDRESS,
        "enabled",
        types.chain(["invoice.paid".into()]).collect(),
    );
    assert_recovers(&app, 1);
    assert_each_forwarded_once(&app, &events[..1]);
}

fn a_disabled_or_missing_endpoint_is_an_alert_and_its_events_are_recovered(database: Database) {
    let app = start(database, "stripe", &["main"]);
    serve(&app, &invoices(&app, 2));
    let missing = || alert(&app, "subscription_missing");
    serve_endpoint(&app, ADDRESS, "disabled", json!(["*"]));
    assert_recovers(&app, 2);
    assert!(missing().unwrap().contains("is disabled"));
    serve_endpoint(&app, "https://old.example.com/", "enabled", json!(["*"]));
    reconcile(&app);
    assert!(missing().unwrap().contains(ADDRESS));
    serve_endpoint(&app, ADDRESS, "enabled", json!(["*"]));
    reconcile(&app);
    assert_eq!(missing(), None);
}

fn what_stripe_no_longer_lists_is_reported(database: Database) {
    let app = start(database, "stripe", &["main"]);
    serve(&app, &invoices(&app, 1));
    app.advance(DAY * 31);
    let ended = reconcile_with(&app, json!({ "types": ["invoice.*"] }));
    assert_eq!(ended["recovered"], 0);
    assert_eq!(ended["errors"][0]["account"], "main", "{ended:#}");
}

#[test]
fn a_schedule_that_stripe_cannot_serve_is_refused() {
    let app = App::serve(Database::Sqlite, "", &[]);
    let source = "[sources.pay]\nprovider = \"stripe\"\nsecrets = [\"x\"]";
    for (every, remedy) in [
        (r#""*" = "1m""#, "read allowance"),
        (r#""invoice.*" = "15m", "charge.*" = "15m""#, "14400"),
        (r#""v1.account.updated" = "1h""#, "thin events"),
    ] {
        app.write(
            "rehook.toml",
            &format!("{source}\nreconcile.every = {{ {every} }}"),
        );
        let refusal = app.rehook("check").exits(1).stderr;
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

fn without_an_endpoint_only_delivered_types_are_recovered_by_default(database: Database) {
    let app = start(database, "stripe", &["main"]);
    let mut events = invoices(&app, 3);
    events[2].event_type = "charge.succeeded";
    app.deliver(&events[0].delivery());
    serve(&app, &events);
    app.receiver
        .answer("/api/v1/webhook_endpoints", Reply::status(403));
    let ended = reconcile_with(&app, json!({}));
    assert_eq!(ended["recovered"], 1, "{ended:#}");
    assert_each_forwarded_once(&app, &events[..2]);
}

fn a_delivery_of_a_known_id_is_still_kept(database: Database) {
    let app = start(database, "stripe", &["main"]);
    let events = invoices(&app, 2);
    serve(&app, &events);
    reconcile_with(&app, json!({ "types": ["*"], "knownIds": [events[0].id] }));
    assert_recovers(&app, 0);
    assert_each_forwarded_once(&app, &events[1..]);
    app.deliver(&events[0].delivery());
    assert_eq!(app.list("/api/events", "").len(), 2);
}

on_both_databases!(
    a_delivery_of_a_known_id_is_still_kept,
    without_an_endpoint_only_delivered_types_are_recovered_by_default,
    missed_events_are_recovered_once_byte_for_byte,
    a_key_revoked_mid_scan_loses_nothing,
    a_connected_account_is_asked_for_by_its_exact_id,
    only_the_endpoints_types_are_recovered_however_many_it_has,
    a_disabled_or_missing_endpoint_is_an_alert_and_its_events_are_recovered,
    what_stripe_no_longer_lists_is_reported,
);
