//! What commands say where a person would otherwise go wrong.

use std::io::{Read, Write};
use std::process::Command;

use crate::harness::{FAILS, Outcome, Project, Receiver, Running, terminal};

/// A hook that has tagged one order, and then failed at the warehouse, which is well again.
fn half_done(app: &Receiver) -> (Project, Running) {
    let project = Project::with_hook(&(app.post("/tag", "1") + &app.post("/ship", "1")));
    let server = project.serve();
    app.answer("/ship", 422, "no");
    project.deliver_orders(1);
    app.answer("/ship", 200, "yes");
    (project, server)
}

/// Answers any question with no, and gives what the terminal showed.
#[track_caller]
fn declining_at_a_terminal(mut command: Command, status: i32) -> String {
    let (mut person, program) = terminal();
    writeln!(person, "n").unwrap();
    let stream = || program.try_clone().unwrap();
    command.stdin(stream()).stdout(stream()).stderr(stream());
    let mut child = command.spawn().unwrap();
    drop((command, program));
    let mut shown = Vec::new();
    // A terminal ends with an error, once its other side is closed.
    let _ = person.read_to_end(&mut shown);
    let shown = String::from_utf8_lossy(&shown).into_owned();
    assert_eq!(child.wait().unwrap().code(), Some(status), "{shown}");
    shown
}

#[test]
fn neither_command_that_errors_suggests_repeats_a_write() {
    for verb in ["retry", "replay"] {
        let app = Receiver::start();
        let (project, _server) = half_done(&app);
        let suggested = project.run("errors").suggestion(verb) + " --yes";
        project.run(&suggested).succeeds().says("1 succeeded");
        assert_eq!(app.requests("/tag").len(), 1, "{suggested}");
    }
}

#[test]
fn replaying_one_run_says_what_would_happen_twice_and_asks_a_terminal() {
    let app = Receiver::start();
    let (project, _server) = half_done(&app);
    let replay = || format!("replay {} --wait", project.latest_run());
    let shown = declining_at_a_terminal(project.command(&replay()), 1);
    assert!(shown.contains("1 POST"), "{shown}");
    assert!(shown.contains("--skip-completed"), "{shown}");
    assert_eq!(app.requests("/tag").len(), 1);

    for flag in [" --yes", " --json"] {
        declining_at_a_terminal(project.command(&(replay() + flag)), 0);
    }
    assert_eq!(app.requests("/tag").len(), 3);
}

#[test]
fn a_program_that_reads_a_replays_output_is_warned_and_not_asked() {
    let app = Receiver::start();
    let (project, _server) = half_done(&app);
    let (mut person, program) = terminal();
    writeln!(person, "n").unwrap();
    let replay = format!("replay {} --wait", project.latest_run());
    let replayed = Outcome::of(project.command(&replay).stdin(program));
    let replayed = replayed.succeeds().says("would happen again: 1 POST");
    assert!(replayed.stdout.starts_with("POST "), "{}", replayed.stdout);
}

#[test]
fn running_the_old_code_after_a_fix_was_saved_is_pointed_out() {
    let project = Project::with_hook(FAILS);
    let _server = project.serve();
    project.deliver_orders(1);
    let commands = [
        format!("retry {} --wait", project.latest_run()),
        "replay --hook ship --dry-run".to_owned(),
        "rehearse --hook ship".to_owned(),
        "test ship --type orders/create".to_owned(),
    ];
    project.set_hook("return 1;");
    for command in &commands {
        project.run(command).says("the folder's differs");
    }
    project.run("deploy").succeeds();
    project.run(&commands[0]).succeeds().never_says("differs");
}

#[test]
fn a_deploy_tells_of_mail_settings_and_of_what_needs_a_restart() {
    let project = Project::with_hook("");
    let _server = project.serve();
    let email = "[email]\nsmtp_url = 'smtp://127.0.0.1:1'\nfrom = 'a@example.com'\n# New\n[server]";
    project.edit("rehook.toml", "[server]", email);
    let deployed = project.run("deploy").succeeds();
    deployed
        .says("changed settings email")
        .never_says("restart");
    project.edit("rehook.toml", "127.0.0.0/8", "127.0.0.1");
    let deployed = project.run("deploy").succeeds();
    deployed.says("restart the server").never_says("email");
}

#[test]
fn an_app_that_refuses_a_signature_leads_to_the_secret_that_signed() {
    let app = Receiver::start();
    app.answer("/app", 401, "bad signature");
    let project = Project::with_hook("");
    let forward = format!("forward = '{}/app'", app.url);
    project.edit("rehook.toml", r#"script = "hooks/ship.ts""#, &forward);
    project.edit("rehook.toml", r#"SECRET}""#, r#"SECRET}", "rotated""#);
    let _server = project.serve();
    let event = project.deliver("{}");
    project.run("errors").says("put the app's own first");
    let send = format!("send {event} --to {}/app", app.url);
    project.run(&send).exits(1).says("give it with --secret");
}

#[test]
fn a_topic_that_would_match_nothing_is_noticed() {
    let project = Project::with_hook("");
    project.edit("rehook.toml", "retry = []", "topics = ['ORDERS_CREATE']");
    project.run("check").exits(1).says("as orders/create");
    project.edit("rehook.toml", "ORDERS_CREATE", "orders/create");
    let _server = project.serve();
    project.run("trigger shop ORDERS_CREATE").exits(2);
    project
        .run("trigger shop order/create")
        .says("No hook runs on it");
    project
        .run("trigger shop orders/create")
        .says("See what it did");
}

#[test]
fn a_command_that_lacks_something_says_where_to_get_it() {
    let project = Project::with_hook("");
    project
        .run("check --dir hooks")
        .exits(1)
        .says("inside the project folder");
    let _server = project.serve();
    project
        .run("retry --unresolved")
        .exits(2)
        .says("give --hook");
    project.run("inspect 1001").exits(1).says("--resource-id");
    project
        .run("errors --hook shpi")
        .exits(1)
        .says("rehook hooks");
    project.run("quarantine").succeeds().says("is empty");
}
