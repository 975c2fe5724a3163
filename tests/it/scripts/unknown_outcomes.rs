//! Writes that may or may not have taken effect.

use serde_json::json;

use super::{SOON, Scripted, assert_error, serve};
use crate::harness::{Database, Reply, on_both_databases};

on_both_databases!(
    a_put_a_delete_and_a_write_with_its_own_key_are_sent_again,
    safe_to_rerun_sends_a_write_again_after_kill_9_and_spends_no_attempt,
    a_write_that_may_have_landed_keeps_its_content_when_its_resend_fails,
    what_an_attempt_sent_before_kill_9_counts_once_as_usage,
    a_script_can_catch_an_unknown_outcome,
    an_unknown_write_beside_a_failure_that_would_be_retried_stops_the_run,
    each_manual_retry_sends_an_unknown_write_once,
);

fn a_put_a_delete_and_a_write_with_its_own_key_are_sent_again(database: Database) {
    let body = r#"await ctx.http.put("${RECEIVER}/put", {});
        await ctx.http.delete("${RECEIVER}/delete");
        await post("/keyed", {}, { headers: { "Idempotency-Key": "mine" } });"#;
    let app = serve(database, SOON, body);
    for path in ["/put", "/delete", "/keyed"] {
        app.receiver.answer_in_turn(path, [Reply::hang_up()]);
    }
    app.play(json!({}), "succeeded");
    assert_eq!(
        app.paths(),
        ["/put", "/put", "/delete", "/delete", "/keyed", "/keyed"]
    );
    assert_eq!(app.keys("/keyed"), ["mine", "mine"]);
}

fn safe_to_rerun_sends_a_write_again_after_kill_9_and_spends_no_attempt(database: Database) {
    let body = r#"await post("/first", { at: Date.now() }); await post("/second", { id: crypto.randomUUID() });"#;
    let mut app = serve(database, "safe_to_rerun = true\nretry = []", body);
    app.receiver.answer_in_turn("/second", [Reply::ok().held()]);
    let run = app.begin(json!({}));
    app.receiver.wait_for("/second", 1);
    app.kill();
    app.restart();
    assert_eq!(app.wait_for(&run, "succeeded")["attempt"], 1);
    assert_eq!(app.paths(), ["/first", "/second", "/second"]);
    let (bodies, keys) = (app.bodies("/second"), app.keys("/second"));
    assert_eq!((&bodies[0], &keys[0]), (&bodies[1], &keys[1]));
}

fn what_an_attempt_sent_before_kill_9_counts_once_as_usage(database: Database) {
    let body = r#"await get("/look"); await post("/first"); await post("/second");"#;
    for plan in ["", "[plan]\naction_limit = 100"] {
        let mut app = serve(database, &format!("safe_to_rerun = true\n{plan}"), body);
        app.receiver.answer_in_turn("/second", [Reply::ok().held()]);
        let run = app.begin(json!({}));
        app.receiver.wait_for("/second", 1);
        app.kill();
        app.restart();
        let run = app.wait_for(&run, "succeeded");
        assert_eq!(app.paths().len(), 4);
        let usage = app.get("/api/usage").ok();
        assert_eq!(
            json!([run["usage"], usage["actions"]]),
            json!([4, 4]),
            "{plan}"
        );
    }
}

fn a_write_that_may_have_landed_keeps_its_content_when_its_resend_fails(database: Database) {
    let body = r#"const headers = { "idempotency-key": crypto.randomUUID() };
        await post("/charge", { at: Date.now() }, { headers });"#;
    let app = serve(database, SOON, body);
    app.receiver
        .answer_in_turn("/charge", [Reply::hang_up(), Reply::status(503)]);
    app.play(json!({}), "succeeded");
    let (bodies, keys) = (app.bodies("/charge"), app.keys("/charge"));
    assert_eq!(bodies, vec![bodies[0].clone(); 3]);
    assert_eq!(keys, vec![keys[0].clone(); 3]);
}

fn a_script_can_catch_an_unknown_outcome(database: Database) {
    let body = r#"const code = await post("/ping").catch((error) => error.code);
        await post("/next");
        return code;"#;
    let app = serve(database, SOON, body);
    app.receiver.answer("/ping", Reply::hang_up());
    app.receiver.answer_in_turn("/next", [Reply::status(503)]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(
        json!([run["output"], run["hasFailedActions"]]),
        json!(["connection_lost", true])
    );
    assert_eq!(app.paths(), ["/ping", "/next", "/next"]);
}

fn an_unknown_write_beside_a_failure_that_would_be_retried_stops_the_run(database: Database) {
    let app = serve(
        database,
        SOON,
        r#"await Promise.all([post("/busy"), post("/lost"), post("/fine")]);"#,
    );
    let late = |reply: Reply| [reply.after(std::time::Duration::from_millis(200))];
    app.receiver.answer_in_turn("/busy", [Reply::status(503)]);
    app.receiver.answer_in_turn("/lost", late(Reply::hang_up()));
    app.receiver.answer_in_turn("/fine", late(Reply::ok()));
    let run = app.play(json!({}), "failed");
    assert_error(&run, "outcome_unknown", "/lost");
    app.retried(&run, json!({}), "succeeded");
    assert_eq!(
        ["/busy", "/lost", "/fine"].map(|path| app.keys(path).len()),
        [2, 2, 1]
    );
}

fn each_manual_retry_sends_an_unknown_write_once(database: Database) {
    let app = serve(database, SOON, r#"await post("/in");"#);
    app.receiver
        .answer_in_turn("/in", [Reply::status(504), Reply::status(504)]);
    let run = app.retried(&app.play(json!({}), "failed"), json!({}), "failed");
    assert_error(&run, "outcome_unknown", "504");
    assert_eq!(app.paths().len(), 2);
    app.retried(&run, json!({}), "succeeded");
    let keys = app.keys("/in");
    assert_eq!(keys, vec![keys[0].clone(); 3]);
}
