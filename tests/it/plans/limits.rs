//! The action limit, the largest batch, and usage.

use serde_json::{Value, json};

use crate::harness::{App, DAY, Database, Delivery, Reply, id, on_both_databases};

/// 1,200 is no multiple of seven, so the limit falls inside a run.
const SEVEN_AT_ONCE: &str = r#"
export default (event, ctx) =>
  Promise.all([1, 2, 3, 4, 5, 6, 7].map((n) => ctx.http.post(`${RECEIVER}/app/${n}`, event.data)));
"#;

/// On `trial`, with `count` runs that are unprocessed and have cost nothing.
fn trial(database: Database, hook: &str, count: u64) -> App {
    let config = format!("{hook}[plan]\npreset = \"trial\"");
    let app = App::serve(database, &config, &[("hooks/app.ts", SEVEN_AT_ONCE)]);
    app.switch("app", false);
    app.deliver_orders(1..=count);
    app.switch("app", true);
    app
}

#[track_caller]
fn assert_stops_at_1200(app: &App, request: Value) {
    let _second = app.second_node();
    let stopped = app.wait_for_batch(&app.start_batch("app", request), "stopped");
    assert_eq!(stopped["reason"], "action_limit_reached");
    assert_ne!(stopped["tally"]["dropped"], 0);
    app.settle();
    assert_eq!(app.receiver.requests("/app").len(), 1_200);
    let usage = app.get("/api/usage").ok();
    assert_eq!([&usage["actions"], &usage["actionLimit"]], [1_200, 1_200]);
    let runs = app.runs("origin=replayed");
    let of_runs = runs.iter().map(|run| run["usage"].as_u64().unwrap());
    assert_eq!(of_runs.sum::<u64>(), 1_200);
}

fn on_trial_5001_runs_are_refused_and_5000_forwards_stop_at_1200(database: Database) {
    let app = trial(database, &App::forward("app", ""), 5_001);
    let all = json!({ "filter": { "status": "unprocessed" } });
    let preview = app.preview("app", all.clone());
    assert_eq!(preview["count"], 5_001);
    let refusal = app.confirm("app", all, &preview).refused("batch_too_large");
    assert!(refusal.to_string().contains("narrow the filter"));

    let newest = app.get("/api/runs?limit=2").ok();
    let fewer = json!({ "filter": { "lastRun": newest["items"][1]["id"] } });
    assert_eq!(app.preview("app", fewer.clone())["count"], 5_000);
    assert_stops_at_1200(&app, fewer);
}

fn on_trial_scripts_in_parallel_send_exactly_1200_actions(database: Database) {
    let app = trial(database, &App::script("app", ""), 300);
    assert_stops_at_1200(&app, json!({ "filter": {} }));

    app.set_plan("default", json!({ "preset": "pro" }));
    let cut_short = app.runs("status=failed");
    assert!(!cut_short.is_empty());
    for run in cut_short {
        app.retry(id(&run), json!({})).ok();
        assert_eq!(app.wait_for(id(&run), "succeeded")["usage"], 7);
    }
}

fn at_the_limit_events_are_kept_and_can_be_replayed_after_an_upgrade(database: Database) {
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    app.set_plan("default", json!({ "actionLimit": 1 }));
    app.receiver.answer_in_turn("/app", [Reply::status(500)]);
    let failed = app.wait_for(&app.start(&Delivery::order(1)), "failed");
    let kept = app.wait_for(&app.start(&Delivery::order(2)), "unprocessed");
    assert_eq!(kept["error"]["code"], "action_limit_reached");
    let test = |body| app.post("/api/hooks/app/test", body);
    for answer in [
        app.replay(id(&kept), json!({})),
        app.retry(id(&failed), json!({})),
        test(json!({ "live": true })),
        test(json!({ "liveReads": true })),
    ] {
        answer.refused("action_limit_reached");
    }
    app.set_plan("default", json!({ "preset": "pro" }));
    app.wait_for(id(&app.replay(id(&kept), json!({})).ok()), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 2]);
}

fn a_monthly_limit_starts_afresh_and_a_trials_does_not(database: Database) {
    let hooks = App::forward("a", "") + &App::forward("b", "");
    let app = App::with_clock(database, &hooks, &[]);
    // Just into a month, so that none turns unasked.
    let month = app.get("/api/usage").ok()["month"].clone();
    while app.get("/api/usage").ok()["month"] == month {
        app.advance(DAY);
    }
    app.set_plan("default", json!({ "actionLimit": 2 }));
    for order in [1, 2] {
        app.advance(DAY * 31);
        app.deliver(&Delivery::order(order));
        app.settle();
    }
    let usage = app.get("/api/usage").ok();
    let hooks = json!([{ "hook": "a", "actions": 1 }, { "hook": "b", "actions": 1 }]);
    assert_eq!(usage["actions"], 2);
    assert_eq!(
        usage["months"][0],
        json!({ "month": usage["month"], "actions": 2, "hooks": hooks })
    );
    assert_eq!(usage["months"][1]["hooks"], hooks);

    app.set_plan("default", json!({ "preset": "trial", "retention": "30d" }));
    let usage = app.get("/api/usage").ok();
    assert_eq!(
        (&usage["actions"], &usage["month"]),
        (&json!(4), &Value::Null)
    );
}

on_both_databases!(
    on_trial_5001_runs_are_refused_and_5000_forwards_stop_at_1200,
    on_trial_scripts_in_parallel_send_exactly_1200_actions,
    at_the_limit_events_are_kept_and_can_be_replayed_after_an_upgrade,
    a_monthly_limit_starts_afresh_and_a_trials_does_not,
);
