use rehook_model::script::{Op, ScriptErrorKind};
use rehook_sandbox::Script;

use crate::server::{compile, drive, run, sandbox, start, usual_answer};

#[tokio::test]
async fn an_error_points_at_its_typescript_line_in_the_file_that_threw() {
    let lib = "interface Order {\n  id: number;\n}\n\nexport function check(order: Order) {\n  \
               const é = 'é'; throw new RangeError(`bad ${order.id}`);\n}";
    let entry = "import { check } from './lib';\ntype Unused = 1;\n\n\
                 export default async () => {\n  await null;\n  check({ id: 7 });\n};";
    let program = compile(&[("hooks/a.ts", entry), ("hooks/lib.ts", lib)])
        .await
        .unwrap();
    let finished = drive(&sandbox(), &Script::new(program), start(), usual_answer).await;

    let error = finished.error();
    assert_eq!(
        (error.kind, error.message.as_str()),
        (ScriptErrorKind::Thrown, "RangeError: bad 7")
    );
    let location = error.location.as_ref().unwrap();
    assert_eq!((location.file.as_str(), location.line), ("hooks/lib.ts", 6));
    assert!(location.text.contains("throw new RangeError"));
    let frames: Vec<_> = error.stack.as_ref().unwrap().lines().collect();
    assert!(
        frames[0].starts_with("at check (hooks/lib.ts:6:"),
        "{frames:?}"
    );
    assert!(frames[1].starts_with("at hooks/a.ts:6:"), "{frames:?}");
}

#[tokio::test]
async fn an_error_from_a_call_points_at_the_call_and_one_from_an_argument_at_that() {
    for (code, place) in [
        (
            "await ctx.http.post('https://a.test/503', {\n  id: event.id,\n});",
            (2, 16),
        ),
        (
            "await ctx.http\n  .post(`https://a.test/${503}`, JSON.stringify(\nevent.id));",
            (3, 4),
        ),
        ("JSON.parse(...[\nString(event)]);", (2, 6)),
        ("throw new Error(\n  String(event.id),\n);", (2, 11)),
        ("console.log(1,\n  event.nothing.here);", (3, 3)),
    ] {
        let finished = run(&format!("\n{code}")).await;
        let location = finished.error().location.as_ref().unwrap();
        assert_eq!((location.line, location.column), place, "{code}");
    }
}

#[tokio::test]
async fn marking_a_call_changes_none_of_its_arguments() {
    let body = "const all = (...given: any[]) => given;
        const [name, nested] = [all(() => 1)[0].name, all(all(1), ...all(2, await all(3)[0]))];
        if (name !== '' || JSON.stringify(nested) !== '[[1],2,3]') throw new Error('changed');
        throw new Error('same');";
    assert_eq!(run(body).await.error().message, "same");
}

#[tokio::test]
async fn an_error_at_the_top_of_a_module_fails_the_run_once() {
    let program = compile(&[("a.ts", "export default () => 1;\nnull.x;")])
        .await
        .unwrap();
    let finished = drive(&sandbox(), &Script::new(program), start(), usual_answer).await;
    assert_eq!(finished.error_line(), 2);
    assert!(finished.logs.is_empty(), "{:?}", finished.logs);
}

#[tokio::test]
async fn a_failed_action_is_found_behind_the_error_that_ends_the_run() {
    let failing = "ctx.http.post('https://a.test/503')";
    let cases = [
        format!("\nawait {failing};"),
        format!("\nawait ctx.step.run('a', () => {failing});"),
        format!("await {failing}.catch((cause) => {{\nthrow new Error('no', {{ cause }}) }});"),
        format!("\nawait Promise.any([{failing}]);"),
    ];
    for body in cases {
        let finished = run(&body).await;
        let http = finished
            .requests
            .iter()
            .find(|it| matches!(it.op, Op::Http(_)));
        assert_eq!(finished.error().action, Some(http.unwrap().id), "{body}");
        assert_eq!(finished.error_line(), 2, "{body}");
    }

    let unrelated = run(&format!(
        "await {failing}.catch(() => {{}}); throw new Error('x');"
    ))
    .await;
    assert_eq!(unrelated.error().action, None);
}

