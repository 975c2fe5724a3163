//! Each limit on a script ends in an error that names it.

use serde_json::json;

use super::{SOON, Scripted, assert_error, serve};
use crate::harness::{Database, Reply, on_both_databases, text};

on_both_databases!(
    each_limit_fails_the_run_at_once_and_names_itself,
    a_log_past_its_limit_is_cut_and_says_so,
    a_timer_past_the_timeout_fails_the_run,
    the_plans_action_limit_stops_a_script_before_it_sends,
);

fn each_limit_fails_the_run_at_once_and_names_itself(database: Database) {
    let body = r#"const text = (megabytes) => "x".repeat(megabytes * 2 ** 20);
        const times = (length, make) => Promise.all(Array.from({ length }, make));
        return {
          output: () => text(1),
          step: () => ctx.step.run("big", () => text(1)),
          body: () => post("/never", text(26)),
          head: () => post("/never", {}, { headers: { big: text(1 / 8) } }),
          reply: () => get("/huge"),
          actions: () => times(1001, () => post("/never")),
          timers: async () => { for (const _ of [1, 2]) await times(6000, () => clearTimeout(setTimeout(() => {}))); },
          journal: async () => { for (;;) await fetch("${RECEIVER}/large"); },
        }[event.data]();"#;
    let app = serve(database, &format!("{SOON}\nmemory = \"256MB\""), body);
    app.receiver
        .answer("/huge", Reply::ok().body(vec![b'x'; (8 << 20) + 1]));
    app.receiver
        .answer("/large", Reply::ok().body(vec![b'x'; 8 << 20]));
    for (limit, code, words) in [
        ("output", "script_error", "1 MB"),
        ("step", "script_error", "1 MB"),
        ("body", "script_error", "25 MB"),
        ("head", "script_error", "64 KB"),
        ("reply", "reply_too_large", "8388608 bytes"),
        ("actions", "too_many_actions", "1000 actions"),
        ("timers", "script_error", "10000"),
        ("journal", "journal_too_large", "64 MiB"),
    ] {
        let run = app.ask("main", json!(limit));
        // The list leaves out the journal, which is large here.
        app.settle();
        let run = app.runs("").into_iter().find(|it| it["id"] == run).unwrap();
        assert_error(&run, code, words);
        assert_eq!(json!([run["status"], run["attempt"]]), json!(["failed", 1]));
    }
    assert!(app.receiver.requests("/never").is_empty());
}

fn a_log_past_its_limit_is_cut_and_says_so(database: Database) {
    let app = serve(
        database,
        "",
        r#"for (let n = 0; n < 2000; n++) console.log("x".repeat(event.data));"#,
    );
    for (length, most_lines) in [(1, 1_001), (100_000, 17)] {
        let run = app.play(json!(length), "succeeded");
        let logs = run["logs"].as_array().unwrap();
        assert!(
            (most_lines - 1..=most_lines).contains(&logs.len()),
            "{}",
            logs.len()
        );
        let last = text(&logs[logs.len() - 1]["message"]);
        assert!(last.contains("log"), "{last}");
    }
}

fn a_timer_past_the_timeout_fails_the_run(database: Database) {
    let app = serve(
        database,
        r#"timeout = "500ms""#,
        "await new Promise((done) => setTimeout(done, 60_000));",
    );
    assert_error(&app.play(json!({}), "failed"), "timeout", "500ms");
}

fn the_plans_action_limit_stops_a_script_before_it_sends(database: Database) {
    let app = serve(
        database,
        "[plan]\naction_limit = 2",
        r#"await get("/a"); await post("/b"); await post("/c");"#,
    );
    assert_eq!(
        app.play(json!({}), "failed")["error"]["code"],
        "action_limit_reached"
    );
    app.play(json!({}), "unprocessed");
    assert_eq!(app.paths(), ["/a", "/b"]);
    assert_eq!(app.get("/api/usage").ok()["actions"], 2);
}
