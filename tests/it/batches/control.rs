//! Pausing, resuming, cancelling and dismissing a batch, and the reasons that it does so by itself.

use serde_json::json;

use super::{all_failed, assert_each_sent_once, failed_orders, tally};
use crate::harness::{App, Database, Delivery, Reply, id, on_both_databases, text, until};

/// Starts a batch, and gives it once its first four runs are executing. They end at the receiver's release.
fn held_batch(app: &App) -> String {
    app.receiver
        .answer_in_turn("/app", vec![Reply::ok().held(); 4]);
    let batch = app.start_batch("app", all_failed());
    app.receiver.wait_for("/app", 4);
    batch
}

fn a_paused_batch_sends_nothing_even_over_a_restart_until_it_is_resumed(database: Database) {
    let mut app = failed_orders(database, 20, "");
    let batch = held_batch(&app);
    assert_eq!(app.tell_batch(&batch, "pause").ok()["state"], "paused");
    app.receiver.release();
    app.wait_for_batch(&batch, "paused");
    app.stop();
    app.restart();
    app.wait_for(&app.start(&Delivery::order(21)), "succeeded");
    assert_eq!(
        tally(&app.batch(&batch)),
        json!({ "succeeded": 4, "queued": 16 })
    );

    app.tell_batch(&batch, "resume").ok();
    assert!(app.wait_for_batch(&batch, "completed")["endedAt"].is_string());
    assert_each_sent_once(&app, 21);
}

fn cancel_lets_executing_runs_finish_and_a_new_batch_runs_exactly_the_dropped(database: Database) {
    let app = failed_orders(database, 30, "");
    let batch = held_batch(&app);
    let cancelled = app.tell_batch(&batch, "cancel").ok();
    assert_eq!(
        (&cancelled["state"], &cancelled["finishing"]),
        (&json!("cancelled"), &json!(true))
    );
    assert_eq!(tally(&cancelled), json!({ "running": 4, "dropped": 26 }));
    app.receiver.release();
    let ended = app.wait_for_batch(&batch, "cancelled");
    assert_eq!(
        (tally(&ended), &ended["finishing"]),
        (json!({ "succeeded": 4, "dropped": 26 }), &json!(false))
    );
    assert_eq!(app.count("status=failed&replayable=true"), 26);

    assert_eq!(
        tally(&app.run_batch("app", all_failed())),
        json!({ "succeeded": 26 })
    );
    assert_each_sent_once(&app, 30);
}

fn a_hook_has_one_active_batch_and_only_an_ended_one_is_dismissed(database: Database) {
    let app = failed_orders(database, 10, "");
    let (preview, batch) = (app.preview("app", all_failed()), held_batch(&app));
    for verb in ["resume", "pause"] {
        app.tell_batch(&batch, verb).ok();
        assert_eq!(
            app.confirm("app", all_failed(), &preview)
                .refused("batch_active")["batchId"],
            batch
        );
        app.tell_batch(&batch, "dismiss").refused("batch_active");
    }
    app.tell_batch(&batch, "cancel").ok();
    app.tell_batch(&batch, "resume").refused("batch_ended");
    app.tell_batch(&batch, "pause").refused("batch_ended");
    app.tell_batch(&batch, "dismiss").ok();
    app.receiver.release();
    assert_eq!(app.wait_for_batch(&batch, "cancelled")["dismissed"], true);
    app.tell_batch("bat_nonsense", "cancel")
        .problem(404, "not_found");
}

fn each_member_is_checked_again_just_before_it_is_sent(database: Database) {
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    app.receiver.answer("/app", Reply::status(422));
    let runs: Vec<_> = (1..=7)
        .map(|order| app.start(&Delivery::update(order, 10)))
        .collect();
    app.settle();
    app.receiver.forget();
    let batch = held_batch(&app);
    app.wait_for(id(&app.replay(&runs[4], json!({})).ok()), "succeeded");
    app.wait_for(&app.start(&Delivery::update(6, 11)), "succeeded");
    app.receiver.release();
    let batch = app.wait_for_batch(&batch, "completed");
    assert_eq!(
        batch["skipped"],
        json!({ "already_replayed": 1, "superseded": 1 })
    );
    assert_each_sent_once(&app, 7);
}

