//! A destination that takes 200 ms, for which a hook's slots are the only limit.

use rehook_model::config::HookConfig;
use serde_json::json;

use super::{FORWARDED, SCRIPTED, two_hooks};
use crate::harness::Database;
use crate::rig::sink::{SLOW, Sink};
use crate::rig::{load, probe};
use crate::table::Table;

const ROUNDS: u32 = 6;

pub fn measure(database: Database) -> Table {
    let mut table = Table::new("A 200 ms destination: share of slots / 0.2 s");
    let (sink, settings) = (Sink::start(), HookConfig::default());
    let app = two_hooks(database, &format!("{}/slow", sink.url));
    let share = |took| (SLOW * ROUNDS).div_duration_f64(took);
    for (kind, hook, topic) in [
        ("Forwards", "app", FORWARDED),
        ("Scripts", "ship", SCRIPTED),
    ] {
        let orders = |count: u32| load::orders(topic, 6_000, count as usize);
        let (slots, live) = (settings.concurrency, orders(settings.concurrency * ROUNDS));
        let took = sink.time(live.len(), || load::send(&app, &live));
        table.share(&format!("{kind}, live, in {slots} slots"), share(took));

        // A batch begins with a few runs, and widens as they succeed. Only what follows is timed.
        let slots = settings.background_slots();
        let filter = probe::fail(&app, &sink, &orders(slots * (ROUNDS + 2)));
        let start = || app.start_batch(hook, json!({ "filter": filter }));
        sink.time(slots as usize, start);
        let took = sink.time((slots * ROUNDS) as usize, || ());
        table.share(
            &format!("{kind}, in a batch, in {slots} slots"),
            share(took),
        );
        app.settle();
    }
    table
}
