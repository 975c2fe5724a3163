//! A backup of either database, restored into either.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::rows;
use super::scene::{Scene, lose_store, rows_of};
use crate::harness::{App, Database, Delivery, HOUR, Reply, SECRET, id, on_both_databases, text};

on_both_databases!(
    a_restore_repeats_no_write_that_was_made_after_the_backup,
    no_recovery_or_newer_hook_repeats_a_write_after_a_restore,
    a_backup_under_load_is_one_snapshot_with_all_that_was_acknowledged,
);

fn a_restore_repeats_no_write_that_was_made_after_the_backup(database: Database) {
    let mut scene = Scene::set(database);
    // It waits for the run that is midway.
    let now = jiff::Timestamp::now();
    let window = json!({ "from": now - HOUR, "to": now });
    let recovery = scene.app.post("/api/recoveries", window).ok();
    let taken = scene.app.rehook("backup b --json").succeeds();
    assert_eq!(taken.says("Keep a copy of").json()["keyMatches"], true);
    scene.open_gate();
    let later = Delivery::order(5);
    scene.app.wait_for(&scene.midway, "succeeded");
    scene.app.wait_for(&scene.app.start(&later), "succeeded");
    scene.app.kill();
    lose_store(&mut scene.app, database);
    scene.app.receiver.forget();

    let restored = scene.app.rehook("restore b --key kept.key").succeeds();
    let recover = restored.says("ship 1 run held").suggestion("recover");
    scene.app.restart();
    scene.assert_records_survive();
    let app = &scene.app;
    let held = app.run(&scene.midway);
    assert_eq!(held["status"], "failed");
    assert_eq!(held["error"]["code"], "outcome_unknown");
    assert_eq!(app.batch(&scene.batch)["state"], "stopped");
    let recovery = app.get(&format!("/api/recoveries/{}", id(&recovery))).ok();
    assert!(text(&recovery["error"]).contains("restored from a backup"));
    assert_eq!(app.run(&app.start(&later))["status"], "unprocessed");
    app.rehook(&format!("{recover} --yes"))
        .says("outcome_unknown");
    app.switch("ship", true);
    let preview = app.preview(
        "ship",
        json!({ "mode": "retry", "filter": { "status": ["failed"] } }),
    );
    assert_eq!(preview["skipped"], json!({ "outcome_unknown": 1 }));
    app.wait_for(&app.start(&Delivery::order(6)), "succeeded");
    assert_eq!(app.receiver.orders("/second"), [6]);

    // A person's retry goes on from the journal.
    app.retry(&scene.midway, json!({})).ok();
    app.wait_for(&scene.midway, "succeeded");
    assert_eq!(app.receiver.orders("/first"), [6]);
    assert_eq!(app.receiver.orders("/second"), [6, 4]);
    app.rehook("audit").says("restore");
}

fn no_recovery_or_newer_hook_repeats_a_write_after_a_restore(database: Database) {
    let script = r#"export default async function (event: any, ctx: any) {
      await ctx.http.get(`${RECEIVER}/stock/${event.data.id}`);
      await ctx.http.post("${RECEIVER}/write", event.data);
    }"#;
    let order = |id, at: jiff::Timestamp| {
        Delivery::order(id).header("x-shopify-triggered-at", &at.to_string())
    };
    let began = jiff::Timestamp::now();
    let ship = App::script("ship", "retry = []");
    let files = [("hooks/ship.ts", script), ("hooks/newer.ts", script)];
    let mut app = App::serve(database, &ship, &files);
    app.receiver.answer("/stock/1", Reply::status(404));
    let failed = app.start(&order(1, began));
    app.wait_for(&failed, "failed");
    app.rehook("backup b").succeeds();

    app.receiver.answer("/stock/1", Reply::ok());
    app.retry(&failed, json!({})).ok();
    app.configure(&(ship + &App::script("newer", "")));
    let (untimed, late) = (Delivery::order(2), order(3, began));
    app.deliver(&untimed);
    app.deliver(&late);
    app.settle();
    assert_eq!(app.receiver.orders("/write").len(), 5);
    app.kill();
    lose_store(&mut app, database);
    app.receiver.forget();

    app.rehook("restore b --key kept.key").succeeds();
    app.restart();
    let deployed = app.rehook("deploy").succeeds();
    if database == Database::Postgres {
        deployed.says("rehook hooks enable newer");
    }
    app.deliver(&untimed);
    app.deliver(&order(4, jiff::Timestamp::now()));
    app.switch("ship", true);
    app.switch("newer", true);
    app.deliver(&late);
    let recovered = app.rehook(&format!("recover --from {} --to now --yes", began - HOUR));
    recovered.says("rehook replay --hook ship --recovery");
    app.deliver(&order(5, jiff::Timestamp::now()));
    app.settle();
    let mut written = app.receiver.orders("/write");
    written.sort_unstable();
    assert_eq!(written, [4, 4, 5, 5]);

    let held = app.runs("hook=ship&status=unprocessed&unresolved=true");
    assert_eq!(held.len(), 2);
    let replay = app.replay(id(&held[0]), json!({})).ok();
    app.wait_for(id(&replay), "succeeded");
}

fn a_backup_under_load_is_one_snapshot_with_all_that_was_acknowledged(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    app.deliver_orders(1..=50);
    let (api, is_done) = (&*app, AtomicBool::new(false));
    let taken = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                api.deliver(&Delivery::order(51));
            }
        });
        let taken = app.rehook("backup . --json");
        is_done.store(true, Ordering::Relaxed);
        taken.succeeds().json()
    });
    let file = app.folder.path.join(taken["path"].as_str().unwrap());
    let tables = rows::of_sqlite(&file);
    let events = tables["events"].len();
    assert!(events >= 50 && taken["events"] == events);
    for table in ["payloads", "dedup_keys", "runs"] {
        assert_eq!(tables[table].len(), events, "{table}");
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let bytes = std::fs::read(file).unwrap();
    let bytes = String::from_utf8_lossy(&bytes);
    let key = app.folder.read(".rehook/secret.key");
    assert!(!bytes.contains(SECRET) && !bytes.contains(key.trim()));
}

/// Through each of `stores` in turn, by a backup of the one before.
fn every_row_survives(stores: &[Database]) {
    let mut scene = Scene::set(stores[0]);
    scene.app.kill();
    let before = rows_of(&scene.app);
    for next in &stores[1..] {
        let app = &mut scene.app;
        app.rehook("backup b --force").succeeds();
        lose_store(app, *next);
        app.rehook("restore b --key kept.key --resume").succeeds();
        assert_eq!(rows_of(app), before);
    }
    scene.open_gate();
    scene.app.restart();
    scene.assert_work_carries_on();
}

#[test]
fn a_stopped_servers_backup_resumes_with_every_row() {
    every_row_survives(&[Database::Sqlite, Database::Sqlite]);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_backup_of_either_database_resumes_on_the_other() {
    every_row_survives(&[Database::Postgres, Database::Sqlite, Database::Postgres]);
}