#[tokio::test]
async fn bad_arguments_are_type_errors_at_the_authors_line() {
    let cases = [
        (
            "ctx.http.get()",
            "The URL must be a string or a URL, not undefined",
        ),
        ("ctx.http.get(`${ctx.env.X}/a`)", "not \"undefined/a\""),
        ("ctx.http.get('file:///a')", "http:// or https://"),
        ("ctx.http.get(url, { timout: 1 })", "not \"timout\""),
        ("ctx.http.get(url, { timeout: 'soon' })", "not \"soon\""),
        (
            "ctx.http.get(url, { headers: { a: undefined } })",
            "The header a must be a string",
        ),
        (
            "ctx.http.get(url, { headers: { a: 'b\\nc' } })",
            "line break",
        ),
        ("ctx.http.post(url, Promise.resolve(1))", "`await` missing"),
        (
            "fetch(url, { body: 'a' })",
            "GET request cannot have a body",
        ),
        ("fetch(url, { method: 'POST', body: {} })", "JSON.stringify"),
        (
            "ctx.email.send({ subject: 'a', text: 'b' })",
            "`to` must be a string",
        ),
        (
            "ctx.email.send({ to: 'a', subject: 'a' })",
            "needs `text` or `html`",
        ),
        ("ctx.shopify.graphql('{ a }', [])", "must be an object"),
        ("ctx.call(5)", "must be a string, not a number"),
        ("ctx.step.run('', () => 1)", "must not be empty"),
        ("ctx.step.run('a', 1)", "a name and a function"),
        ("ctx.step.sleep('a', -1)", "not \"-1\""),
        ("setTimeout('code')", "takes a function"),
        ("new URL('nope')", "Invalid URL"),
        (
            "crypto.subtle.digest('SHA-256', 'text')",
            "must be an ArrayBuffer",
        ),
    ];
    for (call, expected) in cases {
        let finished = run(&format!("const url = 'https://a.test/';\nawait {call};")).await;
        let message = &finished.error().message;
        assert!(
            message.starts_with("TypeError: ") && message.contains(expected),
            "{call}: {message}"
        );
        assert_eq!(finished.error_line(), 2, "{call}");
        assert!(finished.requests.is_empty(), "{call}");
    }
}

#[tokio::test]
async fn whatever_is_thrown_gives_a_message() {
    let cases = [
        ("'plain'", "plain"),
        ("undefined", "The script threw undefined"),
        ("{ code: 1n }", "The script threw { code: 1n }"),
        ("new Error('a\\0b\\ud800')", "a\u{fffd}b\u{fffd}"),
        (
            "new Proxy({}, { get() { throw 1 } })",
            "The script threw a value that cannot be read",
        ),
    ];
    for (thrown, expected) in cases {
        assert_eq!(
            run(&format!("throw {thrown};")).await.error().message,
            expected
        );
    }
}

#[tokio::test]
async fn an_error_in_a_timer_fails_the_run() {
    let finished =
        run("await new Promise(() => setTimeout(() => {\nthrow new Error('late') }));").await;
    assert_eq!(
        (finished.error().message.as_str(), finished.error_line()),
        ("late", 2)
    );
}

#[tokio::test]
async fn an_unhandled_rejection_is_logged_and_fails_nothing() {
    let finished = run("Promise.reject(new Error('lost'));
        const later = Promise.reject(new Error('handled a turn later'));
        await ctx.http.get('https://a.test/');
        await later.catch(() => {});")
    .await;
    assert_eq!(finished.end, Ok(None));
    let [message] = finished.messages()[..] else {
        panic!("{:?}", finished.logs)
    };
    assert!(
        message.starts_with("Unhandled promise rejection at hook.ts:1:"),
        "{message}"
    );
    assert!(message.ends_with(": lost"));
}
