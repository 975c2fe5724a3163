//! Events, failures and latency over time.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{App, Database, Delivery, HOUR, Reply, on_both_databases, text, until};

fn stats(app: &App, range: &str) -> Value {
    app.get(&format!("/api/stats?range={range}")).ok()
}

fn counts(of: &Value) -> [u64; 3] {
    ["events", "runs", "failures"].map(|name| of[name].as_u64().unwrap())
}

fn wait_for_total(app: &App, total: [u64; 3]) {
    until("the totals", || {
        counts(&stats(app, "hour")["total"]) == total
    });
}

fn each_event_and_first_attempt_counts_once_where_its_runs_are_found(database: Database) {
    let app = App::with_clock(database, &App::forward("app", "retry = []"), &[]);
    let order = Delivery::order(1);
    app.deliver(&order);
    app.offer(&order).ok();
    app.settle();
    app.receiver.answer("/app", Reply::status(500));
    let failed = app.start(&Delivery::order(2));
    app.wait_for(&failed, "failed");
    app.retry(&failed, json!({})).ok();
    app.settle();
    wait_for_total(&app, [2, 2, 1]);

    app.advance(2 * HOUR);
    app.replay(&failed, json!({})).ok();
    wait_for_total(&app, [0, 1, 1]);
    assert_eq!(stats(&app, "hour")["total"]["p50Ms"], Value::Null);
    for range in ["day", "Week", "month"] {
        let stats = stats(&app, range);
        assert_eq!(counts(&stats["total"]), [2, 3, 2], "{range}");
        let intervals = stats["intervals"].as_array().unwrap();
        for it in intervals.iter().filter(|it| it["runs"] != 0) {
            let window = format!("from={}&to={}", text(&it["from"]), text(&it["to"]));
            assert_eq!(it["runs"], app.count(&window));
        }
    }
    app.get("/api/stats?range=year")
        .invalid("hour, day, week, month");
}

fn latency_runs_from_receipt_to_the_end_of_the_first_attempt(database: Database) {
    let app = App::with_clock(database, &App::forward("app", "timeout = \"15m\""), &[]);
    app.receiver.answer("/app", Reply::ok().held());
    app.deliver(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    app.advance(Duration::from_mins(10));
    app.receiver.release();
    wait_for_total(&app, [1, 1, 0]);
    let p99 = stats(&app, "hour")["total"]["p99Ms"].as_u64().unwrap();
    assert!((570_000..900_000).contains(&p99), "{p99}");
}

fn counts_add_up_across_restarts_and_nodes(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    app.deliver_orders(1..=3);
    app.settle();
    app.stop();
    app.restart();
    assert_eq!(counts(&stats(&app, "hour")["total"]), [3, 3, 0]);
    let other = app.second_node();
    other.as_deref().unwrap_or(&app).deliver_orders(4..=5);
    app.deliver_orders(6..=6);
    wait_for_total(&app, [6, 6, 0]);
    assert_eq!(counts(&stats(&app, "month")["total"]), [6, 6, 0]);
}

on_both_databases!(
    each_event_and_first_attempt_counts_once_where_its_runs_are_found,
    latency_runs_from_receipt_to_the_end_of_the_first_attempt,
    counts_add_up_across_restarts_and_nodes,
);
