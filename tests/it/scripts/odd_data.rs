//! Data that JavaScript, JSON or a database would like to change.

use serde_json::json;

use super::{SOON, Scripted, serve};
use crate::harness::{Database, Delivery, Reply, id, on_both_databases, text};

on_both_databases!(
    a_large_id_keeps_its_digits_through_a_script_and_its_journal,
    a_nul_or_a_lone_surrogate_passes_through_payload_reply_step_and_output,
    a_nul_or_a_lone_surrogate_in_an_error_fails_only_its_own_run,
);

fn a_large_id_keeps_its_digits_through_a_script_and_its_journal(database: Database) {
    let body = r#"const { data } = await post(`/orders/${event.data.id}`, event.data);
        const kept = await ctx.step.run("keep", () => data);
        await post("/next", kept);
        console.log(kept.id);
        return kept;"#;
    let app = serve(database, SOON, body);
    let (path, order) = ("/orders/820982911946154508", r#"{"id":820982911946154508}"#);
    app.receiver.answer(path, Reply::ok().body(order));
    app.receiver.answer_in_turn("/next", [Reply::status(503)]);
    let run = app.wait_for(
        &app.start(&Delivery::new("orders/create", order)),
        "succeeded",
    );
    assert_eq!(app.paths(), [path, "/next", "/next"]);
    assert!(app.receiver.requests("/").iter().all(|it| it.body == order));
    assert_eq!(run["output"].to_string(), order);
    assert!(text(&run["logs"][0]["message"]).starts_with("820982911946154508"));
}

const ODD: &str = r#"{"nul":"a\u0000b","lone":"c\ud800d"}"#;

fn a_nul_or_a_lone_surrogate_passes_through_payload_reply_step_and_output(database: Database) {
    let body = r#"const { data } = await post("/echo", event.data);
        await get("/raw");
        const kept = await ctx.step.run(data.nul + data.lone, () => data);
        console.log(kept.nul, kept.lone);
        await post("/next", kept);
        return kept;"#;
    let app = serve(database, SOON, body);
    app.receiver.answer("/echo", Reply::ok().body(ODD));
    app.receiver
        .answer("/raw", Reply::ok().body(b"\0\xed\xa0\x80\xff"));
    app.receiver.answer_in_turn("/next", [Reply::status(503)]);
    let run = app.start(&Delivery::new("orders/create", ODD));
    // A strict parser, such as this test's, refuses a lone surrogate.
    let readable = json!({ "nul": "a\0b", "lone": "c\u{fffd}d" });
    assert_eq!(app.wait_for(&run, "succeeded")["output"], readable);
    assert_eq!(app.paths(), ["/echo", "/raw", "/next", "/next"]);
    assert_eq!(app.bodies("/echo"), [readable]);
}

fn a_nul_or_a_lone_surrogate_in_an_error_fails_only_its_own_run(database: Database) {
    let body = r#"if (event.data.nul) await ctx.step.run("odd", () => { throw new Error(event.data.nul + event.data.lone); });"#;
    let app = serve(database, "", body);
    let run = app.wait_for(&app.start(&Delivery::new("orders/create", ODD)), "failed");
    let message = text(&run["error"]["message"]);
    assert!(
        message.starts_with('a') && message.ends_with('d'),
        "{message:?}"
    );
    app.play(json!({}), "succeeded");
    let groups = app.get("/api/hooks/main/error-groups").ok();
    assert!(groups.to_string().contains(id(&run)), "{groups}");
}
