//! The README's commands.
//!
//! The demo is run. The suite can neither run itself nor wait for a release build, so `scripts/test`
//! is shown to be what CI runs, and the two cargo commands to select the binary that is under test.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::page::Page;
use super::tree;
use crate::harness::{Outcome, Project, Running};

const RUN: &str = "cargo run -- demo";
const TEST: &str = "scripts/test";
const INSTALL: &str = "cargo install --locked --path .";

#[test]
fn the_readme_has_no_command_but_those_tested_here() {
    let readme = Page::read("README.md");
    let lines = readme.blocks().flat_map(|it| it.text.lines());
    let lines = lines.map(|line| line.split('#').next().unwrap().trim());
    let is_command = |it: &&str| {
        ["cargo ", "rehook ", "scripts/"]
            .iter()
            .any(|start| it.starts_with(start))
    };
    let spans = readme.spans().map(String::as_str).filter(is_command);
    assert_eq!(lines.chain(spans).collect::<Vec<_>>(), [RUN, TEST, INSTALL]);
}

#[test]
fn the_run_command_prints_a_sign_in_link_and_three_things_to_try() {
    let project = Project::empty();
    let mut command = project.command(RUN.strip_prefix("cargo run -- ").unwrap());
    let mut demo = Running::start(command.env("TMPDIR", &project.path));
    let welcome = demo.wait_for("Ctrl-C");
    welcome.says("/sign-in/").says("Three things to try");
    demo.stop().succeeds();
}

#[test]
fn cargo_run_and_cargo_install_select_this_binary() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata = Outcome::of(cargo.current_dir(tree::root()))
        .succeeds()
        .json();
    let packages = metadata["packages"].as_array().unwrap();
    let defaults = packages.iter().filter_map(|it| it["default_run"].as_str());
    assert_eq!(defaults.collect::<Vec<_>>(), ["rehook"]);

    let manifest = tree::root().join("Cargo.toml");
    let is_at_root = |it: &&Value| it["manifest_path"].as_str() == manifest.to_str();
    let targets = &packages.iter().find(is_at_root).unwrap()["targets"];
    let targets = targets.as_array().unwrap().iter();
    let binaries = targets.filter(|it| it["kind"][0] == "bin");
    let binaries: Vec<_> = binaries.map(|it| &it["name"]).collect();
    assert_eq!(binaries, ["rehook"]);
    assert!(tree::root().join("Cargo.lock").exists());
}

#[test]
fn the_test_command_is_the_one_that_ci_runs() {
    let ci = fs::read_to_string(tree::root().join(".ci/run")).unwrap();
    assert!(ci.lines().any(|line| line == TEST), "{ci}");
}
