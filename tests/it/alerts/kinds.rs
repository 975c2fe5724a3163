//! Each kind opens once, and clears.

use serde_json::json;

use super::Watched;
use crate::harness::{
    App, DAY, Database, Delivery, HOUR, MINUTE, Reply, follow, on_both_databases,
};

/// Orders 1 to `count` have failed for good on the hook `app`.
fn failed_orders(database: Database, count: u64) -> Watched {
    let app = Watched::start(database, &App::forward("app", "retry = []"));
    app.receiver.answer("/app", Reply::status(422));
    app.deliver_orders(1..=count);
    app.settle();
    app
}

fn replay_unresolved(app: &App) {
    app.receiver.answer("/app", Reply::ok());
    app.run_batch("app", json!({ "filter": { "unresolved": true } }));
}

fn runs_failing_lasts_until_the_runs_are_resolved(database: Database) {
    let app = failed_orders(database, 3);
    let told = app.opens("runs_failing");
    assert!(told.contains("3 of the last 3 runs"), "{told}");
    app.deliver_orders(4..=6);
    app.settle();
    replay_unresolved(&app);
    app.clears("runs_failing", "app");
}

fn one_failure_among_successes_is_only_retries_exhausted(database: Database) {
    let app = Watched::start(database, &App::forward("app", r#"retry = ["10ms"]"#));
    app.deliver_orders(1..=5);
    app.settle();
    app.receiver.answer("/app", Reply::status(503));
    app.wait_for(&app.start(&Delivery::order(6)), "failed");
    let told = app.opens("retries_exhausted");
    assert!(told.contains("1 run of the hook app"), "{told}");
    replay_unresolved(&app);
    app.clears("retries_exhausted", "app");
    assert_eq!(app.list("/api/alerts", "").len(), 1);
}

fn attempt_spike_shows_runs_that_succeed_only_by_retrying(database: Database) {
    attempt_spike_beside(database, 0);
}

fn among_many_hooks_an_alert_that_only_time_ends_still_clears(database: Database) {
    attempt_spike_beside(database, 120);
}

fn attempt_spike_beside(database: Database, idle_hooks: usize) {
    let retries = r#"retry = ["10ms", "10ms", "10ms", "10ms"]"#;
    let idle = (0..idle_hooks).map(|it| App::forward(&format!("idle-{it}"), "topics = ['none']"));
    let config = idle.collect::<String>() + &App::forward("app", retries);
    let app = Watched::start(database, &config);
    for order in 1..=9 {
        let faults = std::iter::repeat_n(Reply::status(503), 3);
        app.receiver.answer_in_turn("/app", faults);
        app.wait_for(&app.start(&Delivery::order(order)), "succeeded");
    }
    let told = app.opens("attempt_spike");
    assert!(told.contains("for its last 9 runs"), "{told}");
    app.advance(HOUR);
    app.clears("attempt_spike", "app");
}

fn signature_failures_clears_when_the_secret_is_fixed(database: Database) {
    let source =
        |secret| format!("[sources.store]\nprovider = \"shopify\"\nsecrets = [\"{secret}\"]");
    let app = Watched::start(database, &source("old"));
    for order in 1..=3 {
        let rotated = Delivery::order(order).to("store").signed_with("new");
        app.offer(&rotated).problem(401, "invalid_signature");
        let stray = Delivery::order(order).without("x-shopify-hmac-sha256");
        app.offer(&stray).problem(401, "invalid_signature");
    }
    let told = app.opens("signature_failures");
    assert!(told.contains("rehook quarantine store"), "{told}");
    app.reconfigure(&source("new"));
    app.clears("signature_failures", "store");
}

fn source_silent_clears_at_the_next_delivery(database: Database) {
    let app = Watched::start(database, "");
    app.deliver_orders(1..=20);
    app.advance(DAY + MINUTE);
    assert!(app.opens("source_silent").contains("no delivery since"));
    app.deliver(&Delivery::order(21));
    app.clears("source_silent", "shop");
}

fn a_poller_whose_polls_fail_is_silent(database: Database) {
    let poller = "[sources.crm]\nprovider = \"poller\"\nurl = \"${RECEIVER}/crm\"\nid = \"/id\"\nevery = \"1s\"";
    let app = Watched::start(database, "");
    app.receiver.answer("/crm", Reply::status(401));
    app.reconfigure(poller);
    assert!(app.opens("source_silent").contains("rehook poll crm"));
    app.receiver.answer("/crm", Reply::json(json!([])));
    app.post("/api/sources/crm/poll", json!({})).ok();
    app.clears("source_silent", "crm");
}

fn batch_paused_clears_when_it_is_resumed(database: Database) {
    let app = failed_orders(database, 120);
    let batch = app.start_batch("app", json!({ "filter": { "status": "failed" } }));
    app.wait_for_batch(&batch, "paused");
    let told = app.opens("batch_paused");
    assert!(told.contains(&format!("rehook batch resume {batch}")));
    app.receiver.answer("/app", Reply::ok());
    app.tell_batch(&batch, "resume").ok();
    follow(
        "the batch",
        || app.batch(&batch),
        |it| it["state"] == "completed",
    );
    app.clears("batch_paused", "app");
}

fn unresolved_expiring_goes_by_the_end_of_the_latest_run(database: Database) {
    let app = failed_orders(database, 1);
    app.advance(DAY * 26);
    app.run_batch("app", json!({ "filter": { "unresolved": true } }));
    app.opens("retries_exhausted");
    app.advance(DAY * 26);
    app.clears("retries_exhausted", "app");
    assert!(app.alerts("unresolved_expiring").is_empty());
    app.advance(DAY + HOUR);
    let told = app.opens("unresolved_expiring");
    assert!(told.contains("1 run") && told.contains("3d"), "{told}");
    replay_unresolved(&app);
    app.clears("unresolved_expiring", "app");
}

#[test]
fn disk_low_is_about_the_disk_of_the_sqlite_file() {
    let app = Watched::start(Database::Sqlite, r#"min_free_disk = "1000PB""#);
    assert!(app.opens("disk_low").contains("Make room"));
    app.reconfigure("");
    app.clears("disk_low", "database");
}

on_both_databases!(
    runs_failing_lasts_until_the_runs_are_resolved,
    one_failure_among_successes_is_only_retries_exhausted,
    attempt_spike_shows_runs_that_succeed_only_by_retrying,
    among_many_hooks_an_alert_that_only_time_ends_still_clears,
    signature_failures_clears_when_the_secret_is_fixed,
    source_silent_clears_at_the_next_delivery,
    a_poller_whose_polls_fail_is_silent,
    batch_paused_clears_when_it_is_resumed,
    unresolved_expiring_goes_by_the_end_of_the_latest_run,
);
