//! Commits that succeed on PostgreSQL, and whose replies never arrive.

use serde_json::json;

use super::trials;
use crate::harness::{App, Database, Delivery, Proxy, id};

fn behind_a_proxy() -> (App, Proxy) {
    let mut app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    let proxy = Proxy::start(&app.postgres.as_ref().unwrap().url);
    app.stop();
    app.restart_on(&proxy.url);
    (app, proxy)
}

fn unconfirmed<T>(proxy: &Proxy, request: impl FnOnce() -> T) -> T {
    proxy.lose_commit_replies(usize::MAX, "");
    let answer = request();
    proxy.lose_commit_replies(0, "");
    answer
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn lost_replies_under_load_start_no_second_run_and_repeat_no_write() {
    trials::lost_commit_replies(7, 3);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn what_an_unconfirmed_commit_stored_runs_once_without_being_asked_again() {
    let (app, proxy) = behind_a_proxy();
    let order = Delivery::order(1);
    unconfirmed(&proxy, || app.offer(&order)).problem(503, "unavailable");
    let first = id(&app.runs("")[0]).to_owned();
    app.wait_for(&first, "succeeded");
    assert_eq!(app.offer(&order).ok()["duplicate"], true);

    unconfirmed(&proxy, || app.replay(&first, json!({}))).problem(503, "unavailable");
    app.wait_for(id(&app.runs("origin=replayed")[0]), "succeeded");
    app.replay(&first, json!({})).refused("already_replayed");
    assert_eq!(app.receiver.orders("/app"), [1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_batch_whose_start_was_not_confirmed_runs_once() {
    let (app, proxy) = behind_a_proxy();
    app.deliver_orders(1..=5);
    app.settle();
    let request = json!({ "filter": { "origin": ["webhook"] } });
    let preview = app.preview("app", request.clone());
    let start = || app.confirm("app", request.clone(), &preview);
    unconfirmed(&proxy, start).problem(503, "unavailable");
    app.receiver.wait_for("/app", 10);
    app.settle();
    let again = start();
    if again.status == 200 {
        app.wait_for_batch(id(&again.json()), "completed");
    }
    assert_eq!(app.count("origin=replayed"), 5);
    assert_eq!(app.receiver.orders("/app").len(), 10);
}
