//! A store that cannot keep up.

use super::{block_writes, metric};
use crate::harness::{App, Database, Delivery, at_once, on_both_databases, sorted, until};

on_both_databases!(senders_are_told_to_try_again_while_the_store_is_stuck);

fn senders_are_told_to_try_again_while_the_store_is_stuck(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let deliveries: Vec<_> = (0..8).map(Delivery::order).collect();
    let block = block_writes(&app, "dedup_keys, quarantine, nodes");
    at_once(deliveries.len() + 2, |index| match index {
        8 => {
            let forged = app.offer(&Delivery::order(9).signed_with("another secret"));
            assert!([401, 503].contains(&forged.status));
        }
        9 => {
            let answer = app.get("/readyz");
            assert_eq!(answer.status, 503);
            assert!(answer.json()["code"].to_string().contains("store_"));
        }
        _ => {
            let answer = app.offer(&deliveries[index]);
            assert_eq!(answer.status, 503);
            assert_eq!(answer.headers["retry-after"], "5");
        }
    });
    assert_eq!(app.get("/healthz").status, 200);
    let series = r#"deliveries_total{workspace="default",source="shop",result="stored"}"#;
    assert_eq!(metric(&app, series), Some(0.0));

    drop(block);
    for delivery in &deliveries {
        until("a 200", || app.offer(delivery).status == 200);
    }
    until("readiness", || app.get("/readyz").status == 200);
    app.settle();
    assert_eq!(app.count("hook=app"), 8);
    assert_eq!(sorted(app.receiver.orders("/app")), Vec::from_iter(0..8));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn nothing_more_is_queued_behind_a_delivery_that_has_waited_too_long() {
    let app = App::serve(Database::Postgres, "", &[]);
    let _block = block_writes(&app, "dedup_keys");
    let offer = || app.offer(&Delivery::order(1)).problem(503, "overloaded");
    // The first is in the transaction that is stuck, and the second waits for the next.
    offer();
    offer();
    let waiting = metric(&app, "intake_waiting").unwrap();
    (0..50).for_each(|_| drop(offer()));
    assert!(metric(&app, "intake_waiting").unwrap() <= waiting.max(1.0));
}

#[test]
fn the_sign_in_form_takes_no_large_body() {
    let app = App::serve(Database::Sqlite, "", &[]);
    let form = app.request("POST", "/sign-in").body(vec![b'a'; 17 << 10]);
    assert_eq!(app.send(form).status, 413);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_count_that_overruns_its_deadline_asks_for_a_narrower_range() {
    let app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    let mut other = app.postgres.as_ref().unwrap().connect();
    other.batch_execute("BEGIN; LOCK TABLE runs").unwrap();
    let every_run = serde_json::json!({ "filter": {} });
    at_once(2, |index| {
        let answer = match index {
            0 => app.get("/api/runs/count?hook=app"),
            _ => app.post("/api/hooks/app/batches/preview", every_run.clone()),
        };
        let problem = answer.refused("count_timeout");
        assert!(problem["detail"].to_string().contains("narrow the range"));
    });
}
