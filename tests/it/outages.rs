//! While an app is down and when it is back: probes, the drain, and events that newer ones have overtaken.

use std::time::Duration;

use serde_json::json;

use crate::harness::{
    App, DAY, Database, Delivery, HOUR, MINUTE, Reply, id, on_both_databases, time, until,
};

/// Fifty runs have failed once, and their next attempts are an hour away.
fn outage(database: Database) -> App {
    let app = App::with_clock(
        database,
        &App::forward("app", r#"retry = ["1h", "3d", "3d"]"#),
        &[],
    );
    app.receiver.answer("/app", Reply::status(503));
    app.deliver_orders(1..=50);
    app.settle();
    app.receiver.forget();
    app
}

fn a_destination_that_is_down_is_probed_and_drained_when_it_is_back(database: Database) {
    let app = outage(database);
    app.advance(HOUR);
    for probes in 1..=3 {
        until("a probe", || {
            app.advance(Duration::from_secs(2));
            app.receiver.requests("/app").len() >= probes
        });
    }
    app.settle();
    let probes = app.receiver.requests("/app").len();
    assert!(probes < 10, "{probes} of 50 due retries were sent");

    app.receiver.answer("/app", Reply::ok());
    until("the drain", || {
        app.advance(Duration::from_secs(2));
        app.count("status=succeeded") == 50
    });
    for run in app.runs("") {
        let took = time(&run["finishedAt"]).duration_since(time(&run["createdAt"]));
        assert!(took.unsigned_abs() < DAY, "it waited out its delay: {run}");
    }
}

fn a_live_success_drains_retries_that_are_not_yet_due(database: Database) {
    let app = outage(database);
    app.receiver
        .answer("/app", Reply::ok().after(Duration::from_millis(10)));
    app.deliver(&Delivery::order(51));
    until("the drain", || app.count("status=succeeded") == 51);
    assert_eq!(app.receiver.requests("/app").len(), 51);
    assert!(app.receiver.most_at_once("/app") <= 32);
}

fn a_bulk_retry_that_paused_itself_does_not_keep_the_destination_from_draining(database: Database) {
    let app = outage(database);
    let batch = app.start_batch("app", json!({ "mode": "retry" }));
    app.wait_for_batch(&batch, "paused");
    app.receiver.answer("/app", Reply::ok());
    app.advance(HOUR);
    until("the drain", || {
        app.advance(Duration::from_secs(2));
        app.count("status=succeeded") == 50
    });
    assert_eq!(app.batch(&batch)["tally"]["retrying"], 0);
}

fn a_held_retry_does_not_claim_to_be_days_away(database: Database) {
    let app = outage(database);
    app.advance(HOUR);
    until("two probes", || {
        app.advance(Duration::from_secs(2));
        app.receiver.requests("/app").len() >= 2
    });
    let mut held = app.runs("status=scheduled_retry");
    held.retain(|run| run["attempt"] == 1);
    assert!(held.len() > 40);
    for run in held {
        let next = &run["nextAttemptAt"];
        assert!(
            next.is_null() || time(next) < time(&run["createdAt"]) + DAY,
            "{run}"
        );
    }
}

fn a_destination_that_never_returns_fails_its_runs_at_the_curves_end(database: Database) {
    let app = outage(database);
    until("the runs to fail", || {
        app.advance(HOUR * 3 + MINUTE);
        app.settle();
        app.count("status=failed") == 50
    });
    for run in app.runs("") {
        assert!(
            time(&run["finishedAt"]) >= time(&run["createdAt"]) + DAY * 6,
            "{run}"
        );
    }
}

/// For each pair, the first fails and the second succeeds. Gives what then becomes of the first one's retry.
fn overtake<const N: usize>(
    database: Database,
    settings: &str,
    pairs: [(Delivery, Delivery); N],
) -> [String; N] {
    let app = App::with_clock(
        database,
        &App::forward("app", &format!("retry = [\"1h\"]\n{settings}")),
        &[],
    );
    let runs = pairs.map(|(first, second)| {
        app.receiver.answer_in_turn("/app", [Reply::status(422)]);
        let run = app.wait_for(&app.start(&first), "scheduled_retry");
        app.wait_for(&app.start(&second), "succeeded");
        run
    });
    app.advance(HOUR);
    until("the retries", || {
        app.count("status=scheduled_retry,running") == 0
    });
    runs.map(|run| {
        let run = app.run(id(&run));
        json!([run["status"], run["error"]["code"]]).to_string()
    })
}

const SUPERSEDED: &str = r#"["cancelled","superseded"]"#;
const SENT: &str = r#"["succeeded",null]"#;

fn a_newer_state_or_a_deletion_supersedes_a_retry(database: Database) {
    let deletion = Delivery::new("orders/delete", r#"{"id":2}"#)
        .header("x-shopify-triggered-at", "2026-10-18T09:30:00Z");
    let pairs = [
        (Delivery::update(1, 10), Delivery::update(1, 11)),
        (Delivery::update(2, 10), deletion),
    ];
    assert_eq!(overtake(database, "", pairs), [SUPERSEDED; 2]);
}

fn nothing_else_supersedes_a_retry(database: Database) {
    let product = Delivery::update(5, 11).header("x-shopify-topic", "products/update");
    let pairs = [
        (Delivery::update(1, 10), Delivery::update(1, 10)),
        (Delivery::update(2, 10), Delivery::update(2, 9)),
        (Delivery::update(3, 10), Delivery::update(33, 11)),
        (
            Delivery::update(4, 10),
            Delivery::update(4, 11).header("x-shopify-shop-domain", "other.myshopify.com"),
        ),
        (Delivery::update(5, 10), product),
        (
            Delivery::update(6, 10).header("x-shopify-topic", "orders/create"),
            Delivery::update(6, 11),
        ),
    ];
    assert_eq!(overtake(database, "", pairs), [SENT; 6]);
}

fn without_skip_superseded_an_old_state_is_still_sent(database: Database) {
    let pair = (Delivery::update(1, 10), Delivery::update(1, 11));
    assert_eq!(
        overtake(database, "skip_superseded = false", [pair]),
        [SENT]
    );
}

on_both_databases!(
    a_destination_that_is_down_is_probed_and_drained_when_it_is_back,
    a_live_success_drains_retries_that_are_not_yet_due,
    a_bulk_retry_that_paused_itself_does_not_keep_the_destination_from_draining,
    a_held_retry_does_not_claim_to_be_days_away,
    a_destination_that_never_returns_fails_its_runs_at_the_curves_end,
    a_newer_state_or_a_deletion_supersedes_a_retry,
    nothing_else_supersedes_a_retry,
    without_skip_superseded_an_old_state_is_still_sent,
);
