//! A hook's secrets reach where the script sends them, and nothing that is shown or stored.

use std::io::Read;

use serde_json::json;

use super::{MAIN, Scripted, callable, script};
use crate::harness::{App, Database, Reply, id, on_both_databases};

on_both_databases!(a_secret_is_masked_in_every_answer_and_in_the_database);

/// No encoding changes its first word, except base64.
const KEY: &str = "xyzzy 7/\"q\"";
const TRACES: [&str; 3] = ["xyzzy", "eHl6enkg", "plugh"];

const LEAKY: &str = r#"const { KEY, CHAT } = ctx.env;
    console.log(KEY, ctx.env, btoa(KEY), JSON.stringify(ctx.env));
    const headers = { "x-wms": KEY, authorization: `Basic ${btoa(`me:${KEY}`)}` };
    const { data } = await post(`/echo?key=${encodeURIComponent(KEY)}`, { KEY }, { headers });
    await post(`/form?raw=${KEY}`, new URLSearchParams({ KEY }));
    await post(`/path/${KEY}`).catch(console.log);
    await ctx.http.post(CHAT).catch(console.log);
    await ctx.step.run("refuse", () => { throw new Error(KEY); }).catch(() => {});
    const kept = await ctx.step.run(`keep ${KEY}`, () => data);
    const told = await ctx.call("child", kept);
    await post("/last", { kept, told }).catch((cause) => { throw new Error(KEY, { cause }); });
    return kept;"#;

/// The bytes as they are, followed by what the zstd frames among them hold.
fn unpacked(stored: &[u8]) -> String {
    let mut plain = stored.to_vec();
    for (at, _) in stored
        .windows(4)
        .enumerate()
        .filter(|(_, it)| *it == [0x28, 0xb5, 0x2f, 0xfd])
    {
        // A frame that runs over the end of a page cannot be read whole.
        let _ = zstd::Decoder::with_buffer(&stored[at..])
            .unwrap()
            .single_frame()
            .read_to_end(&mut plain);
    }
    String::from_utf8_lossy(&plain).into_owned()
}

fn a_secret_is_masked_in_every_answer_and_in_the_database(database: Database) {
    let settings = format!(
        "retry = []\nsecrets = {{ KEY = '{KEY}', CHAT = '${{RECEIVER}}/chat/plugh?thread=1' }}"
    );
    let config = App::script("main", &settings) + &callable("child", "");
    let files = [
        (MAIN, &*script(LEAKY)),
        ("hooks/child.ts", &script("return event.data;")),
    ];
    let mut app = App::serve(database, &config, &files);
    app.receiver.answer_with("/echo", |it| {
        Reply::ok().header("x-echo", KEY).body(&it.body)
    });
    app.receiver.answer("/chat/plugh", Reply::status(400));
    app.receiver
        .answer("/path/xyzzy%207/%22q%22", Reply::status(400));
    app.receiver
        .answer_in_turn("/last", [Reply::status(503).body(KEY)]);

    let failed = app.play(json!({}), "failed");
    let mut shown = vec![
        app.get("/api/hooks/main/error-groups").ok(),
        app.post("/api/hooks/main/rehearsals", json!({})).ok(),
        app.post("/api/hooks/main/test", json!({ "type": "t", "data": {} }))
            .ok(),
        app.preview("main", json!({})),
    ];
    let run = app.retried(&failed, json!({}), "succeeded");
    let masked = json!({ "KEY": "[secret:KEY]" });
    assert_eq!(run["output"], masked);
    assert_eq!(
        app.bodies("/last"),
        vec![json!({ "kept": { "KEY": KEY }, "told": masked }); 2]
    );

    shown.extend(app.runs("").iter().map(|run| app.run(id(run))));
    shown.extend(["/api/hooks/main", "/api/events", "/api/audit"].map(|path| app.get(path).ok()));
    let printed = app.rehook(&format!("inspect {}", id(&run))).stdout + &app.output().stderr;
    let (shown, stored) = (
        format!("{:#}{printed}", json!(shown)),
        unpacked(&app.stored_bytes()),
    );
    assert!(
        stored.contains("[secret:KEY"),
        "the journal is not among the bytes searched"
    );
    for trace in TRACES {
        let leaks: Vec<_> = shown.lines().filter(|line| line.contains(trace)).collect();
        assert!(leaks.is_empty(), "{leaks:#?}");
        assert!(!stored.contains(trace), "{trace} is stored");
    }
}
