//! What a batch recovers, in each mode, and what is left for the next one.

use std::collections::HashMap;

use serde_json::json;

use super::{all_failed, assert_each_sent_once, failed_orders, tally};
use crate::harness::{
    App, Database, Delivery, HOUR, Reply, id, on_both_databases, sorted, text, until,
};

fn five_thousand_failed_runs_are_each_replayed_once(database: Database) {
    let app = failed_orders(database, 5_000, "");
    let batch = app.run_batch("app", all_failed());
    assert_eq!(tally(&batch), json!({ "succeeded": 5_000 }));
    assert_each_sent_once(&app, 5_000);
    let replays = app.runs(&format!("batch={}", id(&batch)));
    let orders: HashMap<_, _> = replays
        .iter()
        .map(|run| (id(run), text(&run["resourceId"])))
        .collect();
    for request in app.receiver.requests("/app") {
        assert_eq!(
            request.body,
            format!(r#"{{"id":{}}}"#, orders[request.header("rehook-run-id")])
        );
    }

    let again = app.preview("app", all_failed());
    assert_eq!(
        (&again["count"], &again["skipped"]),
        (&json!(0), &json!({ "already_replayed": 5_000 }))
    );
    assert_eq!(app.run_batch("app", all_failed())["total"], 0);
    assert_eq!(app.count(""), 10_000);
}

fn the_next_batch_takes_the_two_of_ten_that_a_replay_did_not_fix(database: Database) {
    for mut filter in [json!({ "status": "failed" }), json!({ "unresolved": true })] {
        let app = failed_orders(database, 10, "");
        let originals = app.runs("");
        filter["from"] = originals[9]["createdAt"].clone();
        filter["to"] = originals[0]["createdAt"].clone();
        app.receiver.answer_with("/app", |it| {
            Reply::status(if it.order() > 8 { 422 } else { 200 })
        });
        let first = app.run_batch("app", json!({ "filter": filter }));
        assert_eq!(tally(&first), json!({ "succeeded": 8, "failed": 2 }));
        let unresolved = app.runs("unresolved=true");
        assert_eq!(unresolved.len(), 2);

        app.receiver.answer("/app", Reply::ok());
        app.receiver.forget();
        let second = app.run_batch("app", json!({ "filter": filter }));
        assert_eq!(tally(&second), json!({ "succeeded": 2 }));
        assert_eq!(sorted(app.receiver.orders("/app")), [9, 10]);
        for replay in app.runs(&format!("batch={}", id(&second))) {
            assert!(
                unresolved
                    .iter()
                    .any(|run| run["id"] == replay["replayedFrom"])
            );
        }
        assert_eq!(app.count("unresolved=true"), 0);
    }
}

fn a_bulk_retry_continues_failed_and_scheduled_runs_and_makes_none(database: Database) {
    let app = failed_orders(database, 5, "");
    app.configure(&App::forward("app", r#"retry = ["1d"]"#));
    app.receiver.answer("/app", Reply::status(503));
    app.deliver_orders(6..=20);
    app.settle();
    app.receiver.answer("/app", Reply::ok());
    app.receiver.forget();
    let batch = app.run_batch(
        "app",
        json!({ "mode": "retry", "filter": { "unresolved": true } }),
    );
    assert_eq!(tally(&batch), json!({ "succeeded": 20 }));
    assert_each_sent_once(&app, 20);
    let runs = app.runs("");
    assert_eq!(runs.len(), 20);
    assert!(
        runs.iter()
            .all(|run| run["attempt"] == 2 && run["batchId"] == batch["id"])
    );
}

fn a_batch_completes_when_only_retries_remain_and_its_tally_follows_them(database: Database) {
    let app = App::with_clock(database, &App::forward("app", r#"retry = ["1h"]"#), &[]);
    app.switch("app", false);
    // The second event of order 1 must not wait an hour behind the first.
    for order in [1, 2, 3, 4, 1] {
        app.deliver(&Delivery::order(order));
    }
    app.switch("app", true);
    app.receiver.answer("/app", Reply::status(422));
    let batch = app.run_batch("app", json!({ "filter": { "status": "unprocessed" } }));
    assert_eq!(tally(&batch), json!({ "retrying": 5 }));

    app.receiver.answer_with("/app", |it| {
        Reply::status(if it.order() == 2 { 422 } else { 200 })
    });
    let replay_of = |order| {
        app.runs(&format!("origin=replayed&resourceId={order}"))
            .remove(0)
    };
    app.cancel(id(&replay_of(3))).ok();
    app.retry(id(&replay_of(4)), json!({})).ok();
    app.advance(HOUR);
    until("the retries", || {
        app.batch(id(&batch))["tally"]["retrying"] == 0
    });
    assert_eq!(
        tally(&app.batch(id(&batch))),
        json!({ "succeeded": 3, "failed": 1, "dropped": 1 })
    );
}

fn skip_completed_and_retry_send_only_what_was_left(database: Database) {
    let ship = r#"export default async function ({ data }, ctx) {
      await ctx.http.post("${RECEIVER}/charge", data);
      await ctx.http.post("${RECEIVER}/ship", data);
    }"#;
    let app = App::serve(
        database,
        &App::script("ship", ""),
        &[("hooks/ship.ts", ship)],
    );
    app.receiver.answer("/ship", Reply::status(422));
    app.deliver_orders(1..=3);
    app.settle();
    app.receiver.answer("/ship", Reply::ok());
    app.receiver.forget();
    let charged_again = json!([{ "kind": "http", "target": app.receiver.url.replace("http://", "POST "), "count": 3 }]);
    assert_eq!(app.preview("ship", all_failed())["repeats"], charged_again);
    for request in [
        json!({ "filter": { "resourceId": 1 }, "skipCompleted": true }),
        json!({ "filter": { "resourceId": 2 }, "mode": "retry" }),
    ] {
        assert_eq!(app.preview("ship", request.clone())["repeats"], json!([]));
        app.run_batch("ship", request);
    }
    app.run_batch("ship", all_failed());
    assert_eq!(
        (app.receiver.orders("/charge"), app.receiver.orders("/ship")),
        (vec![3], vec![1, 2, 3])
    );
}

on_both_databases!(
    five_thousand_failed_runs_are_each_replayed_once,
    the_next_batch_takes_the_two_of_ten_that_a_replay_did_not_fix,
    a_bulk_retry_continues_failed_and_scheduled_runs_and_makes_none,
    a_batch_completes_when_only_retries_remain_and_its_tally_follows_them,
    skip_completed_and_retry_send_only_what_was_left,
);
