//! The parts of the sweep. Each starts its own servers, and gives one table.

mod accounts;
mod batches;
mod bodies;
mod hooks;
mod providers;
mod quiet;
mod slow;

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{App, Database, follow, id};
use crate::rig::probe;
use crate::table::Table;

type Part = fn(Database) -> Table;

pub const PARTS: [(&str, Part); 7] = [
    ("quiet", quiet::measure),
    ("bodies", bodies::measure),
    ("batches", batches::measure),
    ("hooks", hooks::measure),
    ("accounts", accounts::measure),
    ("slow", slow::measure),
    ("providers", providers::measure),
];

const LOOK_UP: Duration = Duration::from_millis(50);
const START_UP: Duration = Duration::from_millis(500);

/// What each of [`two_hooks`] runs on, and a topic that neither does.
const FORWARDED: &str = "orders/create";
const SCRIPTED: &str = "orders/fulfilled";
const UNHOOKED: &str = "orders/paid";

/// A forward `app` and a script `ship`, which send each event to `url` and never retry.
fn two_hooks(database: Database, url: &str) -> App {
    let config = format!(
        "[hooks.app]\nsource = 'shop'\nforward = '{url}'\ntopics = ['{FORWARDED}']\nretry = []\n{}",
        App::script("ship", &format!("topics = ['{SCRIPTED}']\nretry = []")),
    );
    let code = format!(
        "export default async (event, ctx) => {{ await ctx.http.post('{url}', event.data); }};"
    );
    App::serve(database, &config, &[("hooks/ship.ts", &code)])
}

/// Times pages of the API and the dashboard.
fn pages(table: &mut Table, app: &App, paths: &str) {
    let visitor = probe::Visitor::of(app);
    for path in paths.split_whitespace() {
        table.time(&format!("GET {path}"), visitor.get(path));
    }
}

fn look_ups(table: &mut Table, app: &App, commands: &[&str]) {
    for arguments in commands {
        let took = probe::command(app, arguments);
        table.time_under(&format!("rehook {arguments}"), took, LOOK_UP);
    }
}

fn newest_run(app: &App, hook: &str) -> Value {
    app.get(&format!("/api/runs?hook={hook}&limit=1")).ok()["items"][0].clone()
}

/// Reconciles the source `shop` from `from`, and gives the report.
fn reconcile(app: &App, from: jiff::Timestamp) -> Value {
    let request = json!({ "from": from, "types": [FORWARDED], "backfill": true });
    let begun = app.post("/api/sources/shop/reconciliations", request).ok();
    let path = format!("/api/reconciliations/{}", id(&begun));
    let look = || app.get(&path).ok();
    let report = follow("the reconciliation", look, |it| it["state"] != "running");
    assert_eq!(report["errors"], json!([]));
    report
}
