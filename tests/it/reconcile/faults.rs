//! A scan that is cut short leaves its watermark, and the next one finishes the job.

use rehook_simshop::Fault;
use serde_json::json;

use super::*;
use crate::harness::{on_both_databases, text, until};

fn survives(database: Database, count: i64, spoil: impl Fn(&Shop), mend: impl Fn(&Shop)) -> String {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, count));
    spoil(&scene.shop);
    let failed = reconcile_orders(app);
    let error = &failed["errors"][0];
    assert_eq!(failed["state"], "failed", "{failed}");
    assert_eq!(failed["errors"].as_array().unwrap().len(), 1, "{failed}");
    assert_eq!(error["account"], ACME);
    assert_eq!(
        account(app, ACME)["errors"]["orders/create"],
        error["message"]
    );
    assert!(!failed.to_string().contains(&scene.shop.token()));
    assert!(complete_through(app, "orders/create").is_null());
    assert!(open_alerts(app).contains(&"reconcile_failed".to_owned()));

    mend(&scene.shop);
    let next = reconcile_orders(app);
    assert_eq!(next["errors"], json!([]));
    assert_eq!(tally(&failed)[2] + tally(&next)[2], count as u64);
    assert_eq!(complete_through(app, "orders/create"), next["to"]);
    assert_eq!(account(app, ACME)["errors"], json!({}));
    assert_eq!(open_alerts(app), ["gaps_found"]);
    assert_eq!(forwarded(app), ids(&orders));
    text(&error["message"]).to_owned()
}

fn a_revoked_token_is_shown_and_loses_nothing(database: Database) {
    let cause = survives(database, 3, Shop::revoke_token, Shop::restore_token);
    assert!(cause.contains("token") || cause.contains("401"), "{cause}");
}

fn a_missing_scope_is_shown_and_loses_nothing(database: Database) {
    let remove = |shop: &Shop| shop.remove_scope("read_orders");
    let cause = survives(database, 3, remove, |shop| shop.grant_scope("read_orders"));
    assert!(cause.contains("scope"), "{cause}");
}

fn server_errors_mid_scan_lose_nothing(database: Database) {
    let fail = |shop: &Shop| shop.fail(Fault::ServerError, 4, 1_000);
    let cause = survives(database, 300, fail, Shop::clear_faults);
    assert!(cause.contains("500"), "{cause}");
}

fn malformed_pages_mid_scan_lose_nothing(database: Database) {
    let fail = |shop: &Shop| shop.fail(Fault::MalformedPage, 4, 1_000);
    survives(database, 300, fail, Shop::clear_faults);
}

fn throttling_is_waited_out(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, 60));
    scene.shop.fail_every(3, Fault::Throttled);
    assert_eq!(tally(&reconcile_orders(app)), [60, 60, 60]);
    assert!(scene.shop.counters().throttled > 0);
    assert_eq!(forwarded(app), ids(&orders));
}

fn a_reconciliation_that_is_killed_mid_scan_is_taken_up(database: Database) {
    let mut scene = Scene::new(|config| App::serve(database, config, &[]), "");
    let orders = scene.orders(-7_200, 600);
    // At a real shop's rate the whole would take many minutes.
    scene.shop.set_budget(2_000.0, 100.0);
    // With the hook off, each event has one run that a crash cannot repeat.
    scene.app.switch("app", false);
    let request = json!({ "from": scene.at(-7_200), "types": ["orders/create"], "backfill": true });
    let begun = scene.app.post(START, request).ok();
    until("the first gaps", || tally(&show(&scene.app, &begun))[2] > 0);
    assert_eq!(show(&scene.app, &begun)["state"], "running");
    scene.app.kill();
    scene.shop.set_budget(2_000.0, 1e6);
    scene.app.restart();

    let report = wait(&scene.app, &begun);
    assert_eq!(report["state"], "completed", "{report}");
    assert_eq!(tally(&report), [600; 3]);
    let runs = scene.app.runs("");
    let resources = runs
        .iter()
        .map(|it| text(&it["resourceId"]).parse().unwrap());
    assert_eq!(sorted(resources.collect::<Vec<u64>>()), ids(&orders));
}

on_both_databases!(
    a_revoked_token_is_shown_and_loses_nothing,
    a_missing_scope_is_shown_and_loses_nothing,
    server_errors_mid_scan_lose_nothing,
    malformed_pages_mid_scan_lose_nothing,
    throttling_is_waited_out,
    a_reconciliation_that_is_killed_mid_scan_is_taken_up,
);
