//! Bulk replay and retry, `batch`, `errors` and `hooks`.

use std::io::Write;

use rustix::process::Signal;

use crate::harness::{FAILS, Outcome, Project, Receiver, Running, id_in, terminal};

const REPLAY: &str = "replay --hook ship --status Failed";

/// Three runs that posted to `/mail` and then failed, and a fix that is deployed.
fn after_an_outage(app: &Receiver) -> (Project, Running) {
    let mail = app.post("/mail", "order.id");
    let project = Project::with_hook(&(mail.clone() + FAILS));
    let server = project.serve();
    project.deliver_orders(3);
    project.deploy_hook(&(mail + &app.post("/ship", "order.id")));
    (project, server)
}

#[test]
fn the_preview_tells_what_would_repeat_and_how_to_avoid_it() {
    let app = Receiver::start();
    let (project, _server) = after_an_outage(&app);
    let preview = project
        .run(&format!("{REPLAY} --from 1h --dry-run"))
        .succeeds();
    let preview = preview
        .says("runs with status failed, from 20")
        .says("3 match 3 will run")
        .says("would happen again: 3 POST 127.0.0.1")
        .says("rehook retry --hook ship");
    assert_eq!(project.json(&format!("{REPLAY} --dry-run"))["count"], 3);
    assert_eq!(project.runs("").len(), 3);

    let offered = preview.suggestion("replay") + " --yes";
    project
        .run(&offered)
        .succeeds()
        .says("completed")
        .says("3 succeeded");
    assert_eq!(
        (app.requests("/mail").len(), app.requests("/ship").len()),
        (3, 3)
    );
    project
        .run(&offered)
        .succeeds()
        .says("3 skipped: already_replayed")
        .says("Nothing to replay");
    let again = project.json(&format!("{REPLAY} --include already_replayed --dry-run"));
    assert_eq!(again["count"], 3);
    project
        .run("audit")
        .succeeds()
        .says("batch.start")
        .says("deploy");
    project.run("usage").succeeds().says("6 actions used");
}

#[test]
fn a_bulk_retry_continues_the_same_runs() {
    let app = Receiver::start();
    let (project, _server) = after_an_outage(&app);
    let batch = project.json("retry --hook ship --unresolved --yes");
    assert_eq!(batch["tally"]["succeeded"], 3);
    assert_eq!(
        (project.runs("").len(), app.requests("/mail").len()),
        (3, 3)
    );
    project
        .run("batch list")
        .succeeds()
        .says("retry completed 3 3 succeeded");
}

#[test]
fn with_no_terminal_nothing_starts_without_yes() {
    let (project, _server) = after_an_outage(&Receiver::start());
    project
        .run(REPLAY)
        .exits(2)
        .says("3 will run")
        .says("add --yes");
    project.run("batch list").says("No batches");
}

#[test]
fn a_terminal_is_asked_and_only_yes_starts() {
    let app = Receiver::start();
    let (project, _server) = after_an_outage(&app);
    let answer = |reply: &str| {
        let (mut person, program) = terminal();
        writeln!(person, "{reply}").unwrap();
        Outcome::of(project.command(REPLAY).stdin(program)).says("Replay 3 runs? [y/N]")
    };
    answer("").exits(1).says("Nothing was started");
    answer("Y").succeeds().says("3 succeeded");
}

#[test]
fn ctrl_c_leaves_the_batch_running_and_says_how_to_cancel() {
    let app = Receiver::start();
    let (project, _server) = after_an_outage(&app);
    let mut replay = Running::start(&mut project.command(&format!("{REPLAY} --yes --rate 1/h")));
    let batch = id_in(&replay.wait_for("Started").stdout, "bat_");
    replay.signal(Signal::INT);
    let interrupted = replay.end().exits(1).says("keeps running");

    let state_after = |verb| project.json(&format!("batch {verb} {batch}"))["state"].clone();
    assert_eq!(state_after("show"), "running");
    assert_eq!(state_after("pause"), "paused");
    assert_eq!(state_after("resume"), "running");
    project
        .run(&interrupted.suggestion("batch cancel"))
        .succeeds();
    project
        .run(&format!("batch show {batch} --wait"))
        .exits(1)
        .says("cancelled")
        .says("dropped");
    assert_eq!(
        project.json(&format!("batch dismiss {batch}"))["dismissed"],
        true
    );
}

#[test]
fn a_batch_whose_runs_fail_fails_the_command() {
    let project = Project::with_hook(FAILS);
    let _server = project.serve();
    project.deliver_orders(2);
    let outcome = project
        .run(&format!("{REPLAY} --yes --no-pause-on-failures"))
        .exits(1);
    project
        .run(&outcome.says("2 failed").suggestion("errors"))
        .says("out of stock");
}

#[test]
fn each_error_group_comes_with_the_command_that_replays_it() {
    let body = "throw new Error(order.id < 3 ? `no sku in ${order.id}` : 'no address');";
    let project = Project::with_hook(body);
    let _server = project.serve();
    project.deliver_orders(3);
    let errors = project
        .run("errors")
        .succeeds()
        .says("2 runs of ship")
        .says("1 run of ship");
    assert_eq!(project.json("errors --hook ship")["items"][0]["count"], 2);
    assert_eq!(project.json("errors")["items"][0]["hook"], "ship");

    project.deploy_hook("");
    project
        .run(&(errors.suggestion("replay") + " --yes"))
        .succeeds()
        .says("2 succeeded");
    project
        .run("errors")
        .says("no address")
        .never_says("no sku");
}

#[test]
fn what_a_disabled_hook_missed_is_replayed_once_it_is_enabled() {
    let project = Project::with_hook("");
    let _server = project.serve();
    project.run("hooks disable ship").succeeds();
    project.run("hooks list").says("ship disabled");
    project.deliver_orders(2);
    let enabled = project.run("hooks enable ship").succeeds();
    project
        .run(&(enabled.suggestion("replay") + " --yes"))
        .succeeds()
        .says("2 succeeded");
    project.run("hooks enable shp").exits(1).says("no hook");
}

#[test]
fn unclear_selections_are_wrong_usage() {
    let project = Project::empty();
    for (arguments, cause) in [
        ("--status broken", "not a status"),
        ("--status ''", "not a status"),
        ("--resource-id ''", "empty"),
        ("--from 03/04/2026", "ambiguous"),
        ("--from 2026-04-03 --to 2026-03-04", "reversed"),
        ("--stauts failed", "--status"),
        ("--unresolved=maybe", "neither"),
        ("--include not_finished", "only these"),
        ("--rate 0", "not a rate"),
        ("--print", "cannot be used with"),
        ("--force", "cannot be used with"),
        ("run_0000000000001", "cannot be used with"),
    ] {
        project
            .run(&format!("replay --hook ship --dry-run {arguments}"))
            .exits(2)
            .says(cause);
    }
    project.run("replay").exits(2);
    project.run("retry --status failed --yes").exits(2);
}
