//! Reconciling 50,000 orders of which 5% were never delivered, under throttling and faults.
//!
//! `ORDERS` sets another number, and `POINTS` how fast the shop's bucket refills each second. With
//! `REHOOK_TEST_POSTGRES` set it uses that server. `SAVE` names a file for what the app was sent, as JSON lines.

#![allow(clippy::unwrap_used)]

mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;
#[path = "../tests/it/shop/lost_orders.rs"]
mod lost_orders;

use std::{env, fs};

use serde_json::{Value, json};

use self::figures::{peak_memory, report, setting};
use self::harness::{App, Database};

/// Half of what a shop on a standard plan is given each second.
const STANDARD_SHARE: u64 = 50;

fn save(app: &App, file: &str) {
    let lines = app.receiver.requests("/app").into_iter().map(|request| {
        let headers = request
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let body = str::from_utf8(&request.body).unwrap();
        json!({ "headers": headers.collect::<Value>(), "body": body }).to_string() + "\n"
    });
    fs::write(file, lines.collect::<String>()).unwrap();
}

fn main() {
    let orders = setting("ORDERS", 50_000);
    let points = setting("POINTS", 20_000.0);
    let database = Database::at_hand();
    let mut outcome = lost_orders::recover(database, orders, points);
    let (first, counters) = (&outcome.first, outcome.counters);
    report("orders checked", &first["checked"]);
    report("recovered, once each", &first["recovered"]);
    report(
        &format!("time at {points} points a second, ms"),
        &first["durationMs"],
    );
    report("query cost, points", counters.cost);
    report(
        "that cost on a standard plan, minutes",
        counters.cost / STANDARD_SHARE / 60,
    );
    report("requests", counters.requests);
    report(
        "faults, of which throttled",
        format!("{}, {}", counters.faults, counters.throttled),
    );
    report("second time: recovered", &outcome.second["recovered"]);
    report("second time: ms", &outcome.second["durationMs"]);
    report("second time: query cost, points", outcome.second_cost);
    report(
        "server's peak memory, ingest included, MB",
        json!(peak_memory(outcome.app.process_id())),
    );
    if let Ok(file) = env::var("SAVE") {
        save(&outcome.app, &file);
    }
}
