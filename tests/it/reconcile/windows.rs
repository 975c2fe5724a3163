//! What a reconciliation covers, and what it refuses to.

use serde_json::json;

use super::*;
use crate::harness::{DAY, SECRET, on_both_databases, signature};

fn gaps_are_recovered_once_and_a_second_reconciliation_recovers_none(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, 60));
    for order in orders.iter().step_by(3) {
        app.deliver(&delivery(order));
    }
    let window = json!({ "from": scene.start });
    let dry = reconcile(app, json!({ "from": scene.start, "dryRun": true }));
    assert_eq!((tally(&dry), forwarded(app).len()), ([60, 40, 0], 20));
    assert!(complete_through(app, "orders/create").is_null());

    let first = reconcile(app, window.clone());
    assert_eq!(tally(&first), [60, 40, 40], "{first}");
    assert_eq!(first["state"], "completed");
    assert_eq!(complete_through(app, "orders/create"), first["to"]);
    assert_eq!(open_alerts(app), ["gaps_found"]);
    assert_eq!(tally(&reconcile(app, window)), [60, 0, 0]);
    assert_eq!(open_alerts(app), [""; 0]);
    assert_eq!(forwarded(app), ids(&orders));
    assert_eq!(app.count("origin=reconciled"), 40);

    let event = &app.list("/api/events", &format!("resourceId={}", orders[1].id))[0];
    assert_eq!(event["origin"], "reconciled");
    assert_eq!(event["reconciliationId"], first["id"]);
    assert_eq!(time(&event["occurredAt"]), orders[1].at);
    for request in app.receiver.requests("/app") {
        let signed = request.header("x-shopify-hmac-sha256");
        assert_eq!(signed, signature(SECRET, &request.body));
    }
    assert_eq!(app.list(START, "")[1], first);
    let audit = app.list("/api/audit", "");
    assert_eq!(audit[1]["action"], "reconcile");
    assert_eq!(audit[1]["details"]["id"], first["id"]);
}

fn history_before_first_sight_becomes_events_only_by_backfill(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, old, new) = (&scene.app, scene.orders(-600, 4), scene.orders(0, 2));
    assert_eq!(tally(&reconcile_orders(app)), [2, 2, 2]);
    let from = scene.at(-3_600);
    for dry_run in [false, true] {
        let request = json!({ "from": from, "types": ["orders/create"], "dryRun": dry_run });
        app.post(START, request).refused("before_first_seen");
    }
    assert_eq!(forwarded(app), ids(&new));

    let gid = format!("gid://shopify/Order/{}", old[2].id);
    let mut request = json!({ "from": from, "types": ["orders/create"], "backfill": true });
    let again = request.clone();
    request["knownIds"] = json!([old[0].id, old[1].id.to_string(), gid]);
    assert_eq!(tally(&reconcile(app, request)), [6, 1, 1]);
    assert_eq!(tally(&reconcile(app, again)), [6, 0, 0]);
    assert_eq!(forwarded(app), ids(&[&old[3..], &new].concat()));
}

fn a_window_older_than_the_receipts_is_refused(database: Database) {
    let scene = Scene::with_clock(database, "");
    scene.app.advance(91 * DAY);
    let request = json!({ "from": scene.start, "types": ["orders/create"] });
    scene.app.post(START, request).refused("before_receipts");
}

fn a_window_that_skips_unread_records_moves_no_watermark(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, _skipped, _read) = (&scene.app, scene.orders(0, 1), scene.orders(600, 1));
    let request = json!({ "from": scene.at(300), "types": ["orders/create"] });
    assert_eq!(tally(&reconcile(app, request)), [1, 1, 1]);
    assert!(complete_through(app, "orders/create").is_null());
    assert_eq!(tally(&reconcile_orders(app)), [2, 1, 1]);
}

fn requests_and_settings_that_cannot_work_are_refused_with_the_reason(database: Database) {
    let plain = "[sources.plain]\nprovider = 'generic'\nunsigned = true";
    let scene = Scene::with_clock(database, plain);
    let app = &scene.app;
    app.advance(HOUR);
    let ask = |request| app.post(START, request);
    ask(json!({})).refused("nothing_to_reconcile");
    ask(json!({ "types": ["app/uninstalled"] })).invalid("app/uninstalled");
    ask(json!({ "from": scene.at(9), "to": scene.at(1) })).invalid("before to");
    ask(json!({ "backfill": true })).invalid("needs from");
    ask(json!({ "knownIds": [true] })).invalid("knownIds");
    ask(json!({ "account": "other.myshopify.com" })).problem(404, "not_found");
    let path = "/api/sources/plain/reconciliations";
    app.post(path, json!({})).refused("not_reconcilable");
    app.get("/api/reconciliations/x").problem(404, "not_found");

    let every = "[sources.shop.reconcile]\nevery = { 'customers/redact' = '1h' }\n";
    app.write("rehook.toml", &(app.folder.read("rehook.toml") + every));
    let checked = app.rehook("check");
    assert_eq!(checked.status, Some(1));
    assert!(checked.stderr.contains("customers/redact"));
}

fn the_command_waits_and_says_what_it_found(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, 3));
    app.deliver(&delivery(&orders[0]));
    let dry = app.rehook(&format!("reconcile shop --from {} --dry-run", scene.start));
    dry.succeeds().says("found 2 gaps").says("dry run");
    let real = app.rehook("reconcile shop --type orders/create");
    real.succeeds();
    let rest = app.rehook(&format!("reconcile shop --from {}", scene.start));
    rest.succeeds().says("checked 3 records");
    assert_eq!(forwarded(app), ids(&orders));
    scene.shop.revoke_token();
    let failed = app.rehook("reconcile shop --from 1m --to 1s --backfill");
    assert_eq!(failed.status, Some(1));
    assert!(failed.stdout.contains(ACME));
}

on_both_databases!(
    gaps_are_recovered_once_and_a_second_reconciliation_recovers_none,
    history_before_first_sight_becomes_events_only_by_backfill,
    a_window_older_than_the_receipts_is_refused,
    a_window_that_skips_unread_records_moves_no_watermark,
    requests_and_settings_that_cannot_work_are_refused_with_the_reason,
    the_command_waits_and_says_what_it_found,
);
