//! A recovery outlives its server, shares its work with another, and can be cancelled.

use serde_json::json;

use super::{after_an_outage, assert_sent_once, ended, outcomes, start};
use crate::harness::{Database, Reply, on_both_databases, sorted};

fn after_kill_9_it_is_taken_up_and_repeats_only_the_attempts_that_were_cut_off(database: Database) {
    let mut app = after_an_outage(database, 40, "[plan]\nmax_batch = 10");
    let mut answered = 0;
    app.receiver.answer_with("/app", move |_| {
        answered += 1;
        if answered > 10 {
            Reply::ok().held()
        } else {
            Reply::ok()
        }
    });
    let recovery = start(&app, json!({}));
    // The second batch starts with four, and sends no more until one succeeds.
    app.receiver.wait_for("/app", 14);
    app.kill();
    let cut_off = app.receiver.orders("/app").split_off(10);
    app.receiver.answer("/app", Reply::ok());
    app.restart();

    let done = ended(&app, &recovery);
    assert_eq!(outcomes(&done), json!({ "retried": 40 }));
    assert_eq!(done["hooks"][0]["retried"], 40);
    assert_sent_once(&app, sorted((1..=40).chain(cut_off).collect()));
    assert_eq!(app.list("/api/batches", "").len(), 4);
}

fn two_recoveries_at_once_send_each_run_once(database: Database) {
    let app = after_an_outage(database, 60, "[plan]\nmax_batch = 20");
    let _other = app.second_node();
    for recovery in [start(&app, json!({})), start(&app, json!({}))] {
        assert_eq!(ended(&app, &recovery)["state"], "completed");
    }
    assert_sent_once(&app, 1..=60);
}

fn a_cancelled_recovery_sends_no_more_and_the_next_one_sends_the_rest(database: Database) {
    let app = after_an_outage(database, 30, "[plan]\nmax_batch = 10");
    app.receiver.answer("/app", Reply::ok().held());
    let recovery = start(&app, json!({}));
    app.receiver.wait_for("/app", 4);
    let cancel = || app.post(&format!("/api/recoveries/{recovery}/cancel"), json!({}));
    for _ in 0..2 {
        assert_eq!(cancel().ok()["state"], "running");
    }
    app.receiver.answer("/app", Reply::ok());
    app.receiver.release();

    let done = ended(&app, &recovery);
    assert_eq!(
        json!([done["state"], done["error"]]),
        json!(["failed", "admin cancelled it"])
    );
    assert_eq!(outcomes(&done), json!({ "retried": 4, "stillFailing": 26 }));
    cancel().refused("recovery_ended");
    let audit = app.list("/api/audit", "");
    let cancels = audit.iter().filter(|it| it["action"] == "recovery.cancel");
    assert_eq!(cancels.count(), 1);

    assert_eq!(ended(&app, &start(&app, json!({})))["state"], "completed");
    assert_sent_once(&app, 1..=30);
}

on_both_databases!(
    a_cancelled_recovery_sends_no_more_and_the_next_one_sends_the_rest,
    after_kill_9_it_is_taken_up_and_repeats_only_the_attempts_that_were_cut_off,
    two_recoveries_at_once_send_each_run_once,
);
