//! The folder's files and `--data`, as Windows and editors save them.

use std::fs;

use crate::harness::{Outcome, Project};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn check_after(change: impl FnOnce(&Project)) -> Outcome {
    let project = Project::with_hook("");
    change(&project);
    project.run("check").exits(1).never_says("hush")
}

fn rename(project: &Project, old: &str, new: &str) {
    fs::rename(project.path.join(old), project.path.join(new)).unwrap();
}

#[test]
fn files_in_utf16_deploy_the_same_project() {
    let project = Project::with_hook("");
    project.write(
        "hooks/ship.ts",
        "export { default } from './crème brûlée';\n",
    );
    project.write("hooks/crème brûlée.ts", "export default () => 'é';\n");
    let _server = project.serve();
    let files = [
        "rehook.toml",
        ".env",
        "hooks/ship.ts",
        "hooks/crème brûlée.ts",
    ];
    let texts = files.map(|file| project.read(file));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for (file, text) in files.iter().zip(&texts) {
            project.write(file, utf16(text, order));
        }
        let deployed = project.run("deploy").succeeds();
        deployed.says("nothing has changed").never_says("restart");
    }
}

#[test]
fn any_line_ending_gives_the_same_values() {
    let project = Project::with_hook("");
    project.write(".env", "# Two lines\nSHOP_SECRET=\"one\ntwo\"\n");
    let _server = project.serve();
    for (old, new) in [("\n", "\r\n"), ("\r\n", "\r")] {
        project.edit(".env", old, new);
        project.edit("rehook.toml", old, new);
        project.run("deploy").succeeds().says("nothing has changed");
    }
}

#[test]
fn data_in_utf16_is_tested_and_delivered_as_utf8() {
    let project = Project::with_hook("return order.name;");
    let _server = project.serve();
    let json = r#"{"id": 7, "name": "Zoë"}"#;
    let event = project.deliver(utf16(json, u16::to_le_bytes));
    assert_eq!(project.run(&format!("inspect {event} --body")).stdout, json);
    let tested = project.json("test ship --type orders/create --data order.json");
    assert_eq!(tested["output"], "Zoë");
}

#[test]
fn data_that_is_not_json_is_explained() {
    let project = Project::with_hook("");
    let _server = project.serve();
    for (data, cause) in [
        ("{\n  “id”: 7}".as_bytes(), "curly quotes"),
        ("{\u{a0}\"id\": 7}".as_bytes(), "no-break"),
        ("{\"name\": \"“Zoë”\",}".as_bytes(), "correct it"),
        (&b"{\n\"name\": \"Zo\xeb\"}"[..], "line 2 is not UTF-8"),
    ] {
        project.write("data.json", data);
        let tested = project.run("test ship --type orders/create --data data.json");
        tested.exits(1).says(cause);
        let sent = project.run("trigger shop orders/create --data data.json");
        sent.succeeds().says(cause).says("sent as it is");
    }
    project.write("data.json", "");
    let sent = project.run("trigger shop orders/create --data data.json");
    sent.exits(1).says("data.json is empty");
}

#[test]
fn another_encoding_is_refused_with_its_line() {
    let append = |file: &'static str, bytes: Vec<u8>| {
        check_after(|it| it.write(file, [it.read(file).into_bytes(), bytes].concat()))
    };
    append(".env", b"NAME=Zo\xeb\n".to_vec()).says("line 2 is not UTF-8");
    append("hooks/ship.ts", b"// Zo\xeb\n".to_vec()).says("line 6 is not UTF-8");
    append(".env", b"A\0=\0B\0\r\0\n\0".to_vec()).says("line 2 has NUL bytes");
}

#[test]
fn pasted_quotes_and_spaces_are_named() {
    check_after(|it| it.edit("rehook.toml", "\"shopify\"", "“shopify”"))
        .says("rehook.toml:5:")
        .says("curly quotes");
    check_after(|it| it.edit("rehook.toml", "provider =", "provider\u{a0}=")).says("no-break");
    for value in ["“hush-hush”", "hush-hush\u{200b}", "\u{a0}hush-hush"] {
        check_after(|it| it.write(".env", format!("# a=“b”\nSHOP_SECRET={value}\r\n")))
            .says(".env:2:")
            .says("would become part of it");
    }
    let project = Project::with_hook("");
    project.write(".env", "SHOP_SECRET='“kept”'\n");
    project.run("check").succeeds();
}

#[test]
fn a_name_that_only_looks_right_is_pointed_out() {
    check_after(|it| rename(it, ".env", ".env.txt")).says("rename it to .env");
    check_after(|it| rename(it, "rehook.toml", "rehook.toml.txt")).says("ends in .txt");
    check_after(|it| it.edit(".env", "SHOP_SECRET", "shop_secret")).says(".env has shop_secret");
    check_after(|it| rename(it, "hooks", "Hooks")).says("has Hooks/ship.ts");
    check_after(|it| {
        it.write("hooks/ship.ts", "export { default } from './lib';");
        it.write("hooks/Lib.js", "export default () => 1;");
    })
    .says("has hooks/Lib.js, whose name differs in letter case");
    check_after(|it| {
        rename(it, "hooks/ship.ts", "hooks/cafe\u{301}.ts");
        it.edit("rehook.toml", "ship.ts", "caf\u{e9}.ts");
    })
    .says("accents");
}
