//! Runs follow one another in the same pooled runtimes, and must find no trace of each other.

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rehook_model::script::{ScriptErrorKind, Start};
use rehook_sandbox::{Sandbox, Script};

use crate::server::{compile, drive, sandbox, script, start, usual_answer};
#[cfg(target_os = "linux")]
use crate::watched::{Watched, until};

/// Plays the scenario that `event.type` names. `look` describes all that is reachable from `ROOTS`.
const SCENARIOS: &str = r#"
import { state } from "./state";
let runs = 0;
const { getOwnPropertyDescriptor, getPrototypeOf, ownKeys, deleteProperty, set, preventExtensions } = Reflect;

function reach(roots) {
  const found = new Set(roots);
  for (const object of found) {
    const members = ownKeys(object).flatMap((key) => Object.values(getOwnPropertyDescriptor(object, key)));
    for (const it of [getPrototypeOf(object), ...members]) if (Object(it) === it) found.add(it);
  }
  return [...found];
}

export default async function (event, ctx) {
  const seen = [runs++, state.runs++, event.id, event.data, ctx.env.SECRET];
  const { type } = event;
  const all = reach([event, ctx, ctx.step, state, event.bytes(), Math, JSON, Promise, Array, Error, ROOTS]);
  const keys = all.map(ownKeys);
  const each = (change) => {
    for (let i = 0; i < all.length; i++) for (let k = 0; k < keys[i].length; k++) {
      try { change(all[i], keys[i][k]) } catch {}
    }
  };
  if (type === "look") {
    let hash = 0;
    const show = (it) => (Object(it) === it ? typeof it : String(it));
    each((object, key) => {
      const text = String(key) + Reflect.isExtensible(object) + Object.values(getOwnPropertyDescriptor(object, key)).map(show);
      for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) | 0;
    });
    const echoed = await ctx.step.run("a", () => ctx.http.post("https://a.test/", [typeof Math.random()]));
    return [seen, all.length, hash, echoed.data];
  }
  for (const object of all) set(object, "left", event.data);
  Promise.reject(new Error("unhandled"));
  if (type === "overwrite") each((object, key) => set(object, key, seen));
  if (type === "delete") each(deleteProperty);
  if (type === "freeze") each(preventExtensions);
  if (type === "throw") throw new Error("thrown");
  if (type === "recurse") (function deeper() { deeper(); })();
  if (type === "hoard") for (;;) state.hoard.push({ [state.hoard.length + "k"]: "x".repeat(5000) });
  if (type === "spin") for (;;) await null;
  if (type === "wait") await ctx.step.run("a", () => ctx.http.get("https://a.test/"));
}"#;

async fn scenarios(roots: &str) -> Script {
    let state = "export const state = { runs: 0, hoard: [] };";
    let files = [
        ("hook.js", &*SCENARIOS.replace("ROOTS", roots)),
        ("state.js", state),
    ];
    Script::new(compile(&files).await.unwrap())
}

fn scenario(name: &str, workspace: i64) -> Start {
    let mut start = Start {
        workspace,
        timeout_ms: if name == "spin" { 100 } else { 20_000 },
        memory_bytes: 4 << 20,
        ..start()
    };
    start.event.event_type = name.into();
    start.event.id = format!("evt_{name}");
    start.event.body = format!("[\"{name}\"]").into();
    start.env.insert("SECRET".into(), format!("of {name}"));
    start
}

async fn look(sandbox: &Sandbox, script: &Script) -> String {
    let finished = drive(sandbox, script, scenario("look", 1), usual_answer).await;
    assert!(finished.logs.is_empty(), "{:?}", finished.logs);
    finished.text().to_owned()
}

