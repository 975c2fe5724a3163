//! Replay and retry of one run, and each reason for refusing them.

use serde_json::json;

use crate::harness::{App, DAY, Database, Delivery, Reply, at_once, id, on_both_databases, text};

/// An app with this `[plan]`, and a run that has failed for good.
fn failed_run(database: Database, plan: &str) -> (App, String) {
    let app = App::with_clock(
        database,
        &(App::forward("app", "retry = []") + "[plan]\n" + plan),
        &[],
    );
    app.receiver.answer_in_turn("/app", [Reply::status(500)]);
    let run = app.start(&Delivery::order(1));
    app.wait_for(&run, "failed");
    (app, run)
}

#[track_caller]
fn assert_refused(app: &App, run: &str, code: &str) -> serde_json::Value {
    assert_eq!(app.run(run)["replayable"], false);
    assert!(app.runs("replayable=true").iter().all(|it| id(it) != run));
    let before = app.count("");
    let problem = app.replay(run, json!({})).refused(code);
    assert_eq!(app.count(""), before);
    problem
}

fn a_replay_is_a_new_run_with_the_current_settings(database: Database) {
    let (app, first) = failed_run(database, "");
    let original = app.run(&first);
    app.configure(&App::forward("app", "").replace("/app", "/moved"));
    let replay = app
        .send(app.authorized("POST", &format!("/api/executions/{first}/replay")))
        .ok();
    let expected = json!({
        "status": "pending", "attempt": 1, "origin": "replayed", "replayedFrom": first,
        "eventId": original["eventId"], "resourceId": "1", "error": null, "attempts": [],
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&replay[field], value, "{field}");
    }
    assert_eq!(app.wait_for(id(&replay), "succeeded")["usage"], 1);
    assert_eq!(app.receiver.orders("/moved"), [1]);
    let after = app.run(&first);
    for field in [
        "status",
        "error",
        "finishedAt",
        "attempts",
        "actions",
        "usage",
    ] {
        assert_eq!(after[field], original[field], "{field}");
    }
}

