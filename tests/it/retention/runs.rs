//! Runs expire one by one, and keep what they need until then.

use serde_json::json;

use super::{
    ended, forwarding, has_payload, wait_until_expired, wait_until_forgotten, wait_until_gone,
};
use crate::harness::{
    App, DAY, Database, Delivery, Reply, follow, id, on_both_databases, text, until,
};

fn an_original_expires_while_its_replay_stays_readable_and_replayable(database: Database) {
    let app = forwarding(database, "");
    let (original, event) = ended(&app, &Delivery::order(1), "succeeded");
    app.advance(DAY * 20);
    let replay = app.wait_for(id(&app.replay(&original, json!({})).ok()), "succeeded");
    app.advance(DAY * 11);
    wait_until_gone(&app, &original);
    let problem = app.get(&format!("/api/runs/{original}")).json();
    assert!(text(&problem["detail"]).contains("may have expired"));
    app.replay(&original, json!({})).refused("event_expired");
    assert_eq!(app.run(id(&replay)), replay);
    assert_eq!(replay["replayable"], true);

    let third = app.wait_for(id(&app.replay(id(&replay), json!({})).ok()), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 1, 1]);
    app.advance(DAY * 20);
    wait_until_gone(&app, id(&replay));
    assert!(has_payload(&app, &event));
    app.advance(DAY * 11);
    wait_until_gone(&app, id(&third));
    wait_until_expired(&app, &event);
}

fn a_retry_due_after_the_retention_period_still_has_its_payload(database: Database) {
    let app = forwarding(database, "retry = [\"60d\"]");
    app.receiver
        .answer_in_turn("/app", [Reply::status(422), Reply::ok(), Reply::ok()]);
    let (run, event) = ended(&app, &Delivery::order(1), "scheduled_retry");
    let (_, later) = ended(&app, &Delivery::order(2), "succeeded");
    app.advance(DAY * 31);
    wait_until_expired(&app, &later);
    app.advance_to(&app.run(&run)["nextAttemptAt"]);
    app.wait_for(&run, "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 2, 1]);
    app.advance(DAY * 31);
    wait_until_gone(&app, &run);
    assert!(!has_payload(&app, &event));
}

const CALLER: &str = "export default async (event, ctx) => {
  await ctx.http.post('${RECEIVER}/charge', event.data);
  await ctx.call('child', event.data);
  await ctx.http.post('${RECEIVER}/ship', event.data);
};";
const CHILD: &str = "export default async (event, ctx) => { await ctx.http.post('${RECEIVER}/child', event.data); };";

fn the_journal_and_called_runs_stay_until_the_chains_last_run_goes(database: Database) {
    let config = App::script("main", "retry = []") + "[hooks.child]\nscript = \"hooks/child.ts\"\n";
    let files = [("hooks/main.ts", CALLER), ("hooks/child.ts", CHILD)];
    let app = App::with_clock(database, &config, &files);
    app.receiver.answer("/ship", Reply::status(422));
    let (mut run, _) = ended(&app, &Delivery::order(1), "failed");
    let child = app.runs("hook=child").remove(0);
    let skip = json!({ "skipCompleted": true });
    for _ in 0..2 {
        app.advance(DAY * 20);
        let replay = app.wait_for(id(&app.replay(&run, skip.clone()).ok()), "failed");
        app.advance(DAY * 5);
        run = id(&replay).to_owned();
    }
    app.advance(DAY * 15);
    follow(
        "the first two runs to expire",
        || app.count("hook=main"),
        |count| *count == 1,
    );
    let repeats = &app.preview("main", json!({}))["repeats"];
    assert!(repeats.to_string().contains("POST"), "{repeats}");
    assert!(has_payload(&app, text(&child["eventId"])));

    app.receiver.answer("/ship", Reply::ok());
    app.wait_for(id(&app.replay(&run, skip).ok()), "succeeded");
    let sent = ["/charge", "/child", "/ship"].map(|path| app.receiver.requests(path).len());
    assert_eq!(sent, [1, 1, 4]);
    app.advance(DAY * 31);
    wait_until_gone(&app, id(&child));
    assert!(!has_payload(&app, text(&child["eventId"])));
    assert_eq!(app.count(""), 0);
}

fn an_active_batch_keeps_its_members_and_its_summary_goes_after_a_week(database: Database) {
    let app = forwarding(database, "");
    app.deliver_orders(1..=3);
    app.settle();
    let batch = app.start_batch("app", json!({ "rate": "1/h" }));
    follow(
        "the first replay",
        || app.batch(&batch),
        |it| it["tally"]["succeeded"] == 1,
    );
    app.tell_batch(&batch, "pause").ok();
    let (outsider, _) = ended(&app, &Delivery::order(4), "succeeded");
    app.advance(DAY * 31);
    wait_until_gone(&app, &outsider);
    app.tell_batch(&batch, "resume").ok();
    follow(
        "the second replay",
        || app.batch(&batch),
        |it| it["tally"]["succeeded"] == 2,
    );
    app.advance(DAY);
    let done = app.wait_for_batch(&batch, "completed");
    assert_eq!(
        (&done["tally"]["succeeded"], &done["dismissed"]),
        (&json!(3), &json!(false))
    );
    app.advance(DAY * 7);
    assert_eq!(app.batch(&batch)["dismissed"], true);
    app.advance(DAY * 100);
    follow("the runs to expire", || app.count(""), |count| *count == 0);
    assert_eq!(app.batch(&batch)["tally"], done["tally"]);
}

