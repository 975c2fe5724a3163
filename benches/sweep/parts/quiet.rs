//! A server with little to do: how soon it forwards, what it costs at rest, and how soon commands answer.

use std::time::Duration;

use super::{FORWARDED, START_UP, look_ups, newest_run, pages, two_hooks};
use crate::harness::{Database, id};
use crate::rig::sink::Sink;
use crate::rig::{load, probe};
use crate::table::Table;

const EVENTS: usize = 500;
const TARGET: Duration = Duration::from_millis(10);

pub fn measure(database: Database) -> Table {
    let (mut table, sink) = (Table::new("A quiet server"), Sink::start());
    let mut app = two_hooks(database, &format!("{}/timed", sink.url));

    let (orders, mut sent) = (load::orders(FORWARDED, 6_000, EVENTS), Vec::new());
    let period = Duration::from_millis(10);
    sink.time(EVENTS, || sent = load::send_steadily(&app, &orders, period));
    let arrivals = sink.take_arrivals();
    let latency = |(order, sent): (&crate::harness::Delivery, _)| {
        let mut headers = order.headers.iter();
        let (_, id) = headers.find(|it| it.0 == "x-shopify-webhook-id").unwrap();
        arrivals[id] - sent
    };
    let mut times: Vec<Duration> = orders.iter().zip(sent).map(latency).collect();
    times.sort_unstable();
    let name = "From sending to the app at 100 events/s";
    table.time(&format!("{name}, p50"), times[EVENTS / 2]);
    table.time_under(&format!("{name}, p99"), times[EVENTS * 99 / 100], TARGET);
    table.idle_cpu(probe::idle_cpu(&mut app));

    let inspect = format!("inspect {}", id(&newest_run(&app, "app")));
    let took = probe::command(&app, &inspect);
    table.time_under("rehook inspect", took, super::LOOK_UP);
    let lists = ["runs", "events", "errors", "hooks", "sources", "batch list"];
    look_ups(&mut table, &app, &lists);
    look_ups(
        &mut table,
        &app,
        &["alerts", "audit", "usage", "token list"],
    );
    for arguments in [
        "check",
        "deploy",
        "trigger shop orders/paid",
        "backup copy.db --force",
    ] {
        let took = probe::command(&app, arguments);
        table.time(&format!("rehook {arguments}"), took);
    }
    let paths = "/ /runs /reference /api/stats /api/openapi.json /metrics";
    pages(&mut table, &app, paths);
    table.time_under("Start-up", probe::start_up(&mut app), START_UP);
    table
}
