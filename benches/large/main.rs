//! A store with 5,000,000 runs of 1,000 hooks and 1,000 accounts, beside an empty one: rates, start-up, rest and pages.
//!
//! `RUNS` sets another number, and the argument `rates` or `pages` runs only that. With `REHOOK_TEST_POSTGRES` set it
//! uses that server. `REHOOK_BIN` names another build to measure, and `KEEP=1` leaves the filled store behind.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod history;
mod pages;
#[allow(dead_code, reason = "the sweep uses the rest of it")]
#[path = "../sweep/rig/mod.rs"]
mod rig;
mod seed;

use std::env;
use std::time::Duration;

use self::figures::setting;
use self::harness::{App, Database, Delivery};
use self::rig::sink::Sink;
use self::rig::{load, probe};

/// For each figure in each round: enough for several checkpoints.
const EVENTS: usize = 15_000;
const TABLES: history::Tables = [
    ("runs", "id"),
    ("dedup_keys", "event_id"),
    ("events", "id"),
    ("payloads", "event_id"),
    ("journal", "run_id"),
];
const ROUNDS: usize = 3;
const FIGURES: [&str; 3] = ["Acknowledged", "Received and forwarded", "Replayed"];

/// Their delivery ids and their own ids are random.
fn orders(topic: &str) -> Vec<Delivery> {
    let orders = load::orders(topic, 6_000, EVENTS).into_iter();
    orders.map(seed::from_any_shop).collect()
}

fn round(app: &App, sink: &Sink) -> [Duration; FIGURES.len()] {
    let acknowledged = load::send(app, &orders("orders/paid"));
    let live = orders("orders/create");
    let forwarded = sink.time(EVENTS, || load::send(app, &live));
    let filter = probe::fail(app, sink, &orders("orders/create"));
    let replayed = probe::replay(app, sink, "hook-0", &filter, EVENTS);
    [acknowledged, forwarded, replayed]
}

/// The two take turns, as the machine's speed drifts.
fn rates(empty: &App, large: &App, sink: &Sink) {
    let both = |_| [empty, large].map(|app| round(app, sink));
    let rounds: Vec<_> = (0..ROUNDS).map(both).collect();
    println!(
        "{:<24}{:>9}{:>9}{:>7}",
        "Events a second", "Empty", "Large", "Kept"
    );
    for (figure, name) in FIGURES.iter().enumerate() {
        let [empty, large] = [0, 1].map(|store| {
            let took = probe::median(rounds.iter().map(|it| it[store][figure]).collect());
            EVENTS as f64 / took.as_secs_f64()
        });
        let kept = large / empty * 100.0;
        println!("{name:<24}{empty:>9.0}{large:>9.0}{kept:>6.0}%");
    }
}

fn main() {
    let runs = setting("RUNS", 5_000_000);
    let database = Database::at_hand();
    let is_named = |part: &str| env::args().any(|it| it == part);
    let sink = Sink::start();
    let serve = || App::serve(database, &seed::config(&sink), &[]);

    let mut large = serve();
    let stretches = seed::play(&large, &sink);
    large.stop();
    let took = probe::time(|| history::multiply(&large, TABLES, &stretches, runs));
    let first_start = probe::time(|| large.restart());
    println!(
        "{database:?}: {} runs, stored in {took:.0?}",
        large.count("")
    );
    let start_up = probe::start_up(&mut large);
    println!("Start-up: {start_up:.0?}, and {first_start:.0?} the first time");
    if let Some(share) = probe::idle_cpu(&mut large) {
        println!("Idle: {:.2}% of a core", share * 100.0);
    }

    if is_named("rates") || !is_named("pages") {
        rates(&serve(), &large, &sink);
    }
    if is_named("pages") || !is_named("rates") {
        pages::measure(&large);
    }
    if env::var_os("KEEP").is_some() {
        large.stop();
        let url = large.postgres.as_ref().map_or("", |it| &it.url);
        println!("Kept: {} {url}", large.folder.path.display());
        std::mem::forget(large);
    }
}
