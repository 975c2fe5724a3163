//! Bodies from 200 B to 5 MB, through all that reads or shows one.

use serde_json::json;

use super::{FORWARDED, SCRIPTED, UNHOOKED, newest_run, two_hooks};
use crate::harness::{App, Database, id, text};
use crate::rig::load;
use crate::rig::probe::{self, Visitor};
use crate::rig::sink::Sink;
use crate::table::Table;

/// Each with how many events are sent at a time.
const SIZES: [(&str, usize, usize); 4] = [
    ("200 B", 200, 2_000),
    ("30 KB", 30_000, 400),
    ("500 KB", 500_000, 50),
    ("5 MB", 5_000_000, 6),
];

fn one_run(table: &mut Table, app: &App, sink: &Sink) {
    let run = newest_run(app, "ship");
    let (run, event) = (id(&run), text(&run["eventId"]));
    let visitor = Visitor::of(app);
    for (name, path) in [
        ("API: a run", format!("/api/runs/{run}")),
        ("API: an event's body", format!("/api/events/{event}/body")),
        ("API: 100 runs", "/api/runs".to_owned()),
        ("Dashboard: a run", format!("/runs/{run}")),
        ("Dashboard: an event", format!("/events/{event}")),
        (
            "Dashboard: the replay dialog",
            format!("/runs/{run}/replay"),
        ),
        ("Dashboard: the Tester", "/hooks/ship/tester".to_owned()),
    ] {
        table.time(name, visitor.get(&path));
    }
    for (name, arguments) in [
        ("inspect", format!("inspect {run}")),
        ("inspect --full", format!("inspect {run} --full")),
        ("inspect --json", format!("inspect {run} --json")),
        ("replay --print", format!("replay {run} --print")),
        ("replay --wait", format!("replay {event} --wait")),
        ("test --event", format!("test ship --event {event}")),
        ("send", format!("send {event} --to {}", sink.url)),
    ] {
        table.time(&format!("rehook {name}"), probe::command(app, &arguments));
    }
    let erase = format!("erase {event} --yes");
    table.time(
        "rehook erase",
        probe::time(|| app.rehook(&erase).succeeds()),
    );
}

pub fn measure(database: Database) -> Table {
    let (mut table, sink) = (Table::tenfold("Bodies"), Sink::start());
    for (name, size, count) in SIZES {
        table.case(name);
        let app = two_hooks(database, &sink.url);
        let orders = |topic| load::orders(topic, size, count);
        table.each("Ingest", load::send(&app, &orders(UNHOOKED)), count);
        for (kind, hook, topic) in [("Forward", "app", FORWARDED), ("Script", "ship", SCRIPTED)] {
            let live = orders(topic);
            table.each(kind, sink.time(count, || load::send(&app, &live)), count);
            let filter = probe::fail(&app, &sink, &orders(topic));
            if topic == SCRIPTED {
                let request = json!({ "filter": filter, "limit": count });
                let rehearse = || app.post("/api/hooks/ship/rehearsals", request).ok();
                table.each("Script, rehearsed", probe::time(rehearse), count);
            }
            let took = probe::replay(&app, &sink, hook, &filter, count);
            table.each(&format!("{kind}, replayed"), took, count);
        }
        one_run(&mut table, &app, &sink);
    }
    table
}
