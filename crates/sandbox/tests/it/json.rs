use rehook_model::script::{Op, Start};
use serde_json::json;

use crate::server::{run, run_from, start};

fn with_body(body: &'static [u8]) -> Start {
    let mut start = start();
    start.event.body = body.into();
    start
}

#[tokio::test]
async fn large_integers_keep_their_digits_all_the_way() {
    let json = r#"[9007199254740993,-123456789012345678901234567890,9007199254740991,1e+21,"12345678901234567890"]"#;
    let body = "const { data } = await ctx.http.post('https://a.test/', event.data);
        const called = await ctx.call('child', await ctx.step.run('a', () => data));
        const last = JSON.parse(JSON.stringify(JSON.parse(JSON.stringify(called)), null, 2));
        console.log(last.map((it) => typeof it).join());
        return last;";
    let finished = run_from(body, with_body(json.as_bytes())).await;
    assert_eq!(finished.http()[0].body, json);
    assert_eq!(finished.text(), json);
    assert_eq!(finished.messages(), ["bigint,bigint,number,number,string"]);
}

#[tokio::test]
async fn data_is_undefined_unless_the_body_is_json() {
    let cases: [(&[u8], &str); 6] = [
        (b"\xef\xbb\xbf{\"a\":1}", "object"),
        (b"\"\xff\"", "string"),
        (b"<xml/>", "undefined"),
        (b"{}\0", "undefined"),
        (b"[12345678901234567890", "undefined"),
        (b"", "undefined"),
    ];
    for (body, expected) in cases {
        let finished = run_from("return typeof event.data;", with_body(body)).await;
        assert_eq!(finished.output(), expected, "{body:?}");
    }
}

#[tokio::test]
async fn the_fast_writer_agrees_with_the_engine() {
    let finished = run(r#"
        class Point { x = 1; get hidden() { return 2 } }
        let deep: any = 1n;
        for (let i = 0; i < 100; i++) deep = { deep };
        const values = [
            undefined, null, () => {}, Symbol(), -0, NaN, 1e21, 1e-7, 0.1, 2 ** 40, "a".repeat(600) + "b".repeat(600),
            "\"\\\b\f\n\r\t\0\x1f\x7f é😀\u2028", "\ud800", [, undefined, () => {}], {}, [], deep,
            { b: 1, 2: 2, a: undefined, [Symbol()]: 1, "\n\udc00": 3, get c() { return 4 } },
            { key: { toJSON: (key) => key }, gone: { toJSON() {} } }, [{ toJSON: (key) => key }],
            new Date(0), new Point(), new Map([[1, 2]]), new Uint8Array(2), new Error("a"), /a/,
            Object(1), Object("a"), new Proxy([1], {}), new Proxy({ a: 1 }, {}), JSON.rawJSON("1.50"),
            Object.create(null), new URL("https://a.test/"), JSON.parse('{"__proto__":1}'),
        ];
        return [...values, values]
            .map((value) => [JSON.stringify(value), JSON.stringify(value, (_, it) => it)])
            .filter(([fast, engine]) => fast !== engine);"#)
    .await;
    assert_eq!(finished.output(), json!([]));
}

#[tokio::test]
async fn replacers_and_revivers_see_bigints() {
    let finished = run(r#"
        const cycle: any = {}; cycle.self = cycle;
        let error;
        try { JSON.stringify(cycle) } catch (e) { error = e.name }
        return [
            JSON.stringify([1n], (_, it) => (typeof it === "bigint" ? `${it}` : it)),
            JSON.stringify({ c: 0, b: [{ a: 1n, c: 2 }], a: 3 }, ["a", "b"]),
            JSON.parse("[9007199254740993]", (key, it) => (key ? typeof it : it)),
            error,
        ];"#)
    .await;
    let expected = json!([
        r#"["1"]"#,
        r#"{"a":3,"b":[{"a":1}]}"#,
        ["bigint"],
        "TypeError"
    ]);
    assert_eq!(finished.output(), expected);
}

#[tokio::test]
async fn lone_surrogates_and_nuls_never_break_the_protocol() {
    let finished = run(r#"
        const bad = "a\ud800\0";
        console.log(bad);
        await ctx.email.send({ to: bad, subject: bad, text: bad });
        await ctx.step.run(bad, () => ctx.http.post("https://a.test/" + bad, bad));
        return { [bad]: bad, escaped: "\\ud800" };"#)
    .await;
    let replaced = "a\u{fffd}\u{fffd}";
    assert_eq!(finished.messages(), [replaced]);
    assert!(matches!(&finished.requests[0].op, Op::Email(email) if email.subject == replaced));
    assert_eq!(finished.requests[1].scope.as_str(), replaced);
    assert_eq!(finished.http()[0].body, "a\u{fffd}\0");
    assert_eq!(
        finished.output(),
        json!({"a\u{fffd}\0": "a\u{fffd}\0", "escaped": "\\ud800"})
    );
}
