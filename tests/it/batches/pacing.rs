//! The order and the pace of a batch's runs, and the room that they leave for live events.

use std::time::Duration;

use serde_json::json;

use super::{all_failed, failed_orders, tally};
use crate::harness::{
    App, Database, Delivery, HOUR, MINUTE, Reply, on_both_databases, time, until,
};

/// The deliveries arrive, in this order, while the hook `app` is off.
fn missed(
    database: Database,
    settings: &str,
    deliveries: impl IntoIterator<Item = Delivery>,
) -> App {
    let app = App::with_clock(database, &App::forward("app", settings), &[]);
    app.switch("app", false);
    for delivery in deliveries {
        app.deliver(&delivery);
    }
    app.switch("app", true);
    app
}

fn runs_go_oldest_event_first_however_recent_their_last_run(database: Database) {
    let app = missed(
        database,
        "concurrency = 2\nretry = []",
        (1..=12).map(Delivery::order),
    );
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    app.run_batch("app", json!({ "filter": { "resourceId": "1" } }));
    app.receiver.forget();
    app.run_batch("app", json!({ "filter": { "unresolved": true } }));
    assert_eq!(app.receiver.orders("/app"), Vec::from_iter(1..=12));
}

fn runs_of_one_resource_go_one_at_a_time_and_in_order(database: Database) {
    let edit = |number: u64| {
        Delivery::new(
            "orders/edited",
            json!({ "id": 1, "number": number }).to_string(),
        )
    };
    let app = missed(database, "", (0..20).map(edit));
    app.receiver
        .answer("/app", Reply::ok().after(Duration::from_millis(5)));
    app.run_batch("app", json!({}));
    let sent = app
        .receiver
        .requests("/app")
        .into_iter()
        .map(|it| it.json()["number"].clone());
    assert_eq!(sent.collect::<Vec<_>>(), Vec::from_iter(0..20));
    assert_eq!(app.receiver.most_at_once("/app"), 1);
}

fn a_batch_takes_at_most_half_the_slots_and_live_events_pass_it(database: Database) {
    let app = failed_orders(database, 60, "concurrency = 12");
    let mut sent = 0;
    app.receiver.answer_with("/app", move |request| {
        sent += 1;
        let is_held = sent > 20 && request.header("rehook-origin") == "replayed";
        if is_held {
            Reply::ok().held()
        } else {
            Reply::ok()
        }
    });
    let batch = app.start_batch("app", all_failed());
    app.receiver.wait_for("/app", 26);
    app.deliver_orders(61..=80);
    until("the live events", || {
        app.count("origin=webhook&status=succeeded") == 20
    });
    assert_eq!(
        tally(&app.batch(&batch)),
        json!({ "succeeded": 20, "running": 6, "queued": 34 })
    );
}

fn rate_spaces_a_batchs_runs_and_not_the_live_ones(database: Database) {
    let app = missed(database, "", (1..=3).map(Delivery::order));
    let batch = app.start_batch("app", json!({ "rate": "1/h" }));
    for sent in 1..=3 {
        until("the next run", || {
            app.batch(&batch)["tally"]["succeeded"] == sent
        });
        app.wait_for(&app.start(&Delivery::order(9)), "succeeded");
        app.advance(HOUR);
    }
    let starts = Vec::from_iter(
        app.runs("origin=replayed")
            .iter()
            .map(|run| time(&run["createdAt"])),
    );
    assert!(
        starts.windows(2).all(|it| it[0] >= it[1] + (HOUR - MINUTE)),
        "{starts:?}"
    );
    app.wait_for_batch(&batch, "completed");
}

on_both_databases!(
    runs_go_oldest_event_first_however_recent_their_last_run,
    runs_of_one_resource_go_one_at_a_time_and_in_order,
    a_batch_takes_at_most_half_the_slots_and_live_events_pass_it,
    rate_spaces_a_batchs_runs_and_not_the_live_ones,
);
