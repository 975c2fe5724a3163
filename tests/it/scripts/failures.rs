//! What each kind of failure makes of a run.

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{IN_AN_HOUR, MAIN, SOON, Scripted, assert_error, each, script, serve};
use crate::harness::{App, Database, HOUR, Reply, id, on_both_databases, time};

on_both_databases!(
    each_failure_of_an_action_is_retried_or_not_as_the_table_says,
    a_rate_limit_is_retried_at_the_time_asked_and_spends_no_delay,
    a_rate_limit_is_given_up_after_a_day,
    the_curve_ends,
    any_other_error_fails_at_once_at_its_typescript_line,
    a_wrapped_failure_is_retried_only_if_it_is_the_cause,
    a_caught_failure_is_given_again_only_if_a_later_write_rests_on_it,
    reads_are_answered_from_the_journal_only_as_far_as_the_last_write,
);

fn each_failure_of_an_action_is_retried_or_not_as_the_table_says(database: Database) {
    let body = r#"const { method, url } = event.data, options = { timeout: event.data.timeout };
        await (method === "GET" ? ctx.http.get(url, options) : ctx.http.post(url, {}, options));"#;
    let app = serve(database, IN_AN_HOUR, body);
    for status in [400, 404, 408, 429, 500, 503, 504] {
        app.receiver.answer(
            &format!("/{status}"),
            Reply::status(status).header("retry-after", "3600"),
        );
    }
    app.receiver.answer("/reset", Reply::hang_up());
    app.receiver.answer("/slow", Reply::ok().held());
    // A socket that is bound and does not listen refuses connections.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();

    let (later, never) = ("scheduled_retry", "failed");
    let table = [
        ("GET", "404", never, "http_error"),
        ("GET", "408", later, "http_error"),
        ("GET", "429", later, "rate_limited"),
        ("GET", "500", later, "http_error"),
        ("GET", "504", later, "http_error"),
        ("GET", "reset", later, "connection_lost"),
        ("GET", "slow", later, "timeout"),
        ("GET", "closed", later, "connect_failed"),
        ("POST", "400", never, "http_error"),
        ("POST", "429", later, "rate_limited"),
        ("POST", "500", later, "http_error"),
        ("POST", "503", later, "http_error"),
        ("POST", "closed", later, "connect_failed"),
        ("POST", "504", never, "outcome_unknown"),
        ("POST", "reset", never, "outcome_unknown"),
        ("POST", "slow", never, "outcome_unknown"),
    ];
    let runs = table.map(|(method, path, ..)| {
        let url = match path {
            "closed" => format!("http://{}/", closed.local_addr().unwrap()),
            _ => format!("{}/{path}", app.receiver.url),
        };
        app.begin(
            json!({ "method": method, "url": url, "timeout": (path == "slow").then_some("1s") }),
        )
    });
    for (run, (method, path, status, code)) in runs.iter().zip(table) {
        let run = app.wait_for_attempt(run, 1);
        let found = json!([
            run["status"],
            run["error"]["code"],
            run["error"]["location"]["line"]
        ]);
        assert_eq!(found, json!([status, code, 3]), "{method} {path}");
    }
}