fn a_batch_whose_runs_fail_pauses_itself_within_100_runs(database: Database) {
    let app = failed_orders(database, 400, "");
    let mut sent = 0;
    app.receiver.answer_with("/app", move |_| {
        sent += 1;
        Reply::status(if sent > 100 { 422 } else { 200 })
    });
    let batch = app.start_batch("app", all_failed());
    let paused = app.wait_for_batch(&batch, "paused");
    assert_eq!(paused["reason"], "runs_failing");
    assert!(text(&paused["message"]).contains("answered 422"));
    let failed = paused["tally"]["failed"].as_u64().unwrap();
    assert!(failed <= 100, "{paused}");

    app.receiver.answer("/app", Reply::ok());
    assert_eq!(app.tell_batch(&batch, "resume").ok()["reason"], json!(null));
    let ended = app.wait_for_batch(&batch, "completed");
    assert_eq!(
        tally(&ended),
        json!({ "succeeded": 400 - failed, "failed": failed })
    );
}

fn a_batch_goes_on_through_a_few_failures_or_when_told_to(database: Database) {
    let app = failed_orders(database, 150, "");
    app.receiver.answer("/app", Reply::status(422));
    let batch = app.run_batch("app", json!({ "pauseOnFailures": false }));
    assert_eq!(tally(&batch), json!({ "failed": 150 }));
    app.receiver.answer_with("/app", |it| {
        Reply::status(if it.order() % 15 == 0 { 422 } else { 200 })
    });
    assert_eq!(
        tally(&app.run_batch("app", all_failed())),
        json!({ "succeeded": 140, "failed": 10 })
    );
}

fn a_batch_stops_when_its_hook_or_its_plan_no_longer_allows_it(database: Database) {
    let starter = App::forward("app", "[plan]\npreset = \"starter\"");
    for reason in ["hook_disabled", "hook_deleted", "plan_excludes_replay"] {
        let app = failed_orders(database, 10, "");
        let batch = held_batch(&app);
        match reason {
            "hook_disabled" => app.switch("app", false),
            "hook_deleted" => app.configure(""),
            _ => app.configure(&starter),
        }
        until("the stop", || app.batch(&batch)["finishing"] == true);
        app.receiver.release();
        let stopped = app.wait_for_batch(&batch, "stopped");
        assert_eq!(
            (&stopped["reason"], tally(&stopped)),
            (&json!(reason), json!({ "succeeded": 4, "dropped": 6 }))
        );
    }
}

fn a_batch_stops_at_the_action_limit(database: Database) {
    let app = failed_orders(database, 30, "[plan]\naction_limit = 42");
    let stopped = app.wait_for_batch(&app.start_batch("app", all_failed()), "stopped");
    assert_eq!(stopped["reason"], "action_limit_reached");
    assert_eq!(tally(&stopped), json!({ "succeeded": 12, "dropped": 18 }));
    assert_eq!(app.get("/api/usage").ok()["actions"], 42);
}

fn members_wait_their_turn_on_an_ordered_hook_without_holding_up_the_rest(database: Database) {
    let app = failed_orders(database, 12, "ordered = true");
    app.receiver
        .answer_in_turn("/app", vec![Reply::ok().held(); 8]);
    let oldest = app.runs("").split_off(4);
    for run in oldest {
        app.deliver(&Delivery::order(text(&run["resourceId"]).parse().unwrap()));
    }
    app.receiver.wait_for("/app", 8);
    let batch = app.start_batch("app", all_failed());
    until("the other members", || {
        app.batch(&batch)["tally"]["succeeded"] == 4
    });
    assert_eq!(
        tally(&app.tell_batch(&batch, "cancel").ok()),
        json!({ "succeeded": 4, "dropped": 8 })
    );

    let next = app.start_batch("app", all_failed());
    app.receiver.release();
    assert_eq!(
        tally(&app.wait_for_batch(&next, "completed")),
        json!({ "succeeded": 8 })
    );
}

on_both_databases!(
    a_paused_batch_sends_nothing_even_over_a_restart_until_it_is_resumed,
    cancel_lets_executing_runs_finish_and_a_new_batch_runs_exactly_the_dropped,
    a_hook_has_one_active_batch_and_only_an_ended_one_is_dismissed,
    each_member_is_checked_again_just_before_it_is_sent,
    a_batch_whose_runs_fail_pauses_itself_within_100_runs,
    a_batch_goes_on_through_a_few_failures_or_when_told_to,
    a_batch_stops_when_its_hook_or_its_plan_no_longer_allows_it,
    a_batch_stops_at_the_action_limit,
    members_wait_their_turn_on_an_ordered_hook_without_holding_up_the_rest,
);
