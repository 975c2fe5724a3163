//! Claims that commit, though their node is told that they failed.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::harness::{App, Database, Proxy, Reply, id, until};

fn behind_a_proxy(config: &str) -> (App, Proxy) {
    let mut app = App::serve(Database::Postgres, config, &[]);
    let proxy = Proxy::start(&app.postgres.as_ref().unwrap().url);
    app.stop();
    app.restart_on(&proxy.url);
    (app, proxy)
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_recovery_goes_on_after_its_claim_reported_failure() {
    let (app, proxy) = behind_a_proxy(&App::forward("app", ""));
    proxy.lose_commit_replies(1, "UPDATE jobs SET node_id = $2");
    let now = Timestamp::now();
    let window = json!({ "from": now - SignedDuration::from_hours(1), "to": now });
    let path = format!(
        "/api/recoveries/{}",
        id(&app.post("/api/recoveries", window).ok())
    );
    until("the recovery", || app.get(&path).ok()["state"] != "running");
    assert_eq!(proxy.lost_commit_replies(), 1);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn another_node_can_poll_after_a_claim_reported_failure() {
    let source = "[sources.crm]\nprovider = 'poller'\nurl = '${RECEIVER}/crm'\nevery = '1h'";
    let (app, proxy) = behind_a_proxy("");
    app.receiver.answer("/crm", Reply::json(json!([])));
    app.configure(source);
    let poll = "/api/sources/crm/poll";
    app.post(poll, json!({})).ok();
    // The poller's state has this field, and is stored while the poll holds its claim.
    proxy.lose_commit_replies(1, "last_poll");
    assert_eq!(app.post(poll, json!({})).status, 503);
    app.second_node().unwrap().post(poll, json!({})).ok();
}