fn clocked(database: Database, settings: &str) -> App {
    App::with_clock(
        database,
        &App::script("main", settings),
        &[(MAIN, &script(r#"await post("/in");"#))],
    )
}

fn a_rate_limit_is_retried_at_the_time_asked_and_spends_no_delay(database: Database) {
    let app = clocked(database, r#"retry = ["1h"]"#);
    let limited = Reply::status(429).header("retry-after", "600");
    app.receiver
        .answer_in_turn("/in", [limited.clone(), limited, Reply::status(503)]);
    let run = app.begin(json!({}));
    for (attempt, minutes) in [(1, 10.0), (2, 10.0), (3, 60.0)] {
        let run = app.wait_for_attempt(&run, attempt);
        let ended = &run["attempts"][attempt as usize - 1]["endedAt"];
        let wait = time(&run["nextAttemptAt"]).duration_since(time(ended));
        assert_eq!((wait.as_secs_f64() / 60.0).round(), minutes);
        app.advance(HOUR);
    }
    assert_eq!(app.wait_for(&run, "succeeded")["attempt"], 4);
}

fn a_rate_limit_is_given_up_after_a_day(database: Database) {
    let app = clocked(database, "");
    app.receiver
        .answer("/in", Reply::status(429).header("retry-after", "36000"));
    let run = app.begin(json!({}));
    for attempt in [1, 2] {
        assert_eq!(
            app.wait_for_attempt(&run, attempt)["status"],
            "scheduled_retry"
        );
        app.advance(10 * HOUR);
    }
    assert_error(&app.wait_for(&run, "failed"), "rate_limited", "429");
}

fn the_curve_ends(database: Database) {
    let app = serve(
        database,
        SOON,
        r#"await post("/first"); await post("/second");"#,
    );
    app.receiver.answer("/second", Reply::status(503));
    assert_eq!(app.play(json!({}), "failed")["attempt"], 4);
    assert_eq!(
        app.paths(),
        ["/first", "/second", "/second", "/second", "/second"]
    );
}

fn any_other_error_fails_at_once_at_its_typescript_line(database: Database) {
    let main =
        "import { sku } from './lib/sku.ts';\nexport default (event: any) => sku(event.data);";
    let library = "interface Order {\n  items: { sku: string }[];\n}\nexport const sku = (order: Order): string =>\n  order.items[0].sku;";
    let app = App::serve(
        database,
        &App::script("main", SOON),
        &[(MAIN, main), ("hooks/lib/sku.ts", library)],
    );
    let run = app.play(json!({ "items": [] }), "failed");
    assert_error(&run, "script_error", "sku");
    let place = &run["error"]["location"];
    assert_eq!(
        json!([run["attempt"], place["file"], place["line"]]),
        json!([1, "hooks/lib/sku.ts", 5])
    );
    app.rehook(&format!("inspect {}", id(&run)))
        .says("hooks/lib/sku.ts:5");

    app.write(MAIN, "\nimport _ from 'lodash';\nexport default () => _;");
    app.rehook("deploy")
        .exits(1)
        .says("lodash")
        .says("hooks/main.ts:2");
    assert_eq!(
        app.play(json!({ "items": [{ "sku": "a" }] }), "succeeded")["output"],
        "a"
    );
}

fn a_wrapped_failure_is_retried_only_if_it_is_the_cause(database: Database) {
    let body = r#"await post("/in").catch((cause) => { throw new Error("mine", event.data ? { cause } : {}); });"#;
    let app = serve(database, IN_AN_HOUR, body);
    app.receiver.answer("/in", Reply::status(503));
    assert_error(
        &app.play(json!(true), "scheduled_retry"),
        "http_error",
        "mine",
    );
    assert_error(&app.play(json!(false), "failed"), "script_error", "mine");
}

fn a_caught_failure_is_given_again_only_if_a_later_write_rests_on_it(database: Database) {
    let body = r#"const status = await post("/early").catch((error) => error.status);
        await post("/report", { status });
        await post("/late").catch(() => {});
        await post("/last");
        return status;"#;
    let app = serve(database, SOON, body);
    for path in ["/early", "/late", "/last"] {
        app.receiver.answer_in_turn(path, [Reply::status(503)]);
    }
    let run = app.play(json!({}), "succeeded");
    let skipping = app.replayed(&run, json!({ "skipCompleted": true }), "succeeded");
    assert_eq!(
        app.paths(),
        ["/early", "/report", "/late", "/last", "/late", "/last"]
    );
    for run in [run, skipping] {
        assert_eq!(
            json!([run["output"], run["hasFailedActions"]]),
            json!([503, true])
        );
    }
}

fn reads_are_answered_from_the_journal_only_as_far_as_the_last_write(database: Database) {
    let body = r#"const order = [];
        await Promise.all(["/slow", "/quick"].map((path) => get(path).then(() => order.push(path))));
        await post("/first", { order, random: Math.random(), at: new Date() });
        await post("/second", (await get("/stock")).data);
        return order;"#;
    let app = serve(database, SOON, body);
    app.receiver.answer(
        "/slow",
        Reply::ok().after(std::time::Duration::from_millis(200)),
    );
    app.receiver.answer_in_turn(
        "/stock",
        [1, 2].map(|left| Reply::json(json!({ "left": left }))),
    );
    app.receiver.answer_in_turn("/second", [Reply::status(503)]);
    let run = app.play(json!({}), "succeeded");
    assert_eq!(
        app.paths()[2..],
        ["/first", "/stock", "/second", "/stock", "/second"]
    );
    assert_eq!(run["output"], app.bodies("/first")[0]["order"]);
    assert_eq!(
        each(&Value::from(app.bodies("/second")), "left"),
        json!([1, 2])
    );
    assert_eq!(app.keys("/second")[0], app.keys("/second")[1]);
}