fn a_run_stays_superseded_after_the_newer_one_has_expired(database: Database) {
    let app = forwarding(database, "retry = []");
    app.receiver.answer_with("/app", |request| {
        Reply::status(if text(&request.json()["updated_at"]).contains("09:02") {
            200
        } else {
            422
        })
    });
    let (mut older, _) = ended(&app, &Delivery::update(1, 1), "failed");
    let (newer, _) = ended(&app, &Delivery::update(1, 2), "succeeded");
    let (_, unrelated) = ended(&app, &Delivery::update(2, 2), "succeeded");
    for _ in 0..4 {
        app.advance(DAY * 25);
        let replay = app.wait_for(id(&app.replay(&older, json!({})).ok()), "failed");
        older = id(&replay).to_owned();
    }
    wait_until_gone(&app, &newer);
    wait_until_forgotten(&app, &unrelated);
    let preview = app.preview("app", json!({ "filter": { "unresolved": true } }));
    assert_eq!(preview["skipped"], json!({ "superseded": 1 }));
}

fn a_hook_whose_run_has_expired_gets_no_second_first_run(database: Database) {
    let config = App::forward("app", "") + &App::forward("other", "");
    let app = App::with_clock(database, &config, &[]);
    let event = app.deliver(&Delivery::order(1));
    app.settle();
    let [first, other] = ["hook=app", "hook=other"].map(|query| app.runs(query).remove(0));
    app.advance(DAY * 20);
    app.wait_for(id(&app.replay(id(&other), json!({})).ok()), "succeeded");
    app.advance(DAY * 11);
    wait_until_gone(&app, id(&first));
    assert!(has_payload(&app, &event));
    app.post("/api/hooks/app/runs", json!({ "eventId": event }))
        .refused("event_expired");
}

fn an_old_preview_is_no_way_round_the_replay_window(database: Database) {
    let app = forwarding(database, "[plan]\nreplay_window = \"7d\"");
    ended(&app, &Delivery::order(1), "succeeded");
    let preview = app.preview("app", json!({}));
    app.advance(DAY * 8);
    let batch = app.confirm("app", json!({}), &preview).ok();
    let batch = app.wait_for_batch(id(&batch), "completed");
    assert_eq!(batch["skipped"], json!({ "event_expired": 1 }));
}

fn a_paused_batch_and_a_recovery_stop_quoting_expired_runs(database: Database) {
    let script = r#"export default () => { throw new Error("about somebody"); }"#;
    let files = [("hooks/app.ts", script)];
    let app = App::with_clock(database, &App::script("app", ""), &files);
    let from = jiff::Timestamp::now();
    app.deliver_orders(1..=40);
    app.settle();
    app.advance(DAY / 24);
    let window = json!({ "from": from - DAY / 24, "to": from + DAY / 48 });
    let recovery = app.post("/api/recoveries", window).ok();
    let recovery = format!("/api/recoveries/{}", id(&recovery));
    until("the recovery to end", || {
        app.get(&recovery).ok()["state"] != "running"
    });
    let batch = app.start_batch("app", json!({ "filter": { "status": ["failed"] } }));
    app.wait_for_batch(&batch, "paused");
    let quotes = || {
        let records = [app.get(&recovery).ok(), app.batch(&batch)];
        records.map(|it| it.to_string().contains("about somebody"))
    };
    assert_eq!(quotes(), [true, true]);
    app.advance(DAY * 31);
    until("the batch's quote to go", || !quotes()[1]);
    // The run that the recovery quotes may be one that the batch still holds.
    app.tell_batch(&batch, "cancel").ok();
    until("the recovery's quote to go", || {
        app.advance(DAY / 24);
        !quotes()[0]
    });
}

fn a_called_run_that_outlives_its_caller_is_still_erased_with_the_account(database: Database) {
    let child = "[hooks.child]\nscript = \"hooks/child.ts\"\n[plan]\nretention = \"100d\"";
    let calls = r#"export default (event, ctx) => ctx.call("child", event.data);"#;
    let fails = r#"export default () => { throw new Error("no"); }"#;
    let files = [("hooks/app.ts", calls), ("hooks/child.ts", fails)];
    let app = App::with_clock(database, &(App::script("app", "") + child), &files);
    let (caller, event) = ended(&app, &Delivery::order(1), "failed");
    let called = app.runs("hook=child").remove(0);
    app.advance(DAY * 60);
    app.retry(id(&called), json!({})).ok();
    app.wait_for_attempt(id(&called), 2);
    app.advance(DAY * 41);
    wait_until_gone(&app, &caller);
    assert!(has_payload(&app, text(&called["eventId"])));
    let account = json!({ "source": "shop", "account": "acme.myshopify.com" });
    app.post("/api/erasures", account).ok();
    assert!(!has_payload(&app, text(&called["eventId"])));
    until("the caller's row to go", || {
        app.advance(DAY * 10);
        app.get(&format!("/api/events/{event}")).status == 404
    });
}

on_both_databases!(
    a_called_run_that_outlives_its_caller_is_still_erased_with_the_account,
    an_old_preview_is_no_way_round_the_replay_window,
    a_paused_batch_and_a_recovery_stop_quoting_expired_runs,
    an_original_expires_while_its_replay_stays_readable_and_replayable,
    a_retry_due_after_the_retention_period_still_has_its_payload,
    the_journal_and_called_runs_stay_until_the_chains_last_run_goes,
    an_active_batch_keeps_its_members_and_its_summary_goes_after_a_week,
    a_run_stays_superseded_after_the_newer_one_has_expired,
    a_hook_whose_run_has_expired_gets_no_second_first_run,
);
