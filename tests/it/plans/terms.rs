//! The presets, their overrides, and their terms for replay.

use serde_json::{Value, json};

use crate::harness::{Answer, App, DAY, Database, Delivery, id, on_both_databases, text, until};

fn each_preset_has_its_terms_and_bad_overrides_are_explained(database: Database) {
    let app = App::serve(database, "", &[]);
    for (preset, replay, limit, batch, retention) in [
        ("default", true, None, 1_000_000, "30d"),
        ("starter", false, None, 5_000, "14d"),
        ("trial", true, Some(1_200), 5_000, "14d"),
        ("pro", true, None, 5_000, "14d"),
        ("custom", true, None, 5_000, "14d"),
    ] {
        assert_eq!(
            app.set_plan("default", json!({ "preset": preset }))["plan"],
            json!({
                "preset": preset, "replay": replay, "actionLimit": limit,
                "maxBatch": batch, "retention": retention, "replayWindow": retention,
            })
        );
    }
    for (plan, cause) in [
        (json!({ "retention": "0s" }), "retention: give a length"),
        (json!({ "retention": "5ms" }), "from 1s"),
        (json!({ "retention": "999999999d" }), "to 36500d"),
        (json!({ "retention": "14" }), "7d"),
        (json!({ "replayWindow": "0s" }), "replayWindow: give"),
        (json!({ "maxBatch": 0 }), "replay = false"),
        (json!({ "actionLimit": -1 }), "actionLimit"),
        (json!({ "preset": "gold" }), "starter, trial"),
    ] {
        app.put("/api/workspaces/default/plan", plan.clone())
            .invalid(cause);
        assert_eq!(app.post("/api/deploy", json!({ "plan": plan })).status, 400);
    }
}

/// The hook `app` has run on an event, and `other` never has.
fn one_run(database: Database) -> (App, Value) {
    let hooks = App::forward("app", "") + &App::forward("other", "topics = [\"none\"]");
    let app = App::with_clock(database, &hooks, &[]);
    let run = app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
    (app, run)
}

fn ways_to_run_again(app: &App, run: &Value) -> Vec<Answer> {
    let event = &run["eventId"];
    let live = json!({ "eventId": event, "live": true });
    vec![
        app.replay(id(run), json!({ "force": true })),
        app.post("/api/hooks/app/test", live.clone()),
        app.post("/api/hooks/other/test", live),
        app.post("/api/hooks/other/runs", json!({ "eventId": event })),
    ]
}

fn there_is_no_way_round_a_plan_without_replay(database: Database) {
    let (app, run) = one_run(database);
    let (event, all) = (text(&run["eventId"]), json!({ "filter": {} }));
    let preview = app.preview("app", all.clone());
    app.set_plan("default", json!({ "preset": "starter" }));
    let mut answers = ways_to_run_again(&app, &run);
    answers.extend([
        app.confirm("app", all, &preview),
        app.post(&format!("/api/events/{event}/sign"), json!({})),
        app.post("/api/hooks/app/rehearsals", json!({ "liveReads": true })),
        app.post(
            "/api/hooks/app/test",
            json!({ "eventId": event, "liveReads": true }),
        ),
    ]);
    for answer in answers {
        assert!(text(&answer.refused("plan_excludes_replay")["detail"]).contains("upgrade"));
    }
    app.retry(id(&run), json!({})).refused("not_retryable");
    app.post("/api/hooks/app/test", json!({ "eventId": event }))
        .ok();
    let rehearsal = app.post("/api/hooks/app/rehearsals", json!({})).ok();
    assert_eq!(rehearsal["rehearsed"], 1);
    assert_eq!(app.receiver.requests("/").len(), 1);
}

fn there_is_no_way_round_the_replay_window(database: Database) {
    let (app, run) = one_run(database);
    app.set_plan("default", json!({ "replayWindow": "7d" }));
    app.advance(DAY * 8);
    for answer in ways_to_run_again(&app, &run) {
        answer.refused("event_expired");
    }
    app.set_plan("default", json!({ "replayWindow": "9d" }));
    for answer in ways_to_run_again(&app, &run) {
        answer.ok();
    }
}

fn a_paused_batch_stops_when_its_plan_is_set_to_one_without_replay(database: Database) {
    let (app, _) = one_run(database);
    app.deliver_orders(2..=5);
    app.settle();
    let batch = app.start_batch("app", json!({ "filter": {}, "rate": "1/h" }));
    app.tell_batch(&batch, "pause").ok();
    app.set_plan("default", json!({ "preset": "starter" }));
    until("the stop", || app.batch(&batch)["state"] == "stopped");
    assert_eq!(app.batch(&batch)["reason"], "plan_excludes_replay");
}

on_both_databases!(
    each_preset_has_its_terms_and_bad_overrides_are_explained,
    there_is_no_way_round_a_plan_without_replay,
    there_is_no_way_round_the_replay_window,
    a_paused_batch_stops_when_its_plan_is_set_to_one_without_replay,
);
