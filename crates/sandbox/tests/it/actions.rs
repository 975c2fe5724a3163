use rehook_model::script::{Answer, Email, HttpRequest, Op, ScriptEvent, ScriptRun, Start};
use serde_json::json;

use crate::server::{drive, run, run_from, sandbox, script, start};

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    let found = request.headers.iter().find(|(it, _)| it == name);
    found.map(|(_, value)| value.as_str())
}

#[tokio::test]
async fn a_script_sees_its_event_settings_and_run() {
    let start = Start {
        event: ScriptEvent {
            id: "evt_1".into(),
            event_type: "orders/create".into(),
            account: Some("acme".into()),
            headers: vec![("x-a".into(), "1".into())],
            body: "a=1".into(),
            data: Some(r#"{"a":"1"}"#.into()),
            ..ScriptEvent::default()
        },
        run: ScriptRun {
            id: "run_1".into(),
            attempt: 2,
            origin: "api".into(),
            is_test: true,
        },
        env: [("KEY".into(), "value".into())].into(),
        ..start()
    };
    let body =
        "const { env, run } = ctx; return [event, event.text(), [...event.bytes()], env, run];";
    let event = json!({
        "id": "evt_1", "type": "orders/create", "account": "acme",
        "data": {"a": "1"}, "headers": {"x-a": "1"},
    });
    let run = json!({"id": "run_1", "attempt": 2, "origin": "api", "isTest": true});
    let expected = json!([event, "a=1", [97, 61, 49], {"KEY": "value"}, run]);
    assert_eq!(run_from(body, start).await.output(), expected);
}

#[tokio::test]
async fn each_kind_of_body_is_sent_with_its_content_type() {
    let finished = run(r#"
        const url = "https://a.test/";
        const json = await ctx.http.post(url, { a: [1] });
        const text = await ctx.http.put(new URL(url), "a\0b");
        await ctx.http.patch(url, new URLSearchParams({ q: "a b" }));
        await ctx.http.post(url, new Uint8Array([0, 255, 7]).subarray(1));
        await ctx.http.post(url, [], { headers: new Headers({ "Content-Type": "x/y" }) });
        await ctx.http.delete(url);
        return [json, text.data];"#)
    .await;

    let http = finished.http();
    let sent: Vec<_> = (http.iter())
        .map(|it| (it.method.as_str(), &it.body[..], header(it, "content-type")))
        .collect();
    let expected: [(_, &[u8], _); 6] = [
        ("POST", br#"{"a":[1]}"#, Some("application/json")),
        ("PUT", b"a\0b", Some("text/plain;charset=UTF-8")),
        (
            "PATCH",
            b"q=a+b",
            Some("application/x-www-form-urlencoded;charset=UTF-8"),
        ),
        ("POST", &[255, 7], None),
        ("POST", b"[]", Some("x/y")),
        ("DELETE", b"", None),
    ];
    assert_eq!(sent, expected);
    let reply = json!({"status": 200, "headers": {"x-tag": "a, b"}, "data": {"a": [1]}});
    assert_eq!(finished.output(), json!([reply, "a\0b"]));
}

#[tokio::test]
async fn http_options_reach_the_server() {
    let finished = run(r#"
        await ctx.http.get("https://a.test/", { headers: { "X-N": 1 }, timeout: "5s", record: false });
        await ctx.http.get("https://a.test/", { timeout: 250 });"#)
    .await;
    let expected = HttpRequest {
        method: "GET".into(),
        url: "https://a.test/".into(),
        headers: vec![("x-n".into(), "1".into())],
        timeout_ms: Some(5000),
        unrecorded: true,
        follow_redirects: true,
        ..HttpRequest::default()
    };
    assert_eq!(finished.http()[0], &expected);
    assert_eq!(finished.http()[1].timeout_ms, Some(250));
    assert!(!finished.http()[1].unrecorded);
}

#[tokio::test]
async fn a_status_outside_2xx_throws_with_the_reply_and_without_credentials() {
    let finished = run(r#"
        const error = await ctx.http.post("https://u:p@a.test/503?key=k", { why: 1 }).catch((e) => e);
        return [error instanceof Error, error.message, error.status, error.data, error.headers];"#)
    .await;
    let message = "POST https://a.test/503 answered 503";
    assert_eq!(
        finished.output(),
        json!([true, message, 503, {"why": 1}, {"x-tag": "a, b"}])
    );
}

#[tokio::test]
async fn fetch_gives_a_response_whatever_the_status() {
    let finished = run(r#"
        const init = { method: "post", body: '{"n":9007199254740993}', redirect: "manual" };
        const response = await fetch(new Request("https://a.test/404", init));
        const copy = response.clone();
        const { n } = await response.json();
        const again = await response.text().catch((e) => e.message);
        const { ok, status, statusText, url, headers } = copy;
        return [ok, status, statusText, url, headers.get("X-Tag"), typeof n, again,
            (await copy.arrayBuffer()).byteLength, await Response.json([1]).text()];"#)
    .await;
    let expected = json!([
        false,
        404,
        "Not Found",
        "https://a.test/404",
        "a, b",
        "bigint",
        "The body has already been read",
        22,
        "[1]",
    ]);
    assert_eq!(finished.output(), expected);
    assert_eq!(finished.http()[0].method, "POST");
    assert!(!finished.http()[0].follow_redirects);
}

#[tokio::test]
async fn an_abort_ends_the_wait_for_a_fetch() {
    let finished = run(r#"
        const name = (signal) => fetch("https://a.test/", { signal }).catch((e) => e.name);
        const controller = new AbortController();
        const timedOut = name(AbortSignal.timeout(10));
        const aborted = name(AbortSignal.any([controller.signal]));
        controller.abort();
        return Promise.all([timedOut, aborted, name(controller.signal)]);"#)
    .await;
    assert_eq!(
        finished.output(),
        json!(["TimeoutError", "AbortError", "AbortError"])
    );
    assert_eq!(finished.http().len(), 2);
}

#[tokio::test]
async fn shopify_email_and_calls_become_requests() {
    let finished = run(r#"
        await ctx.shopify.graphql("{ shop }");
        await ctx.shopify.rest("put", "orders/1.json", { id: 1 });
        await ctx.email.send({ to: "a@a.test", cc: ["b@a.test"], subject: "Hi", html: "<p>" });
        return ctx.call("child", { n: 1 });"#)
    .await;
    let ops: Vec<_> = finished.requests.iter().map(|it| it.op.clone()).collect();
    let expected = [
        Op::ShopifyGraphql {
            query: "{ shop }".into(),
            variables: "{}".into(),
        },
        Op::ShopifyRest {
            method: "PUT".into(),
            path: "orders/1.json".into(),
            body: r#"{"id":1}"#.into(),
        },
        Op::Email(Email {
            to: vec!["a@a.test".into()],
            cc: vec!["b@a.test".into()],
            subject: "Hi".into(),
            text: None,
            html: Some("<p>".into()),
        }),
        Op::Call {
            hook: "child".into(),
            data: r#"{"n":1}"#.into(),
        },
    ];
    assert_eq!(ops, expected);
    assert_eq!(finished.output(), json!({"n": 1}));
}

#[tokio::test]
async fn an_error_from_the_server_is_thrown_with_its_code_and_details() {
    let body = "return ctx.shopify.graphql('{ a }').catch((e) => [e.message, e.code, e.details]);";
    let finished = drive(&sandbox(), &script(body).await, start(), |_| {
        Answer::Error {
            code: "throttled".into(),
            message: "Slow down".into(),
            details: Some("[1]".into()),
        }
    })
    .await;
    assert_eq!(finished.output(), json!(["Slow down", "throttled", [1]]));
}

#[tokio::test]
async fn an_idempotency_key_depends_on_the_chain_and_the_name_alone() {
    let keys = async |key_seed| {
        let body = "return ['a', 'b', 'a'].map(ctx.idempotencyKey);";
        run_from(
            body,
            Start {
                key_seed,
                ..start()
            },
        )
        .await
        .output()
    };
    let first = keys(1).await;
    assert_eq!(first[0], first[2]);
    assert_ne!(first[0], first[1]);
    assert_eq!(keys(1).await, first);
    assert_ne!(keys(2).await[0], first[0]);
}
