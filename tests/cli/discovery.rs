//! Which server a command talks to, and which token it sends.

use serde_json::{Value, json};

use crate::harness::{FAILS, Outcome, Project, Receiver};

fn got_a_token(receiver: &Receiver) -> bool {
    let requests = receiver.requests("/");
    requests
        .iter()
        .any(|request| request.headers.contains_key("authorization"))
}

#[test]
fn with_no_server_a_command_says_how_to_start_one() {
    let project = Project::with_hook("");
    project
        .run("deploy")
        .exits(1)
        .says("no server is running")
        .says("rehook serve");
    project.run("runs").exits(1).says("no database yet");
}

#[test]
fn dir_finds_the_server_from_anywhere() {
    let (project, elsewhere) = (Project::with_hook(""), Project::empty());
    let _server = project.serve();
    let dir = format!("--dir '{}'", project.path.display());
    let sent = elsewhere
        .run(&format!("trigger shop orders/create {dir}"))
        .succeeds();
    elsewhere
        .run(&sent.suggestion("inspect"))
        .succeeds()
        .says("orders/create");
}

#[test]
fn the_folders_server_gets_the_admin_token_under_any_local_name() {
    let project = Project::with_hook("");
    let _server = project.serve();
    let url = project.server_url().replace("127.0.0.1", "localhost");
    Outcome::of(project.command("usage").env("REHOOK_URL", url)).succeeds();
}

#[test]
fn another_server_needs_its_own_token() {
    let (mine, other) = (Project::with_hook(FAILS), Project::with_hook(FAILS));
    let _servers = (mine.serve(), other.serve());
    let replay = format!(
        "replay {} --forward {}",
        other.deliver("{}"),
        other.server_url()
    );
    mine.run(&replay).exits(1).says("--token");
    mine.run(&format!("{replay} --token wrong")).exits(1);
    assert_eq!(other.runs("").len(), 1);

    let token = other.read(".rehook/admin-token");
    Outcome::of(mine.command(&replay).env("REHOOK_TOKEN", token)).succeeds();
    assert_eq!(other.runs("").len(), 2);
}

#[test]
fn an_app_that_is_not_rehook_gets_no_token_and_the_user_is_pointed_to_send() {
    let (project, app) = (Project::with_hook(""), Receiver::start());
    let _server = project.serve();
    let event = project.deliver("{}");
    let outcome = project.run(&format!("replay {event} --forward {}/webhooks", app.url));
    outcome
        .exits(1)
        .says(&format!("rehook send <event> --to {}/webhooks", app.url));
    assert!(!got_a_token(&app));
}

#[test]
fn the_same_instance_at_another_port_gets_no_admin_token() {
    let (project, proxy) = (Project::with_hook(""), Receiver::start());
    let _server = project.serve();
    let announced: Value = serde_json::from_str(&project.read(".rehook/server.json")).unwrap();
    let health = json!({"service": "rehook", "version": "1", "instance": announced["instance"]});
    proxy.answer("/healthz", 200, &health.to_string());
    project
        .run(&format!("usage --url {}", proxy.url))
        .exits(1)
        .says("--token");
    assert!(!got_a_token(&proxy));
}

#[test]
fn a_killed_servers_port_is_not_trusted_under_its_next_owner() {
    let (project, next_owner) = (Project::with_hook(""), Receiver::start());
    let server = project.serve();
    project.deliver("{}");
    drop(server);
    project.edit(
        ".rehook/server.json",
        &project.server_url(),
        &next_owner.url,
    );
    let health = json!({"service": "rehook", "version": "1", "instance": "another"});
    next_owner.answer("/healthz", 200, &health.to_string());

    project.run("deploy").exits(1).says("no server is running");
    assert_eq!(project.runs("").len(), 1);
    assert!(!got_a_token(&next_owner));
}

#[test]
fn loopback_is_reached_without_the_proxy() {
    let (project, proxy) = (Project::with_hook(""), Receiver::start());
    let _server = project.serve();
    Outcome::of(project.command("usage").env("http_proxy", &proxy.url)).succeeds();
    assert!(proxy.requests("/").is_empty());
}
