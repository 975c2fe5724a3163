//! `ctx.call`

use serde_json::{Value, json};

use super::{MAIN, SOON, Scripted, assert_error, callable, each, script, serve};
use crate::harness::{App, Database, Reply, id, on_both_databases, text};

on_both_databases!(
    a_call_gives_the_childs_output_and_a_retry_of_the_parent_does_not_call_again,
    calls_nest_eight_deep_in_a_hook_with_one_slot,
    a_call_of_no_hook_fails_by_name,
    retrying_the_parent_takes_a_failed_child_up_where_it_stopped,
    a_childs_unknown_write_is_resent_only_when_the_parent_is_retried,
    a_call_survives_kill_9,
    cancelling_the_parent_cancels_its_child,
    cancelling_the_child_fails_its_parent,
    a_child_keeps_its_own_keys_in_a_full_replay_of_its_parent,
);

const CALLS: &str = r#"const output = await ctx.call("child", { id: 820982911946154508n });
    await post("/parent");
    return output;"#;
const WRITES_TWICE: &str = r#"await post("/one"); await post("/two");"#;
const SLEEPS: &str = r#"await ctx.step.sleep("nap", "1h");"#;

fn family(database: Database, child: &str) -> App {
    let config = App::script("main", SOON) + &callable("child", "retry = []");
    App::serve(
        database,
        &config,
        &[(MAIN, &script(CALLS)), ("hooks/child.ts", &script(child))],
    )
}

fn child_of(parent: &Value) -> &str {
    text(&parent["actions"][0]["childRunId"])
}

fn a_call_gives_the_childs_output_and_a_retry_of_the_parent_does_not_call_again(
    database: Database,
) {
    let app = family(
        database,
        r#"await post("/child"); return [event.data.id, ctx.run.origin];"#,
    );
    app.receiver.answer_in_turn("/parent", [Reply::status(503)]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(run["output"], json!([820982911946154508u64, "called"]));
    assert_eq!(app.paths(), ["/child", "/parent", "/parent"]);
    let refusal = app.replay(child_of(&run), json!({})).refused("called_run");
    assert_eq!(refusal["parentRunId"], run["id"]);
}

fn calls_nest_eight_deep_in_a_hook_with_one_slot(database: Database) {
    let body =
        r#"return ctx.call("main", event.data + 1).catch((error) => [event.data, error.code]);"#;
    let app = serve(database, "concurrency = 1", body);
    let run = app.wait_for(&app.ask("main", json!(0)), "succeeded");
    assert_eq!(
        (&run["output"], app.count("")),
        (&json!([8, "call_too_deep"]), 9)
    );
}

fn a_call_of_no_hook_fails_by_name(database: Database) {
    let app = serve(database, SOON, r#"await ctx.call("nobody");"#);
    assert_error(&app.play(json!({}), "failed"), "unknown_hook", "nobody");
}

fn retrying_the_parent_takes_a_failed_child_up_where_it_stopped(database: Database) {
    let app = family(database, WRITES_TWICE);
    app.receiver
        .answer_in_turn("/two", [400, 400].map(Reply::status));
    let run = app.play(json!({}), "failed");
    assert_error(&run, "call_failed", "answered 400");
    let run = app.retried(&run, json!({}), "failed");
    app.replayed(&run, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(app.paths(), ["/one", "/two", "/two", "/two", "/parent"]);
}

fn a_childs_unknown_write_is_resent_only_when_the_parent_is_retried(database: Database) {
    let app = family(database, WRITES_TWICE);
    app.receiver.answer_in_turn("/two", [Reply::hang_up()]);
    let run = app.play(json!({}), "failed");
    assert_error(&run, "outcome_unknown", "/two");
    assert_eq!(app.paths(), ["/one", "/two"]);
    app.retried(&run, json!({}), "succeeded");
    assert_eq!(app.paths(), ["/one", "/two", "/two", "/parent"]);
}

fn a_call_survives_kill_9(database: Database) {
    let mut app = family(
        database,
        r#"await post("/one"); await get("/slow"); return "done";"#,
    );
    app.receiver.answer_in_turn("/slow", [Reply::ok().held()]);
    let run = app.begin(json!({}));
    app.receiver.wait_for("/slow", 1);
    app.kill();
    app.restart();
    assert_eq!(app.wait_for(&run, "succeeded")["output"], "done");
    assert_eq!(app.paths(), ["/one", "/slow", "/slow", "/parent"]);
    assert_eq!(each(&app.runs("").into(), "hook"), json!(["child", "main"]));
}

fn cancelling_the_parent_cancels_its_child(database: Database) {
    let app = family(database, SLEEPS);
    let run = app.play(json!({}), "waiting");
    app.wait_for(child_of(&run), "waiting");
    app.cancel(id(&run)).ok();
    app.wait_for(id(&run), "cancelled");
    app.wait_for(child_of(&run), "cancelled");
}

fn cancelling_the_child_fails_its_parent(database: Database) {
    let app = family(database, SLEEPS);
    let run = app.play(json!({}), "waiting");
    app.cancel(child_of(&run)).ok();
    assert_error(
        &app.wait_for(id(&run), "failed"),
        "call_failed",
        "cancelled",
    );
}

fn a_child_keeps_its_own_keys_in_a_full_replay_of_its_parent(database: Database) {
    let app = family(database, r#"return ctx.idempotencyKey("refund");"#);
    let [first, other] = [1, 2].map(|order| app.play(json!({ "id": order }), "succeeded"));
    let replay = app.replayed(&first, json!({}), "succeeded");
    assert_ne!(child_of(&replay), child_of(&first));
    assert_eq!(replay["output"], first["output"]);
    assert_ne!(other["output"], first["output"]);
}
