//! Reconciling 50,000 orders of which 5% were never delivered, under throttling and faults.
//!
//! `ORDERS` sets another number, and `POINTS` how fast the shop's bucket refills each second. With
//! `REHOOK_TEST_POSTGRES` set it uses that server. `SAVE` names a file for what the app was sent, as JSON lines.

#![allow(clippy::unwrap_used)]

#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../tests/it/harness/mod.rs"]
mod harness;
#[path = "../tests/it/shop/lost_orders.rs"]
mod lost_orders;

use std::{env, fs};

use serde_json::{Value, json};

use self::harness::{App, Database};

/// Half of what a shop on a standard plan is given each second.
const STANDARD_SHARE: u64 = 50;

fn report(what: &str, figure: impl std::fmt::Display) {
    println!("{what:<48} {figure}");
}

/// The most that the server has had resident, in MB. Only Linux tells.
fn peak_memory(app: &mut App) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", app.process_id())).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1_000)
}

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
    let orders = env::var("ORDERS").map_or(50_000, |it| it.parse().unwrap());
    let points = env::var("POINTS").map_or(20_000.0, |it| it.parse().unwrap());
    let database =
        env::var("REHOOK_TEST_POSTGRES").map_or(Database::Sqlite, |_| Database::Postgres);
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
        json!(peak_memory(&mut outcome.app)),
    );
    if let Ok(file) = env::var("SAVE") {
        save(&outcome.app, &file);
    }
}