fn a_retry_continues_the_same_run_and_keeps_its_attempts(database: Database) {
    let (app, run) = failed_run(database, "");
    assert_eq!(app.retry(&run, json!({})).ok()["id"], run);
    let done = app.wait_for(&run, "succeeded");
    let attempts = done["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["status"]));
    assert_eq!(attempts.collect::<Vec<_>>(), ["failed", "succeeded"]);
    assert_eq!(
        (&done["error"], &done["attempt"], app.count("")),
        (&json!(null), &json!(2), 1)
    );
    app.retry(&run, json!({})).refused("not_retryable");
}

fn simultaneous_replays_or_retries_of_one_run_give_one(database: Database) {
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    let other = app.second_node();
    let nodes = [&*app, other.as_deref().unwrap_or(&app)];
    app.receiver.answer("/app", Reply::status(500));
    app.deliver_orders(1..=12);
    app.settle();
    app.receiver.forget();
    // A winner that had finished could rightly be replayed again.
    app.receiver.answer("/app", Reply::ok().held());
    for (round, run) in app.runs("").iter().enumerate() {
        let statuses = at_once(24, |asker| match (round % 4, asker % 3) {
            (0, _) | (3, 0) => nodes[asker % 2].replay(id(run), json!({})).status,
            (1, _) | (3, 1) => {
                nodes[asker % 2]
                    .replay(id(run), json!({ "force": true }))
                    .status
            }
            _ => nodes[asker % 2].retry(id(run), json!({})).status,
        });
        let count = |status| statuses.iter().filter(|it| **it == status).count();
        assert_eq!((count(200), count(409)), (1, 23));
    }
    app.receiver.answer("/app", Reply::ok());
    app.receiver.release();
    app.settle();
    assert_eq!(
        (
            app.count("status=succeeded"),
            app.receiver.requests("/app").len()
        ),
        (12, 12)
    );
}

fn an_unfinished_run_is_refused_and_a_scheduled_one_points_to_retry(database: Database) {
    let app = App::serve(database, &App::forward("app", r#"retry = ["1d"]"#), &[]);
    app.receiver
        .answer_in_turn("/app", [Reply::status(500).held()]);
    let run = app.start(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    assert_refused(&app, &run, "not_finished");
    app.retry(&run, json!({})).refused("not_finished");
    app.receiver.release();
    app.wait_for(&run, "scheduled_retry");
    assert!(text(&assert_refused(&app, &run, "not_finished")["detail"]).contains("retry it"));
    app.retry(&run, json!({})).ok();
    assert_eq!(app.wait_for(&run, "succeeded")["attempt"], 2);
}

fn an_earlier_run_of_a_chain_names_the_latest_unless_forced(database: Database) {
    let (app, first) = failed_run(database, "");
    let second = app.wait_for(id(&app.replay(&first, json!({})).ok()), "succeeded");
    assert_eq!(
        assert_refused(&app, &first, "already_replayed")["latestRunId"],
        second["id"]
    );
    app.retry(&first, json!({})).refused("already_replayed");
    let third = app.replay(&first, json!({ "force": true })).ok();
    assert_eq!(third["replayedFrom"], first);
    assert!(
        app.runs("")
            .iter()
            .all(|run| run["latestRunId"] == third["id"])
    );
}

fn a_run_past_the_replay_window_is_refused_and_a_replay_has_its_own(database: Database) {
    let (app, first) = failed_run(database, r#"replay_window = "7d""#);
    app.advance(DAY * 6);
    let replay = app.wait_for(id(&app.replay(&first, json!({})).ok()), "succeeded");
    app.advance(DAY * 6);
    assert_eq!(app.run(id(&replay))["replayable"], true);
    app.advance(DAY * 2);
    assert_refused(&app, id(&replay), "event_expired");
}

fn a_disabled_hook_refuses_replay_and_retry(database: Database) {
    let (app, run) = failed_run(database, "");
    app.switch("app", false);
    assert_refused(&app, &run, "hook_disabled");
    app.retry(&run, json!({})).refused("hook_disabled");
}

fn a_called_run_names_its_parent(database: Database) {
    let files = [
        (
            "hooks/parent.ts",
            r#"export default (_, ctx) => ctx.call("child", {});"#,
        ),
        ("hooks/child.ts", "export default () => 1;"),
    ];
    let app = App::serve(
        database,
        &(App::script("parent", "") + "[hooks.child]\nscript = \"hooks/child.ts\""),
        &files,
    );
    app.deliver(&Delivery::order(1));
    let parent = app.wait_for(id(&app.runs("hook=parent")[0]), "succeeded");
    let problem = assert_refused(&app, id(&app.runs("hook=child")[0]), "called_run");
    assert_eq!(problem["parentRunId"], parent["id"]);
    assert_eq!(
        app.preview("child", json!({}))["skipped"],
        json!({ "called_run": 1 })
    );
}

fn a_plan_without_replay_still_allows_retry(database: Database) {
    let (app, run) = failed_run(database, r#"preset = "starter""#);
    assert_refused(&app, &run, "plan_excludes_replay");
    app.retry(&run, json!({})).ok();
    app.wait_for(&run, "succeeded");
}

fn the_action_limit_refuses_replays_until_the_next_month(database: Database) {
    let (app, run) = failed_run(database, "action_limit = 1\nretention = \"90d\"");
    let usage = app.get("/api/usage").ok();
    assert_eq!([&usage["actions"], &usage["actionLimit"]], [1, 1]);
    assert_refused(&app, &run, "action_limit_reached");
    let kept = app.wait_for(&app.start(&Delivery::order(2)), "unprocessed");
    assert_eq!(kept["error"]["code"], "action_limit_reached");
    app.advance(DAY * 31);
    app.wait_for(id(&app.replay(id(&kept), json!({})).ok()), "succeeded");
}

fn a_replay_of_no_such_run_or_with_an_unknown_option_is_refused(database: Database) {
    let (app, run) = failed_run(database, "");
    for wrong in ["run_", "nonsense", text(&app.run(&run)["eventId"])] {
        app.replay(wrong, json!({})).problem(404, "not_found");
    }
    app.replay(&run, json!({ "skip_completed": true }))
        .invalid("skip_completed");
    app.replay(&run, json!({ "force": "yes" })).invalid("force");
    app.replay(&run, json!([true])).invalid("object");
    assert_eq!(app.count(""), 1);
}

on_both_databases!(
    a_replay_is_a_new_run_with_the_current_settings,
    a_retry_continues_the_same_run_and_keeps_its_attempts,
    simultaneous_replays_or_retries_of_one_run_give_one,
    an_unfinished_run_is_refused_and_a_scheduled_one_points_to_retry,
    an_earlier_run_of_a_chain_names_the_latest_unless_forced,
    a_run_past_the_replay_window_is_refused_and_a_replay_has_its_own,
    a_disabled_hook_refuses_replay_and_retry,
    a_called_run_names_its_parent,
    a_plan_without_replay_still_allows_retry,
    the_action_limit_refuses_replays_until_the_next_month,
    a_replay_of_no_such_run_or_with_an_unknown_option_is_refused,
);
