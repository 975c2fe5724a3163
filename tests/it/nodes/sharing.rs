//! Nodes that start, work and are watched together.

use std::fs;

use serde_json::json;

use crate::harness::{
    App, Database, Delivery, Reply, Running, Scratch, at_once, on_both_databases, sorted, until,
};

on_both_databases!(a_store_from_a_newer_release_is_refused_and_untouched);

fn a_store_from_a_newer_release_is_refused_and_untouched(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
    app.stop();
    app.run_sql("UPDATE meta SET value = value + 1 WHERE name = 'format'");
    let file = app.sqlite_file();
    let before = (app.stored_bytes(), fs::read(&file).ok());
    let refused = app.rehook("serve --listen 127.0.0.1:0");
    refused.exits(1).says("newer Rehook");
    assert!(before == (app.stored_bytes(), fs::read(&file).ok()));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn nodes_that_start_together_on_an_empty_database_make_it_once_and_all_serve() {
    let mut app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    app.kill();
    let empty = Scratch::create();
    let nodes = at_once(4, |_| app.node_on(&empty.url));
    for (order, node) in (0..).zip(&nodes) {
        node.deliver(&Delivery::order(order));
    }
    for node in &nodes {
        until("every run", || node.count("status=succeeded") == 4);
        assert_eq!(node.get("/api/hooks/app").ok()["version"], 1);
    }
    assert_eq!(sorted(app.receiver.orders("/app")), [0, 1, 2, 3]);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_tail_shows_the_runs_of_every_node_once_and_leaves_nothing_behind() {
    let app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    let other = app.second_node().unwrap();
    let tail = format!("tail --url {} --token {}", other.url, other.token);
    let mut tail = Running::start(&mut app.folder.command(&tail));
    tail.wait_for("Following runs");
    let start = |order: u64| [&*app, &*other][order as usize % 2].start(&Delivery::order(order));
    for run in Vec::from_iter((0..10).map(start)) {
        assert_eq!(tail.wait_for(&run).stdout.matches(&run).count(), 1);
    }
    drop(tail);
    let mut database = app.postgres.as_ref().unwrap().connect();
    let left = "SELECT 1 FROM nodes WHERE follows = 1 UNION SELECT 1 FROM relayed_runs";
    until("the relay to end", || {
        database.execute(left, &[]).unwrap() == 0
    });
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_retry_that_a_dead_node_scheduled_is_made_by_an_idle_one() {
    let mut app = App::serve(
        Database::Postgres,
        &App::forward("app", r#"retry = ["2s"]"#),
        &[],
    );
    let other = app.second_node().unwrap();
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    let run = app.start(&Delivery::order(1));
    app.wait_for_attempt(&run, 1);
    app.kill();
    assert_eq!(other.wait_for(&run, "succeeded")["attempt"], 2);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn one_node_at_a_time_polls_a_source() {
    let source = "[sources.crm]\nprovider = 'poller'\nurl = '${RECEIVER}/crm'\nevery = '1h'";
    let app = App::serve(Database::Postgres, source, &[]);
    let others = [app.second_node().unwrap(), app.second_node().unwrap()];
    let moment = std::time::Duration::from_millis(50);
    app.receiver.wait_for("/crm", 1);
    app.receiver
        .answer("/crm", Reply::json(json!([{ "id": 1 }])).after(moment));
    let nodes = [&*app, &*others[0], &*others[1]];
    at_once(6, |index| {
        nodes[index % 3]
            .post("/api/sources/crm/poll", json!({}))
            .ok()
    });
    assert_eq!(app.receiver.most_at_once("/crm"), 1);
    assert_eq!(app.list("/api/events", "").len(), 1);
}
