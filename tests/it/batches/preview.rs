//! What a preview counts, and how a start is held to it.

use serde_json::json;

use super::{all_failed, failed_orders, tally};
use crate::harness::{App, DAY, Database, Delivery, Reply, id, on_both_databases, sorted};

fn a_preview_accounts_for_every_matching_run_and_include_overrides_three_reasons(
    database: Database,
) {
    let ship = r#"export default (event, ctx) => ctx.http.post("${RECEIVER}/ship", event.data);"#;
    let config = App::script("ship", r#"retry = ["20d"]"#) + "[plan]\nreplay_window = \"7d\"";
    let app = App::with_clock(database, &config, &[("hooks/ship.ts", ship)]);
    let end = |delivery, reply, status| {
        app.receiver.answer_in_turn("/ship", [reply]);
        app.wait_for(&app.start(&delivery), status)
    };
    end(Delivery::order(1), Reply::status(422), "failed");
    app.advance(DAY * 8);
    end(Delivery::order(2), Reply::status(503), "scheduled_retry");
    end(Delivery::order(3), Reply::hang_up(), "failed");
    end(Delivery::update(4, 10), Reply::status(422), "failed");
    end(Delivery::update(4, 11), Reply::ok(), "succeeded");
    let recovered = end(Delivery::order(5), Reply::status(422), "failed");
    app.wait_for(id(&app.replay(id(&recovered), json!({})).ok()), "succeeded");
    let twice = end(Delivery::order(6), Reply::status(422), "failed");
    app.receiver.answer_in_turn("/ship", [Reply::status(422)]);
    app.wait_for(id(&app.replay(id(&twice), json!({})).ok()), "failed");
    app.receiver.forget();

    let mut request = json!({ "filter": { "status": "failed,scheduled_retry" } });
    let preview = app.preview("ship", request.clone());
    let skipped = json!({
        "event_expired": 1, "not_finished": 1, "outcome_unknown": 1, "superseded": 1, "already_replayed": 2,
    });
    assert_eq!(
        [&preview["matched"], &preview["count"], &preview["skipped"]],
        [&json!(7), &json!(1), &skipped]
    );
    assert_eq!(preview["safeToRerun"], false);

    request["include"] = json!(["not_finished"]);
    app.post("/api/hooks/ship/batches/preview", request.clone())
        .invalid("not_finished");
    request["include"] = json!(["already_replayed", "superseded", "outcome_unknown"]);
    assert_eq!(
        tally(&app.run_batch("ship", request)),
        json!({ "succeeded": 4 })
    );
    assert_eq!(sorted(app.receiver.orders("/ship")), [3, 4, 5, 6]);
}

fn a_preview_says_which_forwards_would_be_delivered_again(database: Database) {
    let app = failed_orders(database, 2, "");
    app.deliver_orders(3..=5);
    app.settle();
    let preview = app.preview("app", json!({}));
    let repeats = preview["repeats"].as_array().unwrap();
    assert_eq!((&preview["count"], repeats.len()), (&json!(5), 1));
    assert_eq!(
        (&repeats[0]["kind"], &repeats[0]["count"]),
        (&json!("forward"), &json!(3))
    );
    assert_eq!(app.count(""), 5);
}

fn a_start_leaves_out_what_changed_or_arrived_after_the_preview(database: Database) {
    let app = failed_orders(database, 4, "");
    let preview = app.preview("app", all_failed());
    app.receiver.answer("/app", Reply::status(422));
    app.replay(id(&app.runs("resourceId=1")[0]), json!({})).ok();
    app.retry(id(&app.runs("resourceId=2")[0]), json!({})).ok();
    app.deliver_orders(5..=8);
    app.settle();
    app.receiver.answer("/app", Reply::ok());
    app.receiver.forget();

    let batch = app.wait_for_batch(
        id(&app.confirm("app", all_failed(), &preview).ok()),
        "completed",
    );
    assert_eq!(tally(&batch), json!({ "succeeded": 2, "skipped": 2 }));
    assert_eq!(batch["skipped"], json!({ "changed": 2 }));
    assert_eq!(sorted(app.receiver.orders("/app")), [3, 4]);
}

fn a_run_that_was_executing_at_the_preview_takes_no_members_place(database: Database) {
    let app = App::serve(database, &App::forward("app", r#"retry = ["1d"]"#), &[]);
    app.receiver
        .answer_in_turn("/app", [Reply::status(422).held(), Reply::status(422)]);
    app.deliver(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    app.wait_for(&app.start(&Delivery::order(2)), "scheduled_retry");
    let request = json!({ "mode": "retry" });
    let preview = app.preview("app", request.clone());
    app.receiver.release();
    app.settle();
    app.receiver.forget();

    let batch = app.wait_for_batch(id(&app.confirm("app", request, &preview).ok()), "completed");
    assert_eq!(tally(&batch), json!({ "succeeded": 1 }));
    assert_eq!(app.receiver.orders("/app"), [2]);
}

fn a_start_never_runs_more_than_its_count(database: Database) {
    let app = failed_orders(database, 10, "");
    let mut preview = app.preview("app", all_failed());
    preview["count"] = json!(3);
    let batch = app.wait_for_batch(
        id(&app.confirm("app", all_failed(), &preview).ok()),
        "completed",
    );
    assert_eq!(tally(&batch), json!({ "succeeded": 3 }));
    assert_eq!(app.count("origin=replayed"), 3);
}

fn a_start_is_refused_with_the_rule_that_forbids_it(database: Database) {
    let app = failed_orders(database, 3, "");
    app.post("/api/hooks/app/batches", all_failed())
        .invalid("asOf");
    let preview = app.preview("app", all_failed());
    app.confirm("app", json!({ "mode": "rerun" }), &preview)
        .invalid("rerun");
    app.confirm("app", json!({ "rate": 0 }), &preview)
        .invalid("rate");
    app.confirm("ap", all_failed(), &preview)
        .problem(404, "not_found");
    for (settings, code) in [
        ("[plan]\nmax_batch = 2", "batch_too_large"),
        ("[plan]\npreset = \"starter\"", "plan_excludes_replay"),
        ("[plan]\naction_limit = 3", "action_limit_reached"),
        ("enabled = false", "hook_disabled"),
    ] {
        app.configure(&App::forward("app", settings));
        app.confirm("app", all_failed(), &preview).refused(code);
    }
    assert!(app.list("/api/batches", "").is_empty());
}

on_both_databases!(
    a_preview_accounts_for_every_matching_run_and_include_overrides_three_reasons,
    a_preview_says_which_forwards_would_be_delivered_again,
    a_start_leaves_out_what_changed_or_arrived_after_the_preview,
    a_run_that_was_executing_at_the_preview_takes_no_members_place,
    a_start_never_runs_more_than_its_count,
    a_start_is_refused_with_the_rule_that_forbids_it,
);
