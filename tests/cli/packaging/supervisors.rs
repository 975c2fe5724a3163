//! The commands in the systemd unit and the Dockerfile, run as plain processes.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use super::{BINARY, in_repository};
use crate::harness::{Outcome, Project, Running, eventually};

/// What the unit runs for `key`, with the project as its working directory.
fn unit(project: &Project, key: &str) -> Command {
    let text = fs::read_to_string(in_repository("packaging/rehook.service")).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(key));
    let line = line.unwrap().replace("/usr/bin/rehook", r#""$BINARY""#);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("exec {line}")]);
    command.current_dir(&project.path).env_clear();
    command.envs([("BINARY", BINARY), ("REHOOK_LISTEN", "127.0.0.1:0")]);
    command
}

#[test]
fn the_unit_starts_in_an_empty_folder_and_says_when_it_is_ready() {
    let project = Project::empty();
    let socket = project.path.join("notify");
    let systemd = UnixDatagram::bind(&socket).unwrap();
    systemd.set_nonblocking(true).unwrap();
    Outcome::of(&mut unit(&project, "ExecStartPre=")).succeeds();
    let server = Running::start(unit(&project, "ExecStart=").env("NOTIFY_SOCKET", socket));

    let mut message = [0; 64];
    let length = eventually("the notice", || systemd.recv(&mut message).ok());
    assert_eq!(message[..length].trim_ascii(), b"READY=1");
    project.run("trigger shop orders/create").succeeds();

    project.edit("rehook.toml", "[hooks.orders]", "[hooks.renamed]");
    Outcome::of(&mut unit(&project, "ExecReload=")).succeeds();
    project.run("hooks").says("renamed");
    server.stop().succeeds();
}

#[test]
fn the_unit_never_puts_the_sample_in_place_of_a_deployment() {
    let project = Project::with_hook("");
    project.serve().stop().succeeds();
    fs::remove_file(project.path.join("rehook.toml")).unwrap();
    Outcome::of(&mut unit(&project, "ExecStartPre=")).succeeds();
    assert!(!project.path.join("rehook.toml").exists());
}

#[test]
fn the_images_health_check_passes_only_while_the_server_is_ready() {
    let text = fs::read_to_string(in_repository("Dockerfile")).unwrap();
    let text = text.replace("\\\n", "");
    let line = text.lines().find(|line| line.starts_with("HEALTHCHECK"));
    let (_, words) = line.unwrap().split_once(" CMD ").unwrap();
    let words: Vec<String> = serde_json::from_str(words).unwrap();

    let project = Project::with_hook("");
    let serve = "serve --listen 127.0.0.1:0 --shutdown-delay 5m";
    let server = Running::server(&mut project.command(serve));
    let url = project.server_url();
    let mut check = Command::new(&words[0]);
    check.args(&words[1..]);
    check.env("REHOOK_LISTEN", url.trim_start_matches("http://"));
    let mut ends_with = |status| (Outcome::of(&mut check).status == Some(status)).then_some(());
    eventually("a pass", || ends_with(0));
    server.signal(rustix::process::Signal::TERM);
    eventually("a failure", || ends_with(1));
}
