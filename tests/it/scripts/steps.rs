//! Steps and sleeps.

use serde_json::json;

use super::{MAIN, SOON, Scripted, each, script, serve};
use crate::harness::{App, Database, HOUR, Reply, id, on_both_databases};

on_both_databases!(
    a_retry_keeps_a_completed_step_and_skip_completed_enters_it_again,
    a_sleep_survives_kill_9_and_repeats_nothing,
    a_sleep_holds_no_slot_even_beside_a_long_timer,
    waking_logs_nothing_twice,
    a_sleeping_run_can_be_cancelled,
    cancel_stops_a_running_script_before_its_next_write,
);

fn a_retry_keeps_a_completed_step_and_skip_completed_enters_it_again(database: Database) {
    let body = r#"const values = [];
        for (const n of [1, 2]) {
          values.push(await ctx.step.run("outer", async () => {
            console.log("entered", n);
            return ctx.step.run("inner", async () => (await post("/item", { n, id: crypto.randomUUID() }), n));
          }));
        }
        return values;"#;
    let app = serve(database, SOON, body);
    app.receiver
        .answer_in_turn("/item", [200, 503].map(Reply::status));
    let run = app.play(json!({}), "succeeded");
    assert_eq!(
        each(&run["logs"], "message"),
        json!(["entered 1", "entered 2", "entered 2"])
    );
    assert_eq!(
        each(&run["steps"], "name"),
        json!(["outer", "outer/inner", "outer#2", "outer#2/inner"])
    );

    let again = app.replayed(&run, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(
        each(&again["logs"], "message"),
        json!(["entered 1", "entered 2"])
    );
    assert_eq!(
        json!([run["output"], again["output"]]),
        json!([[1, 2], [1, 2]])
    );
    assert_eq!(each(&app.bodies("/item").into(), "n"), json!([1, 2, 2]));
}

fn a_sleep_survives_kill_9_and_repeats_nothing(database: Database) {
    let body = r#"const id = crypto.randomUUID();
        await post("/before", { id });
        await get("/read");
        await ctx.step.sleep("nap", event.data);
        await post("/after", { id });"#;
    let mut app = serve(database, "", body);
    let long = app.play(json!("1h"), "waiting");
    app.receiver.forget();
    let short = app.play(json!("3s"), "waiting");
    app.kill();
    app.restart();
    assert_eq!(app.wait_for(id(&short), "succeeded")["attempt"], 1);
    assert_eq!(app.paths(), ["/before", "/read", "/after"]);
    assert_eq!(app.bodies("/before"), app.bodies("/after"));
    let still = app.run(id(&long));
    assert_eq!(
        json!([still["status"], still["nextAttemptAt"]]),
        json!(["waiting", long["steps"][0]["until"]])
    );
}

fn clocked(database: Database, body: &str) -> App {
    App::with_clock(
        database,
        &App::script("main", "concurrency = 1"),
        &[(MAIN, &script(body))],
    )
}

fn a_sleep_holds_no_slot_even_beside_a_long_timer(database: Database) {
    let body = r#"await fetch("${RECEIVER}/read", { signal: AbortSignal.timeout(600_000) });
        await ctx.step.sleep("nap", "1h");"#;
    let app = clocked(database, body);
    let runs = [1, 2].map(|order| app.play(json!({ "id": order }), "waiting"));
    app.advance(HOUR);
    for run in runs {
        app.wait_for(id(&run), "succeeded");
    }
    assert_eq!(app.paths().len(), 2);
}

fn a_sleeping_run_can_be_cancelled(database: Database) {
    let app = clocked(
        database,
        r#"await ctx.step.sleep("nap", "1h"); await post("/woke", event.data);"#,
    );
    let [cancelled, kept] = [1, 2].map(|order| app.play(json!({ "id": order }), "waiting"));
    app.cancel(id(&cancelled)).ok();
    app.advance(HOUR);
    app.wait_for(id(&kept), "succeeded");
    app.wait_for(id(&cancelled), "cancelled");
    assert_eq!(app.receiver.orders("/woke"), [2]);
}

fn cancel_stops_a_running_script_before_its_next_write(database: Database) {
    let app = serve(
        database,
        "",
        r#"await post("/first"); await post("/second");"#,
    );
    app.receiver.answer("/first", Reply::ok().held());
    let run = app.begin(json!({}));
    app.receiver.wait_for("/first", 1);
    app.cancel(&run).ok();
    app.receiver.release();
    let run = app.wait_for(&run, "cancelled");
    assert_eq!(app.paths(), ["/first"]);
    app.replayed(&run, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(app.paths(), ["/first", "/second"]);
}

fn waking_logs_nothing_twice(database: Database) {
    let body = r#"console.log("top");
        for (const n of [1, 2]) {
          await get("/read");
          console.log("before", n);
          await ctx.step.sleep("nap", 50);
          console.log("after", n);
        }"#;
    let run = serve(database, "", body).play(json!({}), "succeeded");
    let expected = ["top", "before 1", "after 1", "before 2", "after 2"];
    assert_eq!(each(&run["logs"], "message"), json!(expected));
}
