//! `fetch`, and the replies that `ctx.http` gives.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::{SOON, Scripted, assert_error, each, serve};
use crate::harness::{Database, Reply, on_both_databases};

on_both_databases!(
    fetch_is_journaled_and_a_status_that_it_passes_over_is_flagged,
    a_response_that_is_given_as_the_cause_keeps_the_retry,
    a_write_that_is_not_awaited_is_still_sent,
    a_gzip_reply_is_recorded_as_the_success_that_it_is,
    a_write_whose_reply_cannot_be_read_is_still_completed,
    an_unrecorded_request_is_made_afresh_even_before_a_completed_write,
);

fn fetch_is_journaled_and_a_status_that_it_passes_over_is_flagged(database: Database) {
    let body = r#"const made = await fetch("${RECEIVER}/make", { method: "POST", body: new URLSearchParams({ a: "b c" }) });
        const missing = await fetch("${RECEIVER}/missing");
        await fetch("${RECEIVER}/flaky");
        return [await made.json(), made.headers.get("x-id"), missing.ok, missing.status];"#;
    let app = serve(database, SOON, body);
    app.receiver.answer(
        "/make",
        Reply::json(json!({ "made": true })).header("x-id", "7"),
    );
    app.receiver.answer("/missing", Reply::status(404));
    app.receiver.answer_in_turn("/flaky", [Reply::hang_up()]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(run["output"], json!([{ "made": true }, "7", false, 404]));
    assert_eq!(
        (app.count("hasFailedActions=true"), app.keys("/make").len()),
        (1, 1)
    );
    assert_eq!(app.receiver.requests("/make")[0].body, "a=b+c");
}

fn a_response_that_is_given_as_the_cause_keeps_the_retry(database: Database) {
    let body = r#"const response = await fetch("${RECEIVER}/in", { method: "POST" });
        if (!response.ok) throw new Error("mine", event.data ? { cause: response } : {});"#;
    let app = serve(database, super::IN_AN_HOUR, body);
    for (status, is_cause, ending, code) in [
        (429, true, "scheduled_retry", "rate_limited"),
        (503, true, "scheduled_retry", "http_error"),
        (422, true, "failed", "http_error"),
        (503, false, "failed", "script_error"),
    ] {
        let reply = Reply::status(status).header("retry-after", "3600");
        app.receiver.answer("/in", reply);
        super::assert_error(&app.play(json!(is_cause), ending), code, "mine");
    }
}

fn a_write_that_is_not_awaited_is_still_sent(database: Database) {
    let app = serve(database, "", r#"post("/forgotten");"#);
    assert_eq!(
        each(&app.play(json!({}), "succeeded")["actions"], "status"),
        json!(["completed"])
    );
    assert_eq!(app.paths(), ["/forgotten"]);
}

fn gzip(plain: &[u8]) -> Reply {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    Reply::ok()
        .header("content-encoding", "gzip")
        .body(encoder.finish().unwrap())
}

fn a_gzip_reply_is_recorded_as_the_success_that_it_is(database: Database) {
    let app = serve(
        database,
        SOON,
        r#"const { data } = await post("/zip"); await post("/next"); return data;"#,
    );
    app.receiver.answer("/zip", gzip(br#"{"label":"L1"}"#));
    app.receiver.answer_in_turn("/next", [Reply::status(503)]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(run["output"], json!({ "label": "L1" }));
    assert_eq!(run["actions"][0]["reply"]["body"], r#"{"label":"L1"}"#);
    assert_eq!(app.paths(), ["/zip", "/next", "/next"]);
}

fn a_write_whose_reply_cannot_be_read_is_still_completed(database: Database) {
    let app = serve(database, SOON, "await post(event.data);");
    app.receiver.answer("/broken", gzip(b"").body("not gzip"));
    app.receiver.answer("/huge", gzip(&vec![b' '; 9 << 20]));
    for path in ["/broken", "/huge"] {
        let run = app.retried(&app.play(json!(path), "failed"), json!({}), "failed");
        assert_error(&run, "script_error", "succeeded, but");
        assert_eq!(each(&run["actions"], "status"), json!(["completed"]));
    }
    assert_eq!(app.paths(), ["/broken", "/huge"]);
}

fn an_unrecorded_request_is_made_afresh_even_before_a_completed_write(database: Database) {
    let body = r#"const { data } = await post("/token", {}, { record: false });
        for (const path of ["/first", "/second"]) await post(path, {}, { headers: { authorization: data } });"#;
    let app = serve(database, SOON, body);
    let token = |text| Reply::ok().body(text);
    app.receiver.answer_in_turn(
        "/token",
        [token("t0ken-1"), Reply::hang_up(), token("t0ken-2")],
    );
    app.receiver.answer_in_turn("/second", [Reply::status(503)]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(
        app.paths(),
        ["/token", "/first", "/second", "/token", "/token", "/second"]
    );
    assert_eq!(
        app.receiver.requests("/second")[1].header("authorization"),
        "t0ken-2"
    );
    assert!(!run.to_string().contains("t0ken"), "{run:#}");
}