async fn misbehave(sandbox: &Sandbox, script: &Script, name: &str, workspace: i64) {
    let mut session = sandbox.start(script, scenario(name, workspace));
    let end = session.turn().await.unwrap().end;
    let failure = end.clone().and_then(Result::err).map(|error| error.kind);
    match name {
        "throw" => assert_eq!(failure, Some(ScriptErrorKind::Thrown)),
        "recurse" => assert_eq!(failure, Some(ScriptErrorKind::Stack)),
        "hoard" => assert_eq!(failure, Some(ScriptErrorKind::Memory)),
        "spin" => assert_eq!(failure, Some(ScriptErrorKind::Timeout)),
        // Dropping the session cancels it.
        "wait" => assert_eq!(end, None),
        _ => {}
    }
}

#[tokio::test]
async fn a_run_finds_nothing_of_those_before_it_however_they_ended() {
    let names = "pollute overwrite delete freeze throw recurse hoard spin wait";
    let names: Vec<_> = names.split(' ').collect();
    let mut random = StdRng::seed_from_u64(1);
    for roots in ["Object", "globalThis", "console, fetch, URL, Date, crypto"] {
        let sandbox = sandbox();
        let own = scenarios(roots).await;
        let scripts = [own.clone(), Script::new(own.program().clone())];
        let pristine = look(&sandbox, &own).await;
        assert!(pristine.starts_with(r#"[[0,0,"evt_look",["look"],"of look"],"#));

        for name in &names {
            let other = names[random.random_range(0..names.len())];
            let which = random.random_range(0..2);
            let misbehave = |name| misbehave(&sandbox, &scripts[which], name, 1 + which as i64);
            join_all([misbehave(other), misbehave(name)]).await;
            for seen in join_all([look(&sandbox, &own), look(&sandbox, &own)]).await {
                assert_eq!(seen, pristine, "after {other} and {name}, with {roots}");
            }
        }
    }
}

#[tokio::test]
async fn each_run_in_a_pooled_runtime_draws_its_own_random_numbers() {
    let sandbox = sandbox();
    let script = script("return Math.random();").await;
    let first = drive(&sandbox, &script, start(), usual_answer).await;
    let second = drive(&sandbox, &script, start(), usual_answer).await;
    assert_ne!(first.text(), second.text());
}

#[tokio::test]
async fn every_library_can_be_loaded_ahead_of_a_run() {
    let body =
        "return [AbortController, Date, structuredClone, console, crypto, TextEncoder, fetch,
        Headers, JSON, URLSearchParams, setTimeout, URL, ctx.step].every(Boolean);";
    assert_eq!(crate::server::run(body).await.output(), true);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_stays_level_over_many_runs() {
    let watched = Watched::new();
    // Loads libraries and built-ins during the run, and leaves cycles, timers and rejections.
    let body =
        "const global = globalThis, held: any = { text: 'x'.repeat(20000), bytes: event.bytes() };
        held.held = held;
        global['set' + 'Timeout'](() => held, 1000);
        Promise.reject(new global['U' + 'RL']('https://a.test/'));
        return typeof ctx.idempotencyKey('a');";
    let script = script(body).await;
    let mut levels = Vec::new();
    for runs in [200, 2000] {
        for _ in 0..runs {
            let finished = drive(&watched.sandbox, &script, start(), usual_answer).await;
            assert_eq!(finished.output(), "string");
        }
        levels.push(watched.memory_kb());
    }
    // Each thread that takes over the lead brings a little memory of its own.
    assert!(levels[1] < levels[0] + 1500, "{levels:?} KB");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_idle_worker_gives_back_its_runtimes() {
    let watched = Watched::new();
    let script = script("await ctx.http.get('https://a.test/'); return globalThis;").await;
    // The first worker takes this many runs alone.
    let mut sessions: Vec<_> = (0..16)
        .map(|_| watched.sandbox.start(&script, start()))
        .collect();
    for session in &mut sessions {
        session.turn().await.unwrap();
    }
    let busy = watched.memory_kb();
    drop(sessions);
    until(|| watched.memory_kb() < busy - 1500).await;
}
