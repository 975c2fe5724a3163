use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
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
async fn the_fast_writer_agrees_with_quickjs() {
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
            { toJSON: () => new Date(0) }, [{ toJSON: () => Object.assign(new Map(), { toJSON() {} }) }],
            [deep.deep, deep.deep], Object.create(null), new URL("https://a.test/"), JSON.parse('{"__proto__":1}'),
        ];
        return [...values, values]
            .map((value) => [JSON.stringify(value), JSON.stringify(value, (_, it) => it)])
            .filter(([fast, engine]) => fast !== engine);"#)
    .await;
    assert_eq!(finished.output(), json!([]));
}

#[tokio::test]
async fn a_cycle_is_refused_the_first_time_round() {
    let finished = run(r#"
        let reads = 0;
        const object: any = { get text() { reads++; return "x".repeat(2e6) } }, array: any = [];
        object.again = [object];
        array.push(array);
        const refusal = (value) => { try { JSON.stringify(value) } catch (error) { return `${error}` } };
        return [refusal(object), refusal(array), reads];"#)
    .await;
    let refusal = "TypeError: circular reference";
    assert_eq!(finished.output(), json!([refusal, refusal, 1]));
}

#[tokio::test]
async fn a_repeated_key_has_every_digit_of_its_last_integer() {
    let body = br#"{"a":1,"a":12345678901234567891,"b":9007199254740992,"b":9007199254740993}"#;
    let script = "return [event.data, JSON.parse(event.text())];";
    let exact = r#"{"a":12345678901234567891,"b":9007199254740993}"#;
    let finished = run_from(script, with_body(body)).await;
    assert_eq!(finished.text(), format!("[{exact},{exact}]"));
}

#[tokio::test]
async fn big_integers_are_exact_in_unusual_texts() {
    let finished = run(r#"
        const big = "9007199254740993", long = "9".repeat(1500);
        const repeated = (other) => `{"a":1,"a":${big},"b":${other}}`;
        const others = [long, '"\\ud800"', '"\ud800"', "[".repeat(100) + big + "]".repeat(100), `"\\" ${big}"`];
        return [
            others.every((other) => JSON.parse(repeated(other)).a === BigInt(big)),
            JSON.parse(long) === BigInt(long),
            JSON.parse(`{"__proto__":${big}}`).__proto__ === BigInt(big),
            JSON.parse(`["\\\\", "\\" ${big}", ${big}]`).map((it) => typeof it).join(),
        ];"#)
    .await;
    let expected = json!([true, true, true, "string,string,bigint"]);
    assert_eq!(finished.output(), expected);
}

#[tokio::test]
async fn a_big_integer_does_not_change_a_syntax_error() {
    let finished = run(r#"
        const error = (text) => { try { JSON.parse(text) } catch (error) { return `${error}` } };
        return ['{"a":1, N :1}', "[0N]", "[N,?]", "[N.]", "[--N]", '[N,"\\', "[N]\0"].filter((text) => {
            const small = error(text.replace("N", "1000000000000000"));
            return !small || small !== error(text.replace("N", "9007199254740993"));
        });"#)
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

/// Generates valid JSON, with every form of number, string and spacing.
fn random_json(random: &mut StdRng, depth: u32) -> String {
    const SCALARS: &str = "null true false 0 -0 -0.0 7 -2147483649 0.1 1.0 1E+2 2e-7 1e999 5e-324 \
        0.30000000000000004 9007199254740991 9007199254740992 -9007199254740993 \
        9007199254740993.0 -9223372036854775808 9223372036854775808";
    const PIECES: &str = r#"a ab 0 12 __proto__ toJSON longer_than_a_word é Ã© € 😀 \" \\ \/ \n \u0000 \u00e9 \ud83d\ude00 \ud800"#;
    fn pick(random: &mut StdRng, words: &'static str) -> &'static str {
        words.split(' ').choose(random).unwrap()
    }
    let string = |random: &mut StdRng| {
        let pieces = (0..random.random_range(0..3)).map(|_| pick(random, PIECES));
        format!("\"{}\"", pieces.collect::<String>())
    };
    let space = ["", "", " ", "\r\n\t"].choose(random).unwrap();
    let members = 0..random.random_range(0..5);
    match random.random_range(0..if depth == 0 { 2 } else { 5 }) {
        0 => format!("{}{space}", pick(random, SCALARS)),
        1 => format!("{space}{}", string(random)),
        2 => {
            let items: Vec<_> = members.map(|_| random_json(random, depth - 1)).collect();
            format!("[{space}{}]", items.join(","))
        }
        _ => {
            // Where a key is repeated, QuickJS does not show a reviver the number's digits.
            let mut keys: Vec<_> = members.map(|_| string(random)).collect();
            let mut seen = HashSet::new();
            keys.retain(|key| {
                let name = serde_json::from_str::<String>(key);
                seen.insert(name.unwrap_or_else(|_| key.clone()))
            });
            let member = |key| format!("{key}{space}:{}", random_json(random, depth - 1));
            let members: Vec<_> = keys.iter().map(member).collect();
            format!("{{{}{space}}}", members.join(","))
        }
    }
}

#[tokio::test]
async fn a_reviver_or_replacer_that_changes_nothing_makes_no_difference() {
    let mut random = StdRng::seed_from_u64(1);
    let mut texts = vec!["[".repeat(100) + &"]".repeat(100)];
    for _ in 0..2000 {
        let text = random_json(&mut random, 3);
        let mut damaged: Vec<_> = text.chars().collect();
        let at = random.random_range(0..damaged.len());
        let stray = "\"\\,:[]{}0-+.e \n\0é".chars().choose(&mut random);
        let cut = random.random_range(0..2);
        damaged.splice(at..at + cut, stray.filter(|_| random.random()));
        texts.extend([text, damaged.into_iter().collect()]);
    }
    let mut start = start();
    start.event.body = json!(texts).to_string().into();
    let body = r#"
        const same = (_, it) => it;
        const typed = (_, it) => (Object(it) === it ? it : `${typeof it} ${Object.is(it, -0) ? "-0" : it}`);
        const attempt = (text, how) => {
            try {
                const value = JSON.parse(text, how);
                return JSON.stringify(value, typed) + JSON.stringify(value, how);
            } catch (error) { return error.name }
        };
        const refused = event.data.filter((text) => attempt(text) === "SyntaxError").length;
        return [refused > 500 && refused < 2000, event.data.filter((text) => attempt(text) !== attempt(text, same))];"#;
    assert_eq!(run_from(body, start).await.output(), json!([true, []]));
}

#[tokio::test]
async fn parsing_calls_no_setter_and_writing_shows_every_change() {
    let body = r#"
        Object.defineProperty(Object.prototype, "a", { set() { throw new Error("called") } });
        Object.defineProperty(Array.prototype, "0", { set() { throw new Error("called") } });
        const order = event.data;
        delete order.b;
        order.b = order.c[0].a++;
        return order;"#;
    let finished = run_from(
        body,
        with_body(br#"{"b":1,"a":2,"c":[{"a":3}],"1":4,"a":5}"#),
    )
    .await;
    assert_eq!(finished.text(), r#"{"1":4,"a":5,"c":[{"a":4}],"b":3}"#);
}
