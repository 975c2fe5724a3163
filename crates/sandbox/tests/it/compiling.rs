use rehook_model::script::CompileError;
use rehook_sandbox::Script;
use serde_json::json;

use crate::server::{compile, drive, sandbox, start, usual_answer};

const HOOK: &str = "export default () => 1;";

async fn refused(files: &[(&str, &str)]) -> (CompileError, String) {
    let error = compile(files).await.unwrap_err();
    assert!(error.remedy.is_some(), "{error:?}");
    let location = error
        .location
        .as_ref()
        .unwrap_or_else(|| panic!("{error:?}"));
    let place = format!("{}:{}", location.file, location.line);
    (error, place)
}

#[tokio::test]
async fn relative_imports_are_followed_in_every_spelling() {
    let entry = r#"
        import type { Context } from "rehook";
        import { Event } from "rehook";
        import { type Stats } from "node:fs";
        import { a, fromB } from "./a";
        import b, { again } from "./b.js";
        import * as dir from "../lib";
        import plain from "./plain.js";
        import data from "./data.json" with { type: "json" };
        enum Size { Small, Large }
        export default (event: Event, ctx: Context) =>
            [a, fromB(), b(), again, dir.deep, plain, `${data.id}`, Size.Large];"#;
    let program = compile(&[
        ("hooks/main.ts", entry),
        ("hooks/a.ts", "import b from './b.ts'; export const a = 1, fromB = () => b();"),
        ("hooks/b.ts", "import { a } from './a'; export default () => a + 1; import p from './plain'; export { p as again };"),
        ("hooks/plain.js", "export default await Promise.resolve('plain');"),
        ("hooks/data.json", "{\"id\": 820982911946154508}"),
        ("lib/index.ts", "export * from './deep'; export * from '.';"),
        ("lib/deep.ts", "export const deep: string = 'deep';"),
    ])
    .await
    .unwrap();
    assert_eq!(program.modules.len(), 7);

    let finished = drive(&sandbox(), &Script::new(program), start(), usual_answer).await;
    let expected = json!([1, 2, 2, "plain", "deep", "plain", "820982911946154508", 1]);
    assert_eq!(finished.output(), expected);
}

#[tokio::test]
async fn mistakes_are_refused_at_their_line() {
    let cases = [
        ("const x = ;", "Unexpected token"),
        ("let a; let a;", "already been declared"),
        ("const pattern = /(/;", "regular expression"),
        ("import 'lodash';", "Cannot import \"lodash\""),
        ("import unused from 'lodash';", "Cannot import \"lodash\""),
        ("export * from 'node:fs';", "Cannot import \"node:fs\""),
        ("import { http } from 'rehook'; http();", "holds only types"),
        ("import './absent';", "Cannot find \"./absent\""),
        ("import '../outside';", "outside the project folder"),
        (
            "import { b } from './lib'; b();",
            "lib.ts does not export \"b\"",
        ),
        (
            "export { Shape } from './lib';",
            "lib.ts does not export \"Shape\"",
        ),
        (
            "import lib from './lib'; lib();",
            "lib.ts has no default export",
        ),
        ("await import('./lib');", "import()"),
        ("await using file = open();", "await using"),
        (
            "function mark() {} @mark class A {}",
            "engine cannot compile",
        ),
    ];
    for (line, expected) in cases {
        let source = format!("// A comment.\n\n{line}\n{HOOK}");
        let lib = "export const a = 1; export interface Shape {}";
        let (error, place) = refused(&[("hook.ts", &source), ("lib.ts", lib)]).await;
        assert!(error.message.contains(expected), "{line}: {error:?}");
        assert_eq!(place, "hook.ts:3", "{line}");
        assert_eq!(error.location.unwrap().text, line);
    }
}

#[tokio::test]
async fn a_mistake_in_an_imported_file_names_that_file() {
    let entry = format!("import './data.json';{HOOK}");
    let (_, place) = refused(&[("hook.ts", &entry), ("data.json", "{\n\"a\": 1,\n}")]).await;
    assert_eq!(place, "data.json:3");
}

#[tokio::test]
async fn an_entry_must_exist_inside_the_project_and_have_a_default_export() {
    let (error, _) = refused(&[("hook.ts", "export const hook = 1;")]).await;
    assert_eq!(error.message, "hook.ts has no default export");

    let outside = compile(&[("../hook.ts", HOOK)]).await.unwrap_err();
    assert!(outside.message.contains("not inside the project folder"));
    let absent = sandbox()
        .compile("./hooks//a.ts", |_| Ok(None))
        .await
        .unwrap_err();
    assert_eq!(absent.message, "The script hooks/a.ts does not exist");
}

#[tokio::test]
async fn a_byte_order_mark_and_crlf_change_nothing() {
    let unix = "const text = `a\nb`;\nexport default () => text;\n";
    let windows = format!("\u{feff}{}", unix.replace('\n', "\r\n"));
    let expected = compile(&[("hook.ts", unix)]).await.unwrap();
    assert_eq!(compile(&[("hook.ts", &windows)]).await.unwrap(), expected);
}

#[tokio::test]
async fn nesting_that_overflows_the_parser_is_refused() {
    let source = format!(
        "export default {}1{};",
        "(".repeat(500_000),
        ")".repeat(500_000)
    );
    let (error, _) = refused(&[("hook.ts", &source)]).await;
    assert_eq!(error.message, "hook.ts is nested too deeply to compile");
}

#[tokio::test]
async fn a_program_over_the_size_limit_is_refused() {
    let entry = format!("import './big';{HOOK}");
    let (error, _) = refused(&[("hook.ts", &entry), ("big.ts", &" ".repeat(6 << 20))]).await;
    assert!(
        error.message.contains("over the limit of 5 MB"),
        "{error:?}"
    );
}

#[tokio::test]
async fn curly_quotes_and_backslashes_get_their_own_remedy() {
    for (source, remedy) in [
        ("export default () => “hello”;", "straight"),
        (r"export { default } from '.\lib';", "forward slashes"),
        (r"export { default } from '..\\lib';", "forward slashes"),
    ] {
        let (error, _) = refused(&[("a.ts", source)]).await;
        assert!(error.remedy.unwrap().contains(remedy), "{source}");
    }
}
