//! A compiled program is a stored format, which `src/compile/instrument.rs` describes.

use std::fmt::Write;

use rehook_model::script::{Op, Program};
use rehook_sandbox::Script;
use serde_json::json;

use crate::server::{Finished, compile, drive, sandbox, start, usual_answer};

/// These files use every helper and each kind of import. Extend them for a new one.
const FILES: &[(&str, &str)] = &[
    (
        "hooks/main.ts",
        r#"import type { Context } from "rehook";
import data from "../data.json" with { type: "json" };
import same from "../data";
import { pages } from "./lib";
import { Kind } from "./lib/kind.js";
import typed from "./both";
import plain from "./other.mjs";
import shadowed from "./both.json";
import indexed from "./both/";
import scripted from "./script";

export default async function (event: any, ctx: Context) {
  if (event.type === "throw") new URL(...[event.type]);
  const get = (name: string) => ctx.http.get(`https://a.test/${name}`);
  const seen = await ctx.step.run("a", async () => {
    const seen: number[] = [];
    await get("first");
    await get("awaited");
    outer: for await (const page of pages(get)) seen.push(page);
    for await (const _ of [null]) get("iterated");
    return seen;
  });
  await get("outside");
  const imported = [Kind.Paid, typed, plain, shadowed, indexed, scripted];
  return [seen, `${data.id}`, data === same, imported, new Set([new Date(0).getTime()]).size];
}
"#,
    ),
    (
        "hooks/lib/index.ts",
        r#"export async function* pages(get: Function) {
  yield* [1, 2];
  get("delegated");
}
"#,
    ),
    ("hooks/lib/kind.ts", "export enum Kind { Open, Paid }\n"),
    ("hooks/both.ts", "export default 'ts';\n"),
    ("hooks/both.json", "\"json\"\n"),
    ("hooks/both/index.js", "export default 'index';\n"),
    ("hooks/other.mts", "export default 'mts' as string;\n"),
    ("hooks/script.js", "export default 'js';\n"),
    ("data.json", "{ \"id\": 9007199254740993 }\n"),
];

/// Rehook 0.1.0 compiled this program. Never regenerate or edit it: add a file for a new format.
const FORMAT_1: &str = include_str!("frozen/format_1.json");

async fn run_format_1(event_type: &str) -> Finished {
    let program: Program = serde_json::from_str(FORMAT_1).unwrap();
    let mut start = start();
    start.event.event_type = event_type.into();
    drive(&sandbox(), &Script::new(program), start, usual_answer).await
}

/// Before accepting a new snapshot, freeze a program of the last release unless one covers it.
#[tokio::test]
async fn the_compilers_output_is_unchanged() {
    let program = compile(FILES).await.unwrap();
    let mut text = format!("entry: {}\n", program.entry);
    for (file, module) in &program.modules {
        assert!(FILES.contains(&(file, &module.source)));
        write!(text, "\n== {file}\n{}", module.javascript).unwrap();
        writeln!(text, "-- source map: ({})", module.source_map).unwrap();
    }
    insta::assert_snapshot!(text);
}

#[tokio::test]
async fn a_program_of_format_1_runs_and_keeps_its_steps() {
    let finished = run_format_1("run").await;
    let imported = json!([1, "ts", "mts", "json", "index", "js"]);
    let expected = json!([[1, 2], "9007199254740993", true, imported, 1]);
    assert_eq!(finished.output(), expected);

    let scopes = finished.requests.iter().filter_map(|it| match &it.op {
        Op::Http(http) => Some((http.url.rsplit('/').next()?, it.scope.as_str())),
        _ => None,
    });
    let expected = [
        ("first", "a"),
        ("awaited", "a"),
        ("delegated", "a"),
        ("iterated", "a"),
        ("outside", ""),
    ];
    assert_eq!(Vec::from_iter(scopes), expected);
}

#[tokio::test]
async fn an_error_in_a_program_of_format_1_points_at_its_source() {
    let finished = run_format_1("throw").await;
    let location = finished.error().location.as_ref().unwrap();
    assert_eq!(location.to_string(), "hooks/main.ts:13:35");
    assert!(location.text.contains("new URL"));
}
