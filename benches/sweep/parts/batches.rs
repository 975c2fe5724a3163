//! Work on many runs at once, and on ten times as many.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rehook_simshop::Shops;
use serde_json::json;

use super::{FORWARDED, SCRIPTED, pages, reconcile, two_hooks};
use crate::harness::{App, Database, Delivery, follow};
use crate::rig::sink::Sink;
use crate::rig::{load, probe};
use crate::table::Table;

fn forwards(table: &mut Table, app: &App, sink: &Sink, count: usize) {
    let filter = probe::fail(app, sink, &load::orders(FORWARDED, 2_000, count));
    let preview = || app.preview("app", json!({ "filter": filter }));
    table.time("Preview", probe::typical(preview));
    let paths = "/api/runs/count /api/hooks/app/error-groups /hooks/app/logs?status=failed";
    pages(table, app, paths);
    let window = format!("--from 1h --to {}", Timestamp::now());
    for (name, arguments) in [
        ("errors", "errors".to_owned()),
        (
            "replay --dry-run",
            "replay --hook app --unresolved --dry-run".to_owned(),
        ),
        ("recover --dry-run", format!("recover {window} --dry-run")),
    ] {
        let took = probe::time(|| app.rehook(&arguments).succeeds());
        table.time(&format!("rehook {name}"), took);
    }
    let took = probe::replay(app, sink, "app", &filter, count);
    table.time("Replay of forwards", took);
}

fn scripts(table: &mut Table, app: &App, sink: &Sink, count: usize) {
    probe::fail(app, sink, &load::orders(SCRIPTED, 2_000, count));
    for (name, arguments) in [
        (
            "rehearse",
            format!("rehearse --hook ship --unresolved --limit {count} --json"),
        ),
        ("retry", "retry --hook ship --unresolved --yes".to_owned()),
    ] {
        // A rehearsal in which the recorded failures recur exits with 1.
        let took = probe::time(|| assert!(app.rehook(&arguments).status <= Some(1)));
        table.time(&format!("rehook {name}, a fifth as many scripts"), took);
    }
    assert_eq!(app.count("hook=ship&status=succeeded"), count as u64);
}

/// From the first run's going to the last's. Expiry rests three times as long as it works.
fn expiry(app: &App) -> Duration {
    let (all, left) = (app.count(""), || app.count(""));
    app.set_plan("default", json!({ "retention": "1s" }));
    follow("expiry to begin", left, |it| *it < all);
    probe::time(|| follow("expiry", left, |it| *it == 0))
}

/// Of a shop that delivered nine orders in ten.
fn reconciliation(database: Database, sink: &Sink, count: usize) -> Duration {
    let shops = Shops::start().unwrap();
    let shop = shops.add("acme.myshopify.com");
    shop.set_budget(1e9, 1e9);
    let (name, url, token) = (shop.domain(), shop.base_url(), shop.token());
    let config = format!(
        "[sources.shop.accounts.'{name}']\nbase_url = '{url}'\naccess_token = '{token}'\n\
         [hooks.app]\nsource = 'shop'\nforward = '{}'",
        sink.url
    );
    let (app, from) = (
        App::serve(database, &config, &[]),
        Timestamp::now() - SignedDuration::from_hours(24),
    );
    let delivered = (1..=count as i64).filter_map(|place| {
        let webhook = shop.create_order(from + SignedDuration::from_secs(place));
        (place % 10 > 0).then(|| Delivery::new(webhook.topic, &webhook.body))
    });
    load::send(&app, &delivered.collect::<Vec<_>>());
    probe::time(|| assert_eq!(reconcile(&app, from)["recovered"], count / 10))
}

pub fn measure(database: Database) -> Table {
    let (mut table, sink) = (Table::tenfold("Runs at once"), Sink::start());
    for count in [1_000, 10_000] {
        table.case(count);
        let app = two_hooks(database, &sink.url);
        forwards(&mut table, &app, &sink, count);
        scripts(&mut table, &app, &sink, count / 5);
        let backup = probe::time(|| app.rehook("backup copy.db").succeeds());
        table.time("rehook backup", backup);
        table.time("Expiry", expiry(&app));
        let took = reconciliation(database, &sink, count / 5);
        table.time("Reconciliation, a fifth as many orders", took);
    }
    table
}
