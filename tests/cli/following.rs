//! `tail` and `dev`.

use rustix::process::Signal;

use crate::harness::{FAILS, Project, Running};

#[test]
fn tail_shows_each_attempt_as_it_ends() {
    let project = Project::with_hook(&format!("console.warn('checking', order.id); {FAILS}"));
    let server = project.serve();
    let mut tail = Running::start(&mut project.command("tail --hook ship"));
    let mut json_tail = Running::start(&mut project.command("tail --json"));
    tail.wait_for("Following");
    json_tail.wait_for("Following");
    project.deliver(r#"{"id":7}"#);

    tail.wait_for("hooks/ship.ts:4")
        .says("failed ship orders/create 7")
        .says("warn checking 7");
    tail.signal(Signal::INT);
    tail.end().succeeds();
    assert_eq!(json_tail.wait_for("}\n").json()["id"], project.latest_run());

    server.stop().succeeds();
    json_tail.end().exits(1).says("the server closed");
}

#[test]
fn dev_deploys_each_save_and_survives_a_broken_one() {
    let project = Project::with_hook("console.log('first version');");
    let mut dev = Running::server(&mut project.command("dev --listen 127.0.0.1:0"));
    dev.wait_for("Watching");

    project.set_hook("const broken = ;");
    dev.wait_for("Nothing was deployed")
        .says("hooks/ship.ts:4:");
    project.deliver("{}");
    dev.wait_for("first version");

    project.set_hook("console.log('second version');");
    dev.wait_for("changed");
    project.deliver("{}");
    dev.wait_for("second version");
    dev.stop().succeeds();
}
