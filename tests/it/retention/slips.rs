//! A slip in the plan, or a clock that leaps, removes nothing.

use serde_json::{Value, json};

use super::{ended, forwarding, has_payload, wait_until_expired};
use crate::harness::{App, DAY, Database, Delivery, HOUR, on_both_databases, until};

const LONG: &str = "[plan]\nretention = \"90d\"";

fn retention(app: &App) -> Value {
    app.get("/api/workspaces/default").ok()["plan"]["retention"].take()
}

fn a_retention_that_would_remove_history_needs_confirming(database: Database) {
    let app = forwarding(database, LONG);
    let (_, event) = ended(&app, &Delivery::order(1), "succeeded");
    app.advance(DAY * 40);

    app.folder.edit("rehook.toml", LONG, "");
    let refused = app.rehook("deploy").exits(1);
    refused.says("from 90d to 30d").says("--shorten-retention");
    let plan = "/api/workspaces/default/plan";
    app.put(plan, json!({ "retention": "90m" }))
        .refused("shortens_retention");
    app.put(plan, json!({ "preset": "pro" }))
        .refused("shortens_retention");
    app.put(&format!("{plan}?shortenRetention=maybe"), json!({}))
        .invalid("shortenRetention");
    assert_eq!(retention(&app), "90d");
    assert!(has_payload(&app, &event));

    let deployed = app.rehook("deploy --shorten-retention").succeeds();
    deployed.says("with a retention of 30d");
    app.advance(HOUR);
    wait_until_expired(&app, &event);
}

fn a_shorter_retention_that_removes_nothing_is_applied_and_told(database: Database) {
    let app = forwarding(database, LONG);
    app.advance(DAY * 2);
    app.folder.edit("rehook.toml", "90d", "9d");
    let deployed = app.rehook("deploy").succeeds();
    deployed.says("with a retention of 9d");
}

fn a_move_between_presets_needs_no_confirming(database: Database) {
    let app = forwarding(database, "");
    app.advance(DAY * 40);
    let slip = json!({ "preset": "pro", "retention": "14m" });
    app.put("/api/workspaces/default/plan", slip)
        .refused("shortens_retention");
    app.set_plan("default", json!({ "preset": "pro" }));
    assert_eq!(retention(&app), "14d");
}

/// Only on SQLite does every start apply the folder.
#[test]
fn a_start_keeps_the_retention_that_the_folder_would_shorten() {
    let mut app = App::serve(Database::Sqlite, LONG, &[]);
    app.stop();
    // The workspace was set up at the earliest time that an id can tell.
    app.run_sql("UPDATE audit SET id = 1");
    app.folder.edit("rehook.toml", LONG, "");
    app.restart();
    app.output().says("the retention stays 90d");
    assert_eq!(retention(&app), "90d");

    app.rehook("deploy").exits(1).says("--shorten-retention");
    app.rehook("deploy --shorten-retention").succeeds();
    assert_eq!(retention(&app), "30d");
}

fn a_leap_of_the_clock_counts_only_after_three_days(database: Database) {
    let app = forwarding(database, "");
    let (_, older) = ended(&app, &Delivery::order(1), "succeeded");
    app.advance(DAY * 20);
    let (_, newer) = ended(&app, &Delivery::order(2), "succeeded");
    app.leap(DAY * 365);
    app.advance(DAY * 11);
    wait_until_expired(&app, &older);
    assert!(has_payload(&app, &newer));
    until("the leap to count", || {
        app.leap(HOUR * 6);
        !has_payload(&app, &newer)
    });
}

fn a_leap_is_noticed_across_a_restart(database: Database) {
    let mut app = App::serve(database, "", &[]);
    app.stop();
    app.output().never_says("gone by unseen");
    let year = (DAY * 365).as_millis();
    app.run_sql(&format!(
        "UPDATE meta SET value = value - {year} WHERE name = 'clock.at'"
    ));
    app.restart();
    until("the warning", || {
        app.output().stderr.contains("gone by unseen")
    });
}

on_both_databases!(
    a_move_between_presets_needs_no_confirming,
    a_retention_that_would_remove_history_needs_confirming,
    a_shorter_retention_that_removes_nothing_is_applied_and_told,
    a_leap_of_the_clock_counts_only_after_three_days,
    a_leap_is_noticed_across_a_restart,
);
