//! NULs, lone surrogates, invalid UTF-8 and gzip, wherever they can turn up.

use serde_json::json;

use crate::access::operations;
use crate::harness::{App, Database, Delivery, Reply, at_once, id, on_both_databases, text};

const ECHO: &str = r#"export default async function (event, ctx) {
  console.log(event.data.id);
  if (event.data.fails) throw new Error(`no ${event.data.id}`);
  return event.data.id;
}"#;

fn an_odd_payload_or_error_fails_at_most_its_own_run(database: Database) {
    let config = App::forward("app", "") + &App::script("echo", "");
    let app = App::serve(database, &config, &[("hooks/echo.ts", ECHO)]);
    let bodies: [&[u8]; 8] = [
        br#"{"id":"a\u0000b"}"#,
        br#"{"id":"a\u0000b","fails":true}"#,
        br#"{"id":"\ud800"}"#,
        br#"{"id":"\ud800","fails":true}"#,
        b"{\"id\":\"a\0b\"}",
        b"{\"id\":\"\xff\"}",
        br#"{"id":1}"#,
        br#"{"id":2}"#,
    ];
    let events = at_once(8, |it| {
        app.deliver(&Delivery::new("orders/create", bodies[it]))
    });
    app.settle();
    assert_eq!(app.count("hook=app&status=succeeded"), 8);
    let echoed = |it: usize| {
        app.runs(&format!("hook=echo&eventId={}", events[it]))
            .remove(0)
    };
    for (index, status) in [
        (0, "succeeded"),
        (1, "failed"),
        (3, "failed"),
        (6, "succeeded"),
        (7, "succeeded"),
    ] {
        assert_eq!(
            app.run(id(&echoed(index)))["status"],
            status,
            "body {index}"
        );
    }
    assert_eq!(app.run(id(&echoed(0)))["output"], "a\0b");
    for (event, body) in events.iter().zip(bodies) {
        assert_eq!(app.get(&format!("/api/events/{event}/body")).body, body);
    }
    for run in app.runs("") {
        assert_eq!(app.get(&format!("/api/runs/{}", id(&run))).status, 200);
    }
    let failed = app.count("status=failed");
    let groups = app.list("/api/hooks/echo/error-groups", "");
    assert_eq!(
        groups
            .iter()
            .map(|it| it["count"].as_u64().unwrap())
            .sum::<u64>(),
        failed
    );
    let batch = app.run_batch("echo", json!({ "filter": { "status": "failed" } }));
    assert_eq!(batch["tally"]["failed"], failed);
}

fn odd_headers_are_kept_and_forwarded(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let long: String = (0..500)
        .map(|_| format!("{:016x}", rand::random::<u64>()))
        .collect();
    for value in ["café \\u0000 %00 '\"", &long] {
        app.receiver.forget();
        let names = [
            "x-shopify-topic",
            "x-shopify-webhook-id",
            "x-shopify-shop-domain",
            "x-shopify-triggered-at",
        ];
        let delivery = names
            .iter()
            .fold(Delivery::order(1), |it, name| it.header(name, value));
        app.wait_for(&app.start(&delivery), "succeeded");
        assert_eq!(app.offer(&delivery).ok()["duplicate"], true);
        assert_eq!(
            app.receiver.requests("/app")[0].header("x-shopify-topic"),
            value
        );
    }
}

fn a_header_that_is_not_utf8_keeps_its_bytes(database: Database) {
    let config = App::forward("app", "") + &App::script("echo", "");
    let echo = r#"export default (event) => event.headers["x-note"];"#;
    let app = App::serve(database, &config, &[("hooks/echo.ts", echo)]);
    let deliver = |delivery_id: &[u8]| {
        let order = Delivery::order(1).without("x-shopify-webhook-id");
        let request = app.request("POST", "/in/shop").body(order.body);
        let request =
            (order.headers.iter()).fold(request, |it, (name, value)| it.header(name, value));
        let request = request.header("x-note", &b"caf\xe9"[..]);
        app.send(request.header("x-shopify-webhook-id", delivery_id))
            .ok()
    };
    let event = deliver(b"\xfe");
    assert_eq!(deliver(b"\xff")["duplicate"], false);
    assert_eq!(deliver(b"\xfe")["id"], event["id"]);
    app.settle();
    let (event, url) = (id(&event), &app.receiver.url);
    app.rehook(&format!("send {event} --to {url}/laptop"))
        .succeeds();
    for path in ["/app", "/laptop"] {
        let sent = &app.receiver.requests(path)[0];
        assert_eq!(sent.headers["x-note"].as_bytes(), b"caf\xe9", "{path}");
    }
    let shown = app.get(&format!("/api/events/{event}")).ok();
    assert_eq!(shown["headers"]["x-note"], "café");
    assert_eq!(app.run(id(&app.runs("hook=echo")[0]))["output"], "café");
}

fn an_odd_or_gzipped_reply_to_a_forward_counts_by_its_status(database: Database) {
    /// `thanks`
    const GZIPPED: &[u8] =
        b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x2b\xc9\x48\xcc\xcb\x2e\x06\0\x5e\x36\xe5\x06\x06\0\0\0";
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    let gzip = |body| Reply::ok().header("content-encoding", "gzip").body(body);
    for (reply, status, recorded) in [
        (gzip(GZIPPED), "succeeded", "thanks"),
        (gzip(b"not gzip"), "succeeded", ""),
        (Reply::ok().body(b"a\0b\xed\xa0\x80"), "succeeded", "a\0b"),
        (Reply::status(500).body(b"a\0b\xff"), "failed", "a\0b"),
        (Reply::ok().body("x".repeat(1 << 20)), "succeeded", "xxx"),
    ] {
        app.receiver.answer("/app", reply);
        let run = app.wait_for(&app.start(&Delivery::order(1)), status);
        assert!(
            text(&run["actions"][0]["reply"]["body"]).starts_with(recorded),
            "{run:#}"
        );
    }
}

fn odd_text_in_a_request_finds_nothing_and_is_no_server_error(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
    for odd in ["%00", "%FF"] {
        for (method, path) in operations(&app)
            .into_iter()
            .filter(|it| it.1.contains("/x"))
        {
            let answer =
                app.send(app.authorized(&method, &path.replace("/x", &format!("/a{odd}"))));
            assert!(
                [400, 404].contains(&answer.status),
                "{method} {path}: {answer:?}"
            );
            assert_eq!(
                answer.headers["content-type"], "application/problem+json",
                "{path}"
            );
        }
        for name in ["type", "account", "resourceId", "eventId", "errorGroup"] {
            assert_eq!(app.count(&format!("{name}=a{odd}")), 0);
        }
        assert!(app.list("/api/events", &format!("type=a{odd}")).is_empty());
    }
    let batch = app.run_batch("app", json!({ "filter": { "resourceId": "1\0" } }));
    assert_eq!(batch["total"], 0);
    let run = app.post(
        "/api/hooks/app/runs",
        json!({ "account": "a\0b", "data": { "id": "\0" } }),
    );
    run.invalid("account");
}

on_both_databases!(
    an_odd_payload_or_error_fails_at_most_its_own_run,
    odd_headers_are_kept_and_forwarded,
    a_header_that_is_not_utf8_keeps_its_bytes,
    an_odd_or_gzipped_reply_to_a_forward_counts_by_its_status,
    odd_text_in_a_request_finds_nothing_and_is_no_server_error,
);
