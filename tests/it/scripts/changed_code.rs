//! Retries after a deploy.

use serde_json::json;

use super::{MAIN, Scripted, assert_error, each, script, serve};
use crate::harness::{App, Database, HOUR, Reply, id, on_both_databases};

on_both_databases!(
    an_automatic_retry_keeps_its_code_once_it_has_written_and_gets_current_settings,
    a_changed_write_is_not_sent_until_it_is_allowed,
    new_code_sends_its_new_writes_and_no_old_one,
    a_write_that_moves_into_a_step_answers_one_request_only,
    a_rotated_secret_does_not_change_a_write,
    a_changed_setting_does_not_send_a_completed_write_elsewhere_unasked,
    skip_completed_after_a_full_replay_repeats_neither_runs_writes,
);

fn an_automatic_retry_keeps_its_code_once_it_has_written_and_gets_current_settings(
    database: Database,
) {
    let config = |place: &str| {
        App::script(
            "main",
            &format!("retry = [\"1h\"]\nenv = {{ PLACE = \"{place}\" }}"),
        )
    };
    let code = |version: u32| {
        script(&format!(
            r#"if (event.data) await post("/write"); await get("/flaky"); return [{version}, ctx.env.PLACE];"#
        ))
    };
    let app = App::with_clock(database, &config("old"), &[(MAIN, &code(1))]);
    app.receiver
        .answer_in_turn("/flaky", [503, 503].map(Reply::status));
    let runs = [true, false].map(|writes| app.play(json!(writes), "scheduled_retry"));
    app.write(MAIN, &code(2));
    app.configure(&config("new"));
    app.advance(HOUR);
    let outputs = runs.map(|run| app.wait_for(id(&run), "succeeded")["output"].clone());
    assert_eq!(outputs, [json!([1, "new"]), json!([2, "new"])]);
}

fn a_changed_write_is_not_sent_until_it_is_allowed(database: Database) {
    let app = serve(
        database,
        "",
        r#"await post("/tag", { tag: "a" }); throw new Error("bug");"#,
    );
    let [retried, replayed] = [1, 2].map(|order| app.play(json!({ "id": order }), "failed"));
    app.deploy(&[(
        MAIN,
        &script(r#"await post("/tag", { tag: "b" }); await post("/next");"#),
    )]);
    app.receiver.forget();

    let retried = app.retried(&retried, json!({}), "failed");
    assert_error(&retried, "action_changed", "allowChanged");
    let replayed = app.replayed(&replayed, json!({ "skipCompleted": true }), "failed");
    assert_error(&replayed, "action_changed", "/tag");
    assert!(app.paths().is_empty());

    app.retried(&retried, json!({ "allowChanged": true }), "succeeded");
    let replayed = app.replayed(
        &replayed,
        json!({ "skipCompleted": true, "allowChanged": true }),
        "succeeded",
    );
    app.replayed(&replayed, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(app.paths(), ["/tag", "/next", "/tag", "/next"]);
    assert_eq!(app.bodies("/tag"), vec![json!({ "tag": "b" }); 2]);
}

fn new_code_sends_its_new_writes_and_no_old_one(database: Database) {
    let app = serve(
        database,
        "",
        r#"await post("/a"); await post("/b"); throw new Error("bug");"#,
    );
    let run = app.play(json!({}), "failed");
    app.deploy(&[(
        MAIN,
        &script(r#"await post("/new"); await post("/b"); await post("/a"); await post("/a");"#),
    )]);
    let run = app.retried(&run, json!({}), "succeeded");
    assert_eq!(app.paths(), ["/a", "/b", "/new", "/a"]);
    assert_eq!(each(&run["attempts"], "version"), json!([1, 2]));
}

fn a_write_that_moves_into_a_step_answers_one_request_only(database: Database) {
    let app = serve(
        database,
        "",
        r#"await post("/count"); throw new Error("bug");"#,
    );
    let run = app.play(json!({}), "failed");
    let moved = r#"await ctx.step.run("count", () => post("/count"));"#;
    app.deploy(&[(
        MAIN,
        &script(&format!(r#"{moved} throw new Error("bug");"#)),
    )]);
    let run = app.retried(&run, json!({}), "failed");
    assert_eq!(app.paths(), ["/count"]);
    app.deploy(&[(MAIN, &script(&format!(r#"{moved} await post("/count");"#)))]);
    app.retried(&run, json!({}), "succeeded");
    let keys = app.keys("/count");
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
}

fn a_rotated_secret_does_not_change_a_write(database: Database) {
    let settings = |key: &str| format!("retry = []\nsecrets = {{ KEY = \"{key}\" }}");
    let body = r#"for (const path of ["/first", "/second"]) await post(`${path}?key=${ctx.env.KEY}`, ctx.env);"#;
    let app = serve(database, &settings("stale-key"), body);
    app.receiver.answer_in_turn("/second", [Reply::status(401)]);
    let run = app.play(json!({}), "failed");
    app.configure(&App::script("main", &settings("fresh-key")));
    app.retried(&run, json!({}), "succeeded");
    assert_eq!(
        app.paths(),
        [
            "/first?key=stale-key",
            "/second?key=stale-key",
            "/second?key=fresh-key"
        ]
    );
}

fn skip_completed_after_a_full_replay_repeats_neither_runs_writes(database: Database) {
    let body = r#"for (const path of ["/a", "/b", "/c"]) await post(path, { id: event.id });"#;
    let app = serve(database, "retry = []", body);
    app.receiver
        .answer_in_turn("/b", [200, 503].map(Reply::status));
    app.receiver.answer_in_turn("/c", [Reply::status(503)]);
    let run = app.replayed(&app.play(json!({}), "failed"), json!({}), "failed");
    app.receiver.forget();
    app.replayed(&run, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(app.paths(), ["/c"]);
}

fn a_changed_setting_does_not_send_a_completed_write_elsewhere_unasked(database: Database) {
    let config = |base: &str| App::script("main", &format!("env = {{ BASE = \"{base}\" }}"));
    let body = r#"await post(`${ctx.env.BASE}/charge`); await ctx.step.sleep("nap", "1h"); await post("/ship");"#;
    let app = App::with_clock(database, &config("/v1"), &[(MAIN, &script(body))]);
    let runs = [1, 2].map(|order| app.play(json!({ "id": order }), "waiting"));
    app.receiver.forget();
    app.configure(&config("/v2"));
    app.advance(HOUR);
    let [moved, restored] = runs.map(|run| app.wait_for(id(&run), "failed"));
    assert_error(&moved, "action_changed", "/v1/charge");
    assert!(app.paths().is_empty());

    app.retried(&moved, json!({}), "succeeded");
    app.configure(&config("/v1"));
    app.retried(&restored, json!({}), "succeeded");
    assert_eq!(app.paths(), ["/v2/charge", "/ship", "/ship"]);
}
