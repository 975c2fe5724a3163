use rehook_model::script::Op;
use serde_json::json;

use crate::server::run;

#[tokio::test]
async fn console_shows_values_readably() {
    let finished = run(r#"class Order { id = 1n; self = this }
        console.log("a", 1, [null, undefined, "b"], new Order(), new Map([["k", new Set([1])]]));
        console.warn("%s has %d%%", "it", "5", { "a-b": new Date(0), f() {} });
        console.error(Object.assign(new TypeError("no", { cause: "why" }), { code: 7 }));"#)
    .await;
    let messages = finished.messages();
    assert_eq!(
        messages[0],
        r#"a 1 [ null, undefined, "b" ] Order { id: 1n, self: [Circular] } Map { "k" => Set(1) [ 1 ] }"#
    );
    assert_eq!(
        messages[1],
        r#"it has 5% { "a-b": 1970-01-01T00:00:00.000Z, f: [Function f] }"#
    );
    assert!(
        messages[2].starts_with("TypeError: no\n    at hook.ts:4:"),
        "{messages:?}"
    );
    assert!(
        messages[2].ends_with(r#" { code: 7, cause: "why" }"#),
        "{messages:?}"
    );
    let levels: Vec<_> = finished.logs.iter().map(|line| &line.level).collect();
    assert_eq!(levels, ["info", "warn", "error"]);
}

#[tokio::test]
async fn a_url_and_its_search_params_stay_in_step() {
    let finished = run(r#"
        const url = new URL("../x y?b=1&a=%C3%A9&b=2#top", "https://EXAMPLE.test:443/p/q/");
        const params = url.searchParams;
        const seen = [url.origin, url.pathname, params.get("a"), params.getAll("b")];
        params.set("b", "a&b c");
        params.sort();
        url.port = "8080";
        seen.push(url.href);
        url.search = "?z=9";
        return [...seen, [...params], URL.canParse("nope")];"#)
    .await;
    let href = "https://example.test:8080/p/x%20y?a=%C3%A9&b=a%26b+c#top";
    let expected = json!([
        "https://example.test",
        "/p/x%20y",
        "é",
        ["1", "2"],
        href,
        [["z", "9"]],
        false
    ]);
    assert_eq!(finished.output(), expected);
}

#[tokio::test]
async fn text_is_encoded_and_decoded() {
    let finished = run(r#"
        const bytes = new TextEncoder().encode("\ufeff€\ud800");
        const decoder = new TextDecoder();
        const streamed = decoder.decode(bytes.slice(0, 4), { stream: true }) + decoder.decode(bytes.slice(4));
        let fatal;
        try { new TextDecoder("utf-8", { fatal: true }).decode(bytes.slice(1)) } catch (e) { fatal = e.name }
        const into = new TextEncoder().encodeInto("a€", new Uint8Array(3));
        return [bytes.length, streamed, fatal, into, btoa("é"), atob("aGk=")];"#)
    .await;
    let expected = json!([9, "€\u{fffd}", "TypeError", {"read": 1, "written": 1}, "6Q==", "hi"]);
    assert_eq!(finished.output(), expected);
}

#[tokio::test]
async fn digests_and_hmac_match_their_published_test_vectors() {
    let finished = run(r#"
        const bytes = (text) => new TextEncoder().encode(text);
        const hex = (buffer) => [...new Uint8Array(buffer)].map((it) => it.toString(16).padStart(2, "0")).join("");
        const { subtle } = crypto;
        const key = await subtle.importKey("raw", bytes("Jefe"), { name: "HMAC", hash: "SHA-256" }, false, ["sign", "verify"]);
        const data = bytes("what do ya want for nothing?");
        const signature = await subtle.sign("HMAC", key, data);
        return [
            hex(await subtle.digest("SHA-1", bytes("abc"))),
            hex(signature),
            await subtle.verify("HMAC", key, signature, data),
            await subtle.verify("HMAC", key, signature.slice(1), data),
            /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
        ];"#)
    .await;
    let sha1 = "a9993e364706816aba3e25717850c26c9cd0d89d";
    let hmac = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    assert_eq!(finished.output(), json!([sha1, hmac, true, false, true]));
}

#[tokio::test]
async fn an_interval_repeats_until_it_is_cleared() {
    let finished = run("clearTimeout(setTimeout(() => { throw 1 }, 5));
        let ticks = 0;
        return new Promise((resolve) => {
            const id = setInterval((by) => {
                ticks += by;
                if (ticks === 6) { clearInterval(id); resolve(ticks) }
            }, 20, 2);
        });")
    .await;
    assert_eq!(finished.output(), 6);
    let ops: Vec<_> = finished.requests.iter().map(|it| it.op.clone()).collect();
    assert_eq!(
        ops[..3],
        [
            Op::Timer { ms: 5 },
            Op::ClearTimer { timer: 1 },
            Op::Timer { ms: 20 }
        ]
    );
    assert!(matches!(ops.last(), Some(Op::ClearTimer { .. })));
}

#[tokio::test]
async fn structured_clone_copies_deeply_and_keeps_cycles() {
    let finished = run("const original: any = { map: new Map([[1, { at: new Date(5) }]]), bytes: new Uint8Array([1]) };
        original.again = original;
        const copy = structuredClone(original);
        original.bytes[0] = 2;
        return [copy.again === copy, copy.map !== original.map, +copy.map.get(1).at, copy.bytes[0]];")
    .await;
    assert_eq!(finished.output(), json!([true, true, 5, 1]));
}

#[tokio::test]
async fn every_global_can_be_reached_by_a_computed_name() {
    let finished = run("const names = 'MAP DATE PROXY HEADERS RESPONSE'.split(' ')
            .map((name) => name[0] + name.slice(1).toLowerCase());
        return [...names, 'process', 'require'].map((name) => typeof globalThis[name]).join();")
    .await;
    assert_eq!(
        finished.output(),
        format!("{}undefined,undefined", "function,".repeat(5))
    );
}

#[tokio::test]
async fn code_cannot_be_made_from_strings() {
    for body in ["eval('1')", "new Function('return 1')"] {
        assert_eq!(
            run(body).await.error().message,
            "TypeError: eval is not supported"
        );
    }
}
