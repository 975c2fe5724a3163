//! Runs that are started by the API.

use serde_json::json;

use crate::harness::{App, Database, Delivery, SECRET, at_once, id, on_both_databases, signature};

fn one_idempotency_key_gives_one_run_for_each_hook(database: Database) {
    let app = App::serve(
        database,
        &(App::forward("app", "") + &App::forward("other", "")),
        &[],
    );
    let start = |hook: &str, key: &str| {
        let request = app
            .authorized("POST", &format!("/api/hooks/{hook}/runs"))
            .header("idempotency-key", key);
        app.send(request.body(
            r#"{"type": "orders/create", "data": {"id": 820982911946154508, "total": 2.50}}"#,
        ))
        .ok()
    };
    let runs = at_once(12, |_| start("app", "k1"));
    assert!(
        runs.iter()
            .all(|run| id(run) == id(&runs[0]) && run["origin"] == "api")
    );
    assert_ne!(id(&start("app", "k2")), id(&runs[0]));
    assert_ne!(id(&start("other", "k1")), id(&runs[0]));
    app.settle();
    let sent = app.receiver.requests("/app");
    assert_eq!(
        (sent.len(), &sent[0].body[..]),
        (2, &br#"{"id": 820982911946154508, "total": 2.50}"#[..])
    );
    assert_eq!(
        sent[0].header("x-shopify-hmac-sha256"),
        signature(SECRET, &sent[0].body)
    );
}

fn an_event_that_matched_no_hook_runs_once_when_there_is_one(database: Database) {
    let app = App::serve(database, "", &[]);
    let event = app.deliver(&Delivery::order(5));
    app.configure(&App::forward("app", ""));
    let answers = at_once(6, |_| {
        app.post("/api/hooks/app/runs", json!({ "eventId": event }))
    });
    let (started, refused): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| answer.status == 200);
    assert_eq!(started.len(), 1);
    assert!(
        refused
            .iter()
            .all(|answer| answer.refused("already_run")["latestRunId"] == started[0].json()["id"])
    );
    app.settle();
    assert_eq!(app.receiver.orders("/app"), [5]);
}

on_both_databases!(
    one_idempotency_key_gives_one_run_for_each_hook,
    an_event_that_matched_no_hook_runs_once_when_there_is_one
);
