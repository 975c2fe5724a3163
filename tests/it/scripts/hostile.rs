//! No script harms another run.

use serde_json::json;

use super::mailbox::Mailbox;
use super::{GRAPHQL, MAIN, STATIC_TOKEN, Scripted, assert_error, callable, script, serve, shop};
use crate::harness::{App, Database, Reply, on_both_databases, time, until};

on_both_databases!(
    hostile_scripts_fail_alone_while_other_runs_succeed_and_repeat_no_write,
    text_that_the_server_must_parse_fails_only_its_own_run,
    no_state_passes_between_runs,
    a_thousand_sleeping_runs_do_not_hold_up_another_hook,
    a_thousand_runs_waiting_on_replies_do_not_hold_up_another_hook,
);

const HOSTILE: &str = r#"await post("/hostile", event.data);
    await {
      loop: () => { for (;;); },
      join: () => Array.prototype.join.call({ length: 2 ** 40 }, ""),
      hog: () => { const all = []; for (;;) try { all.push(new Array(1e5).fill(1)); } catch {} },
      recursion: () => { const dive = () => dive() + 1; dive(); },
      promise: () => new Promise(() => {}),
    }[event.data]();"#;

fn beside(database: Database, main: (&str, &str), other: (&str, &str)) -> App {
    let config = App::script("main", main.0) + &callable("other", other.0);
    App::serve(
        database,
        &config,
        &[
            (MAIN, &script(main.1)),
            ("hooks/other.ts", &script(other.1)),
        ],
    )
}

fn hostile_scripts_fail_alone_while_other_runs_succeed_and_repeat_no_write(database: Database) {
    // More than there are workers, so that some are in the one that has to be killed.
    const BYSTANDERS: u64 = 16;
    let bystander = r#"const body = { id: event.data.id, token: crypto.randomUUID() };
        for (const path of ["/before", "/during", "/after"]) await post(path, body);"#;
    // Only the scripts that time must stop get a short timeout, which a busy machine would reach first for the others.
    let config = [
        App::script("main", "retry = []\ntimeout = \"5m\""),
        callable("timed", r#"timeout = "2s""#),
        callable("other", r#"memory = "16MB""#),
    ];
    let (bystander, hostile) = (script(bystander), script(HOSTILE));
    let files = [
        (MAIN, &*bystander),
        ("hooks/timed.ts", &hostile),
        ("hooks/other.ts", &hostile),
    ];
    let app = App::serve(database, &config.concat(), &files);
    app.receiver.answer("/during", Reply::ok().held());
    app.deliver_orders(1..=BYSTANDERS);
    app.receiver.wait_for("/during", BYSTANDERS as usize);

    for (kind, code, words) in [
        ("loop", "timeout", "2s"),
        ("join", "timeout", "2s"),
        ("hog", "out_of_memory", "memory"),
        ("recursion", "stack_overflow", "recursion"),
        ("promise", "never_settles", "promise"),
    ] {
        let hook = if code == "timeout" { "timed" } else { "other" };
        let run = app.wait_for(&app.ask(hook, json!(kind)), "failed");
        assert_error(&run, code, words);
        let attempt = &run["attempts"][0];
        let took = time(&attempt["endedAt"]).duration_since(time(&attempt["startedAt"]));
        println!("{kind} failed after {took:#}");
    }
    assert_eq!(app.receiver.requests("/hostile").len(), 5);

    app.receiver.release();
    app.settle();
    let runs = app.runs("hook=main&status=succeeded");
    assert!(
        runs.len() as u64 == BYSTANDERS && runs.iter().all(|run| run["attempt"] == 1),
        "{runs:?}"
    );
    let sorted = |path| {
        let mut bodies = app.bodies(path);
        bodies.sort_by_key(|body| body["id"].as_u64());
        bodies
    };
    assert_eq!(sorted("/before").len() as u64, BYSTANDERS);
    assert!(sorted("/before") == sorted("/during") && sorted("/before") == sorted("/after"));
}

fn no_state_passes_between_runs(database: Database) {
    let code = r#"let count = 0;
        export default (event, ctx) => {
          const found = [++count, typeof left, typeof {}.left, typeof ctx.http.left, typeof URL.left];
          globalThis.left = Object.prototype.left = ctx.http.left = URL.left = 1;
          return found.join();
        };"#;
    let app = serve(database, "", "");
    app.deploy(&[(MAIN, code)]);
    for _ in 0..10 {
        assert_eq!(
            app.play(json!({}), "succeeded")["output"],
            "1,undefined,undefined,undefined,undefined"
        );
    }
}

fn a_thousand_sleeping_runs_do_not_hold_up_another_hook(database: Database) {
    let app = beside(
        database,
        ("", r#"await ctx.step.sleep("nap", "1h");"#),
        ("", ""),
    );
    app.deliver_orders(1..=1_000);
    until("all to sleep", || app.count("status=waiting") == 1_000);
    app.wait_for(&app.ask("other", json!({})), "succeeded");
    assert_eq!(app.count("status=waiting"), 1_000);
}

fn a_thousand_runs_waiting_on_replies_do_not_hold_up_another_hook(database: Database) {
    // The receiver holds a socket for each, which is more than some shells allow by default.
    rlimit::increase_nofile_limit(8_192).unwrap();
    let settings = "concurrency = 1000\ntimeout = \"5m\"";
    let app = beside(
        database,
        (settings, r#"await post("/slow");"#),
        ("", r#"await post("/quick");"#),
    );
    app.receiver.answer("/slow", Reply::ok().held());
    app.deliver_orders(1..=1_000);
    until("all to be sent", || {
        app.receiver.most_at_once("/slow") == 1_000
    });
    app.wait_for(&app.ask("other", json!({})), "succeeded");
    assert_eq!(app.count("status=running"), 1_000);
    app.receiver.release();
    app.settle();
    assert_eq!(
        (app.count("status=succeeded"), app.paths().len()),
        (1_001, 1_001)
    );
}

fn text_that_the_server_must_parse_fails_only_its_own_run(database: Database) {
    let body = r#"const deep = (open, close) => open.repeat(3e4) + close.repeat(3e4);
        const mail = (to, subject = "Hi") => ctx.email.send({ to, subject, text: "Hi" });
        const outcomes = await Promise.allSettled([
          ctx.shopify.graphql(deep("{a", "}")),
          ctx.shopify.graphql(`{ a(b: ${deep("[", "]")}) }`),
          ctx.shopify.graphql("mutation { a }"),
          mail(deep("(", ")") + "ann@a.test"),
          mail("a.".repeat(3e4) + "@a.test"),
          mail('"a\u0000\u007f" <ann@a.test>'),
          mail("ann@a.test", "é\u0000\u2028".repeat(1e3)),
        ]);
        return outcomes.map((it) => it.reason ? it.reason.code : "sent");"#;
    let mailbox = Mailbox::start();
    let app = serve(database, &(shop(STATIC_TOKEN) + &mailbox.config()), body);
    let nested = format!(
        r#"{{"errors":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    app.receiver.answer(GRAPHQL, Reply::ok().body(nested));
    let (shopify, email) = ("shopify_error", "invalid_request");
    let output = &app.play(json!({}), "succeeded")["output"];
    assert_eq!(
        *output,
        json!([shopify, shopify, shopify, email, email, email, "sent"])
    );
}
