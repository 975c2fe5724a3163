//! `serve`: its files, its ports and its signals.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::{Outcome, Project, Receiver, Running, eventually};

fn mode(project: &Project, file: &str) -> u32 {
    fs::metadata(project.path.join(file))
        .unwrap()
        .permissions()
        .mode()
        & 0o777
}

/// A server with one attempt under way, which lasts until the receiver stops holding.
fn busy_server(receiver: &Receiver) -> (Project, Running) {
    let project = Project::with_hook(&receiver.post("/ship", "order.id"));
    let server = project.serve();
    receiver.hold(true);
    project.run("trigger shop orders/create").succeeds();
    eventually("the hook's request", || receiver.requests("/ship").pop());
    (project, server)
}

#[test]
fn the_state_is_private_and_lasts_over_a_restart() {
    let project = Project::with_hook("");
    let server = project.serve();
    assert_eq!(mode(&project, ".rehook"), 0o700);
    assert_eq!(project.read(".rehook/.gitignore"), "*\n");
    for file in ["admin-token", "secret.key", "server.json"] {
        assert_eq!(mode(&project, &format!(".rehook/{file}")), 0o600, "{file}");
    }
    let (token, url) = (project.read(".rehook/admin-token"), project.server_url());
    server
        .stop()
        .succeeds()
        .says(&format!("shop {url}/in/shop"))
        .never_says(token.trim());
    assert!(!project.path.join(".rehook/server.json").exists());

    let _server = project.serve();
    assert_eq!(project.read(".rehook/admin-token"), token);
    project.run("hooks").succeeds().says("ship enabled");
}

#[test]
fn secrets_from_the_environment_are_not_written() {
    let project = Project::with_hook("");
    let token = ("REHOOK_ADMIN_TOKEN", "t".repeat(40));
    let key = ("REHOOK_SECRET_KEY", format!("{}=", "A".repeat(43)));
    let mut serve = project.command("serve --listen 127.0.0.1:0");
    let _server = Running::server(serve.envs([token.clone(), key]));
    assert!(!project.path.join(".rehook/admin-token").exists());
    assert!(!project.path.join(".rehook/secret.key").exists());
    project.run("usage").exits(1).says("REHOOK_ADMIN_TOKEN");
    Outcome::of(project.command("usage").envs([token]))
        .succeeds()
        .says("0 actions");
}

#[test]
fn a_malformed_key_is_refused() {
    let project = Project::with_hook("");
    let outcome = Outcome::of(
        project
            .command("serve")
            .env("REHOOK_SECRET_KEY", "too-short"),
    );
    outcome.exits(1).says("32 bytes").never_says("too-short");
}

#[test]
fn a_second_server_leaves_the_first_alone() {
    let project = Project::with_hook("return 1;");
    let _server = project.serve();
    let (announced, hooks) = (project.read(".rehook/server.json"), project.json("hooks"));
    project.set_hook("return 2;");
    project.run("serve --listen 127.0.0.1:0").exits(1);
    let mut beside = project.command("serve --listen 127.0.0.1:0 --database other.db");
    Running::server(&mut beside)
        .stop()
        .succeeds()
        .says("Another server");
    assert_eq!(project.read(".rehook/server.json"), announced);
    assert_eq!(project.json("hooks"), hooks);
}

#[test]
fn a_busy_port_is_named_with_the_remedy() {
    let (project, receiver) = (Project::with_hook(""), Receiver::start());
    let address = receiver.url.trim_start_matches("http://");
    project
        .run(&format!("serve --listen {address}"))
        .exits(1)
        .says(address)
        .says("--listen");
    assert!(!project.path.join(".rehook/server.json").exists());
    project
        .run("serve --listen 4700")
        .exits(2)
        .says("127.0.0.1:4700");
}

#[test]
fn a_variable_overrides_the_file_and_a_flag_overrides_both() {
    let project = Project::with_hook("");
    project.edit(
        "rehook.toml",
        "[server]",
        "[server]\npublic_url = 'https://file.example'",
    );
    let printed = |flags: &str, variable: &str| {
        let mut serve = project.command(&format!("serve --listen 127.0.0.1:0 {flags}"));
        Running::server(serve.env("REHOOK_PUBLIC_URL", variable)).stop()
    };
    printed("", "").says("https://file.example/in/shop");
    printed("", "https://variable.example/").says("https://variable.example/in/shop");
    printed(
        "--public-url https://flag.example/a",
        "https://variable.example",
    )
    .says("https://flag.example/a/in/shop");
}

#[test]
fn the_ingest_listener_takes_deliveries_and_serves_no_api() {
    let project = Project::with_hook("");
    let mut serve = project.command("serve --listen 127.0.0.1:0 --ingest-listen 127.0.0.1:0");
    let mut server = Running::server(&mut serve);
    let printed = server.wait_for("/in/shop").stdout;
    let url = printed
        .split_whitespace()
        .find_map(|word| word.strip_suffix("/in/shop"))
        .unwrap();
    assert_ne!(url, project.server_url());
    project
        .run(&format!("trigger shop orders/create --url {url}"))
        .succeeds();
    let token = project.read(".rehook/admin-token");
    project
        .run(&format!("usage --url {url} --token {token}"))
        .exits(1);
}

#[test]
fn a_signal_lets_attempts_finish() {
    let receiver = Receiver::start();
    let (project, mut server) = busy_server(&receiver);
    server.signal(Signal::TERM);
    server.wait_for("stopping");
    receiver.hold(false);
    server.end().succeeds();
    assert_eq!(project.runs("--status succeeded").len(), 1);
}

#[test]
fn a_second_signal_exits_at_once() {
    let receiver = Receiver::start();
    let (_project, mut server) = busy_server(&receiver);
    server.signal(Signal::INT);
    server.wait_for("stopping");
    server.signal(Signal::INT);
    server.end().exits(1).says("exiting at once");
}
