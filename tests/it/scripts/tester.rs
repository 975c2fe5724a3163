//! The Tester.

use serde_json::{Value, json};

use super::{SOON, Scripted, assert_error, each, script, serve};
use crate::harness::{App, Database, Reply, on_both_databases, text};

on_both_databases!(
    a_typed_payload_is_tried_with_nothing_sent_stored_or_billed,
    a_stored_event_is_answered_from_its_journal_also_for_a_draft,
    a_draft_that_does_not_compile_is_refused_with_its_line,
    a_live_test_runs_a_draft_for_real_and_leaves_the_hook_as_it_was,
    a_live_test_never_retries_and_cannot_be_replayed,
);

const SHIPS: &str = r#"console.log(event.type, ctx.run.isTest);
    const { data } = await post("/ship", event.data);
    return data.label ?? "none";"#;

fn test(app: &App, request: Value) -> Value {
    app.post("/api/hooks/main/test", request).ok()
}

fn draft(app: &App, body: &str) -> String {
    script(body).replace("${RECEIVER}", &app.receiver.url)
}

fn a_typed_payload_is_tried_with_nothing_sent_stored_or_billed(database: Database) {
    let app = serve(
        database,
        "",
        &format!(r#"await ctx.step.sleep("nap", "7d"); {SHIPS}"#),
    );
    let report = test(
        &app,
        json!({ "type": "orders/paid", "data": { "id": 820982911946154508u64 } }),
    );
    assert_eq!(
        json!([report["outcome"], report["output"]]),
        json!(["passes", "none"])
    );
    assert_eq!(
        each(&report["logs"], "message"),
        json!(["orders/paid true"])
    );
    let action = &report["actions"][0];
    assert_eq!(
        json!([action["status"], action["request"]["body"]]),
        json!(["not_sent", r#"{"id":820982911946154508}"#])
    );
    assert!(
        app.paths().is_empty() && app.runs("").is_empty() && app.list("/api/events", "").is_empty()
    );
    assert_eq!(app.get("/api/usage").ok()["actions"], 0);
}

fn a_stored_event_is_answered_from_its_journal_also_for_a_draft(database: Database) {
    let app = serve(database, "", SHIPS);
    app.receiver
        .answer("/ship", Reply::json(json!({ "label": "L1" })));
    let event = &app.play(json!({ "id": 1 }), "succeeded")["eventId"];
    let report = test(&app, json!({ "eventId": event }));
    assert_eq!(
        json!([report["output"], each(&report["actions"], "change")]),
        json!(["L1", ["same"]])
    );

    let code = draft(&app, r#"await post("/ship", event.data); null.boom;"#);
    let report = test(&app, json!({ "eventId": event, "code": code }));
    assert_eq!(
        json!([report["outcome"], report["error"]["location"]["line"]]),
        json!(["fails", 2])
    );
    assert_eq!(app.paths(), ["/ship"]);
}

fn a_draft_that_does_not_compile_is_refused_with_its_line(database: Database) {
    let app = serve(database, "", SHIPS);
    let request = json!({ "type": "t", "data": {}, "code": "\nexport default (" });
    let answer = app.post("/api/hooks/main/test", request);
    assert!((400..500).contains(&answer.status), "{answer:?}");
    assert!(
        answer.json().to_string().contains("main.ts:2"),
        "{answer:?}"
    );
}

fn a_live_test_runs_a_draft_for_real_and_leaves_the_hook_as_it_was(database: Database) {
    let app = serve(database, "", SHIPS);
    let code = draft(
        &app,
        r#"await post("/draft"); await ctx.step.sleep("nap", 50); return ctx.run.origin;"#,
    );
    let report = test(
        &app,
        json!({ "type": "t", "data": {}, "code": code, "live": true }),
    );
    assert_eq!(
        json!([report["outcome"], report["output"]]),
        json!(["passes", "test"])
    );
    assert_eq!(app.run(text(&report["runId"]))["usage"], 1);
    app.play(json!({}), "succeeded");
    assert_eq!(app.paths(), ["/draft", "/ship"]);
}

fn a_live_test_never_retries_and_cannot_be_replayed(database: Database) {
    let app = serve(database, SOON, SHIPS);
    let event = &app.play(json!({ "id": 1 }), "succeeded")["eventId"];
    app.receiver.answer("/ship", Reply::status(503));
    let report = test(&app, json!({ "eventId": event, "live": true }));
    assert_error(&report, "http_error", "503");
    let run = text(&report["runId"]);
    let found = app.run(run);
    assert_eq!(
        json!([found["status"], found["attempt"], found["replayable"]]),
        json!(["failed", 1, false])
    );
    assert_eq!(
        [
            app.replay(run, json!({})).status,
            app.retry(run, json!({})).status
        ],
        [409, 409]
    );
    assert_eq!(app.receiver.orders("/ship"), [1, 1]);
}
