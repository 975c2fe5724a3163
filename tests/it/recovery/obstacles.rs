//! What stands in a recovery's way.

use serde_json::json;

use super::{after_an_outage, assert_sent_once, ended, look, mend, outcomes, recover, start};
use crate::harness::{App, Database, Delivery, Reply, on_both_databases, text, until};

fn a_destination_that_is_still_down_ends_the_recovery_and_the_next_one_finishes(
    database: Database,
) {
    let app = after_an_outage(database, 150, "");
    app.receiver.answer("/app", Reply::status(503));
    let first = recover(&app, json!({}));
    let (hook, tried) = (&first["hooks"][0], app.receiver.requests("/app").len());
    assert_eq!(first["state"], "failed");
    assert!(text(&first["error"]).contains("still failing"), "{first:#}");
    assert!(text(&first["receipt"]["errorGroups"][0]["message"]).contains("503"));
    assert!(tried <= 100, "{tried}");
    assert_eq!(hook["retried"], tried);
    assert_eq!(hook["obstacles"][0]["code"], "runs_failing");
    assert_eq!(hook["obstacles"][0]["runs"], 150 - tried);
    assert_eq!(outcomes(&first), json!({ "stillFailing": 150 }));
    assert_eq!(first["receipt"]["errorGroups"][0]["count"], 150);

    mend(&app);
    let second = recover(&app, json!({}));
    assert_eq!(second["state"], "completed");
    assert_eq!(outcomes(&second), json!({ "retried": 150 }));
    assert_sent_once(&app, 1..=150);
}

fn more_runs_than_max_batch_each_get_one_attempt_however_it_ends(database: Database) {
    let app = after_an_outage(database, 10, "[plan]\nmax_batch = 4");
    app.switch("app", false);
    app.deliver_orders(11..=15);
    app.switch("app", true);
    app.receiver.answer_with("/app", |it| {
        Reply::status(if it.order() % 5 == 0 { 422 } else { 200 })
    });
    let done = recover(&app, json!({}));
    assert_sent_once(&app, 1..=15);
    assert_eq!(outcomes(&done), json!({ "retried": 12, "stillFailing": 3 }));
    let hook = &done["hooks"][0];
    assert_eq!(
        (&hook["replayed"], &hook["retried"]),
        (&json!(5), &json!(10))
    );
    assert_eq!(hook["batches"].as_array().unwrap().len(), 5);
}

fn a_disabled_hook_and_a_plan_without_replay_are_named_and_the_rest_is_done(database: Database) {
    let more = format!(
        "{}[plan]\nreplay = false",
        App::forward("crm", "enabled = false")
    );
    let app = after_an_outage(database, 3, &more);
    let obstacle_of_crm = || {
        let done = recover(&app, json!({}));
        assert_eq!(outcomes(&done), json!({ "stillFailing": 3 }));
        let hooks = done["hooks"].as_array().unwrap();
        hooks.last().unwrap()["obstacles"][0].clone()
    };
    let excluded = obstacle_of_crm();
    assert_eq!(excluded["code"], "plan_excludes_replay");
    assert_eq!(excluded["runs"], 3);
    app.configure(&(App::forward("app", "") + &App::forward("crm", "enabled = false")));
    assert_eq!(obstacle_of_crm()["code"], "hook_disabled");
    assert_sent_once(&app, 1..=3);
    assert_eq!(app.receiver.requests("/crm").len(), 0);
}

fn it_waits_for_the_hooks_active_batch(database: Database) {
    let app = after_an_outage(database, 6, "");
    app.receiver.answer("/app", Reply::ok().held());
    let batch = app.start_batch("app", json!({ "filter": { "resourceId": 1 } }));
    app.receiver.wait_for("/app", 1);
    let recovery = start(&app, json!({}));
    until("the wait", || {
        look(&app, &recovery)["hooks"][0]["waitingFor"] == *batch
    });
    app.receiver.answer("/app", Reply::ok());
    app.receiver.release();
    assert_eq!(outcomes(&ended(&app, &recovery)), json!({ "retried": 6 }));
    assert_sent_once(&app, 1..=6);
}

fn runs_in_line_behind_a_failing_one_are_not_waited_for(database: Database) {
    let hook = App::forward("app", "ordered = true\nretry = [\"1d\", \"1d\"]");
    let app = App::serve(database, &hook, &[]);
    app.receiver.answer("/app", Reply::status(422));
    app.wait_for(&app.start(&Delivery::order(1)), "scheduled_retry");
    app.deliver(&Delivery::update(1, 1));
    app.switch("app", false);
    app.deliver(&Delivery::update(1, 2));
    app.switch("app", true);
    let stuck = recover(&app, json!({}));
    assert_eq!(
        outcomes(&stuck),
        json!({ "stillFailing": 2, "underWay": 1 })
    );
    assert_eq!(stuck["hooks"][0]["obstacles"][0]["code"], "held_in_line");
    mend(&app);
    let freed = recover(&app, json!({}));
    assert_eq!(outcomes(&freed), json!({ "retried": 2, "succeeded": 1 }));
    assert_sent_once(&app, [1, 1, 1]);
}

on_both_databases!(
    a_destination_that_is_still_down_ends_the_recovery_and_the_next_one_finishes,
    more_runs_than_max_batch_each_get_one_attempt_however_it_ends,
    a_disabled_hook_and_a_plan_without_replay_are_named_and_the_rest_is_done,
    it_waits_for_the_hooks_active_batch,
    runs_in_line_behind_a_failing_one_are_not_waited_for,
);
