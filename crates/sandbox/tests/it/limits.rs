use std::time::{Duration, Instant};

use rehook_model::script::{ScriptErrorKind, Start};

use crate::server::{Finished, drive, run, run_from, sandbox, script, start, usual_answer};

/// Runs `body` beside a run that is waiting for an answer, which must then still succeed.
async fn fails_alone(body: &str, start: Start, kind: ScriptErrorKind) -> Finished {
    let sandbox = sandbox();
    let waiting = script("await ctx.http.get('https://a.test/'); return 1;").await;
    let mut neighbour = sandbox.start(&waiting, crate::server::start());
    let request = neighbour.turn().await.unwrap().requests.remove(0);

    let culprit = script(body).await;
    let limit = Duration::from_millis(start.timeout_ms + 1000);
    let began = Instant::now();
    let finished = drive(&sandbox, &culprit, start, usual_answer).await;
    assert!(began.elapsed() < limit, "{body}");
    assert_eq!(finished.error().kind, kind, "{body}: {:?}", finished.end);

    neighbour.answer(request.id, usual_answer(&request));
    assert_eq!(
        neighbour.turn().await.unwrap().end,
        Some(Ok(Some("1".into())))
    );
    finished
}

#[tokio::test]
async fn endless_loops_time_out_alone() {
    let loops = [
        "for (;;) {}",
        "for (;;) try { for (;;) {} } catch {}",
        "for (;;) await null;",
        "await new Promise(() => { for (;;) {} });",
        "/^(a+)+$/.test('a'.repeat(50) + 'b');",
        "return { toJSON() { for (;;) {} } };",
        "throw { get message() { for (;;) {} } };",
    ];
    for body in loops {
        let start = Start {
            timeout_ms: 300,
            ..start()
        };
        let finished = fails_alone(body, start, ScriptErrorKind::Timeout).await;
        assert!(finished.error().message.contains("timeout of 300ms"));
    }
}

#[tokio::test]
async fn a_timeout_keeps_the_log_and_the_line_but_sends_no_last_action() {
    let body = "console.log('before'); ctx.http.post('https://a.test/');\nwhile (true) {}";
    let finished = run_from(
        body,
        Start {
            timeout_ms: 500,
            ..start()
        },
    )
    .await;
    assert_eq!(finished.error_line(), 2);
    assert_eq!(finished.messages(), ["before"]);
    assert!(finished.requests.is_empty());
}

#[tokio::test]
async fn memory_hogs_fail_alone_even_if_they_catch_the_error() {
    let hogs = [
        "const all = []; for (;;) try { all.push(new Array(1000).fill(0)) } catch {}",
        "const all = []; const more = async () => { all.push({}); await 0 }; for (;;) await more();",
        "try { new ArrayBuffer(1e9) } catch {} return 'fine';",
        "const body = 'x'.repeat(1e6); for (;;) ctx.http.post('https://a.test/', body);",
        "let wide: any = 'x'.repeat(1000); for (let i = 0; i < 40; i++) wide = [wide, wide]; JSON.stringify(wide);",
    ];
    for body in hogs {
        let start = Start {
            memory_bytes: 8 << 20,
            ..start()
        };
        let finished = fails_alone(body, start, ScriptErrorKind::Memory).await;
        assert!(finished.error().message.contains("8 MB of memory"));
    }
}

#[tokio::test]
async fn any_memory_limit_gives_a_result_or_a_memory_error() {
    let sandbox = sandbox();
    let script =
        script("await ctx.step.run('a', () => fetch('https://a.test/')); console.log({});").await;
    for memory_bytes in (0..600_000).step_by(10_000) {
        let start = Start {
            memory_bytes,
            ..start()
        };
        let end = drive(&sandbox, &script, start, usual_answer).await.end;
        let is_memory = end
            .as_ref()
            .is_err_and(|it| it.kind == ScriptErrorKind::Memory);
        assert!(end.is_ok() || is_memory, "{memory_bytes}: {end:?}");
    }
}

#[tokio::test]
async fn deep_recursion_fails_alone() {
    let nest = "let deep: any = []; for (let i = 0; i < 1e5; i++) deep = [deep];";
    let bodies = [
        "const f = () => f() + 1; f();".to_owned(),
        "const f = async () => { await f() }; await f();".to_owned(),
        "const o = { toJSON: () => JSON.stringify(o) }; return o;".to_owned(),
        "JSON.parse('['.repeat(1e6));".to_owned(),
        "new RegExp('(?:'.repeat(1e6));".to_owned(),
        format!("{nest} JSON.stringify(deep);"),
        format!("{nest} return deep;"),
    ];
    for body in bodies {
        fails_alone(&body, start(), ScriptErrorKind::Stack).await;
    }
}

#[tokio::test]
async fn ordinary_recursion_has_room() {
    let finished = run("const f = (n) => (n ? f(n - 1) + 1 : 0); return f(2000);").await;
    assert_eq!(finished.output(), 2000);
}

#[tokio::test]
async fn a_full_log_ends_with_one_notice() {
    let lines = run("for (let i = 0; i < 5000; i++) console.log(i);").await;
    assert_eq!(lines.logs.len(), 1001);
    assert!(lines.messages()[1000].starts_with("The rest of this log was dropped"));

    let bytes = run("for (let i = 0; i < 100; i++) console.log('é'.repeat(1e5));").await;
    assert_eq!(bytes.logs.len(), 16);
    assert!(bytes.messages()[0].ends_with("é… (183616 more bytes)"));
}

#[tokio::test]
async fn oversized_values_are_refused_by_name() {
    let cases = [
        (
            "return 'x'.repeat(2 ** 20);",
            "The hook's output is over the limit of 1 MB",
        ),
        (
            "await ctx.step.run('a', () => 'x'.repeat(2 ** 20));",
            "The step's value is over the limit of 1 MB",
        ),
        (
            "await ctx.http.post('https://a.test/', 'x'.repeat(26 * 2 ** 20));",
            "body is over the limit of 25 MB",
        ),
        (
            "await ctx.http.get('https://a.test/' + 'x'.repeat(1e5));",
            "The URL is over the limit of 64 KB",
        ),
    ];
    for (body, expected) in cases {
        let finished = run(body).await;
        assert!(
            finished.error().message.ends_with(expected),
            "{:?}",
            finished.end
        );
        assert!(body.starts_with("return") || finished.error_line() == 1);
    }
}

#[tokio::test]
async fn a_loop_cannot_flood_the_server_with_requests() {
    let finished = run("for (;;) setTimeout(() => {});").await;
    assert_eq!(finished.requests.len(), 10_000);
    assert!(finished.error().message.contains("at most 10000 actions"));
}
