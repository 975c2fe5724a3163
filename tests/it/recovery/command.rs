//! `rehook recover`

use rustix::process::Signal;
use serde_json::json;

use super::{after_an_outage, assert_sent_once, ended, outcomes};
use crate::harness::{Database, Reply, Running, id, on_both_databases};

fn without_a_terminal_it_shows_the_plan_and_needs_yes(database: Database) {
    let app = after_an_outage(database, 3, "");
    app.rehook("recover --from 1h --to now")
        .exits(2)
        .says("3 to retry")
        .says("answered 503")
        .says("add --yes");
    assert_sent_once(&app, []);

    let done = app.rehook("recover --from 1h --to now --yes --json");
    let done = done.succeeds().json();
    assert_eq!(outcomes(&done), json!({ "retried": 3 }));
    assert_sent_once(&app, 1..=3);
    let audit = app.list("/api/audit", "");
    let mut starts = audit.iter().filter(|it| it["action"] == "recovery.start");
    assert_eq!(starts.next().unwrap()["target"], done["id"]);
    assert_eq!(starts.next(), None);
    app.rehook("recoveries").succeeds().says(id(&done));
}

fn ctrl_c_leaves_the_recovery_running(database: Database) {
    let app = after_an_outage(database, 3, "");
    app.receiver.answer("/app", Reply::ok().held());
    let mut command = Running::start(&mut app.folder.command("recover --from 1h --to now --yes"));
    command.wait_for("Started rcv_");
    app.receiver.wait_for("/app", 3);
    command.signal(Signal::INT);
    command.end().exits(1).says("goes on without this command");
    app.receiver.release();

    let recovery = app.list("/api/recoveries", "").remove(0);
    assert_eq!(
        outcomes(&ended(&app, id(&recovery))),
        json!({ "retried": 3 })
    );
    app.rehook(&format!("recoveries {}", id(&recovery)))
        .succeeds()
        .says("3 retried or replayed, and succeeded");
}

fn a_recovery_is_cancelled_from_the_command_line(database: Database) {
    let app = after_an_outage(database, 20, "");
    app.receiver.answer("/app", Reply::ok().held());
    let recover = Running::start(&mut app.folder.command("recover --from 1h --yes"));
    app.receiver.wait_for("/app", 4);
    let recovery = app.list("/api/recoveries", "").remove(0);
    let cancel = format!("recoveries {} --cancel", id(&recovery));
    let cancel = Running::start(&mut app.folder.command(&cancel));
    crate::harness::until("its batch to be cancelled", || {
        app.list("/api/batches", "")[0]["state"] == "cancelled"
    });
    app.receiver.release();
    cancel.end().succeeds().says("admin cancelled it");
    recover.end().exits(1).says("admin cancelled it");
    assert_eq!(app.receiver.requests("/app").len(), 4);
}

on_both_databases!(
    a_recovery_is_cancelled_from_the_command_line,
    without_a_terminal_it_shows_the_plan_and_needs_yes,
    ctrl_c_leaves_the_recovery_running,
);
