//! `rehook demo`

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Project, Running};

/// The demo makes its folder in the project's `tmp`.
fn demo(project: &Project, arguments: &str) -> Command {
    let temporary = project.path.join("tmp");
    fs::create_dir_all(&temporary).unwrap();
    let mut command = project.command(&format!("demo {arguments}"));
    command.env("TMPDIR", temporary);
    command
}

fn folders_left(project: &Project) -> usize {
    fs::read_dir(project.path.join("tmp")).unwrap().count()
}

fn items(page: &Value) -> &[Value] {
    page["items"].as_array().unwrap()
}

#[test]
fn the_demo_plays_an_outage_and_ctrl_c_leaves_nothing_behind() {
    let project = Project::empty();
    let mut running = Running::start(&mut demo(&project, "--listen 127.0.0.1:0"));
    let welcome = running.wait_for("Ctrl-C");
    let welcome = welcome.says("/sign-in/").says("Three things to try");
    let errors = welcome.suggestion("errors");
    project.run(&errors).succeeds().says("422").says("503");

    let ask = |command: &str| project.json(&errors.replacen("errors", command, 1));
    let failed = ask("runs --hook fulfil --status failed --limit 1");
    let run = items(&failed)[0]["id"].as_str().unwrap();
    let inspect = errors.replacen("errors", &format!("inspect {run}"), 1);
    project.run(&inspect).says("tagsAdd").says("postal_code");
    assert!(items(&ask("runs --status succeeded --to 24h")).len() > 5);
    let quarantined = items(&ask("quarantine shop")).len() as u64;
    let gaps = ask("reconcile shop --from 24h --dry-run")["gaps"].as_u64();
    assert!(quarantined > 0 && gaps > Some(quarantined), "{gaps:?}");
    assert!(items(&ask("runs --origin reconciled")).is_empty());

    running.signal(Signal::INT);
    let ended = running.end().succeeds();
    assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
    assert_eq!(folders_left(&project), 0);
}

#[test]
fn the_demo_ignores_the_folder_and_the_variables_and_gets_round_a_busy_port() {
    let project = Project::empty();
    project.write("rehook.toml", "not even TOML");
    // If this fails, the port is just as busy.
    let _default_port = TcpListener::bind("127.0.0.1:4700");
    let mut command = demo(&project, "--json");
    command.env("REHOOK_DATABASE", project.path.join("real.db"));
    for name in ["URL", "LISTEN", "SECRET_KEY", "ADMIN_TOKEN", "WORKSPACE"] {
        command.env(format!("REHOOK_{name}"), "of no use");
    }
    let mut running = Running::start(&mut command);
    let started = running.wait_for("}\n").json();
    let [url, link, folder] = ["url", "link", "folder"].map(|key| started[key].as_str().unwrap());
    assert!(link.starts_with(&format!("{url}/sign-in/")), "{link}");
    let hooks = project.run(&format!("hooks --dir '{folder}'"));
    hooks.succeeds().says("fulfil").says("accounting");

    running.signal(Signal::HUP);
    running.end().succeeds();
    assert_eq!(folders_left(&project), 0);
    assert_eq!(fs::read_dir(&project.path).unwrap().count(), 2);
}

#[test]
fn a_demo_that_is_stopped_while_it_plays_cleans_up() {
    let project = Project::empty();
    let mut running = Running::start(&mut demo(&project, "--listen 127.0.0.1:0"));
    running.wait_for("Playing");
    running.stop().succeeds();
    assert_eq!(folders_left(&project), 0);
}

#[test]
fn an_address_that_was_asked_for_is_never_swapped_for_another() {
    let project = Project::empty();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = project.run(&format!("demo --listen {}", taken.local_addr().unwrap()));
    busy.exits(1).says("cannot listen on");
    let portless = project.run("demo --listen 4700");
    portless.exits(2).says("write it like 127.0.0.1:4700");
}
