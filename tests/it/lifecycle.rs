//! Stopping, crashing, and losing the database.

use std::sync::Mutex;

use rustix::process::Signal;

use crate::harness::{
    App, Database, Delivery, Reply, at_once, id, ids, on_both_databases, sorted, until,
};

fn sigterm_stops_intake_and_lets_attempts_finish(database: Database) {
    let mut app = App::serve(database, &App::forward("app", "concurrency = 1"), &[]);
    app.receiver.answer_in_turn("/app", [Reply::ok().held()]);
    let [executing, pending] = [1, 2].map(|order| app.start(&Delivery::order(order)));
    app.receiver.wait_for("/app", 1);
    app.signal(Signal::TERM);
    until("the port to close", || {
        app.try_send(app.request("GET", "/in/shop")).is_err()
    });
    assert_eq!(app.output().status, None);
    app.receiver.release();
    app.wait_for_exit().succeeds();

    app.restart();
    assert_eq!(app.run(&executing)["status"], "succeeded");
    app.wait_for(&pending, "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 2]);
}

fn an_attempt_cut_off_by_a_crash_is_taken_up_and_spends_no_retry(database: Database) {
    let mut app = App::serve(
        database,
        &App::forward("app", "concurrency = 1\nretry = []"),
        &[],
    );
    app.receiver.answer_in_turn("/app", [Reply::ok().held()]);
    let runs = [1, 2].map(|order| app.start(&Delivery::order(order)));
    app.receiver.wait_for("/app", 1);
    app.kill();
    app.restart();
    for run in runs {
        assert_eq!(app.wait_for(&run, "succeeded")["attempt"], 1);
    }
    assert_eq!(app.receiver.orders("/app"), [1, 1, 2]);
}

fn a_scheduled_retry_keeps_its_time_over_a_crash(database: Database) {
    let mut app = App::serve(database, &App::forward("app", r#"retry = ["1d"]"#), &[]);
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    let before = app.wait_for(&app.start(&Delivery::order(1)), "scheduled_retry");
    app.kill();
    app.restart();
    app.wait_for(&app.start(&Delivery::order(2)), "succeeded");
    assert_eq!(app.run(id(&before)), before);
}

fn every_acknowledged_event_survives_a_crash_with_one_run(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    let (sender, tried, acknowledged) = (
        (*app).clone(),
        Mutex::new(Vec::new()),
        Mutex::new(Vec::new()),
    );
    let send_until_it_dies = |_| {
        loop {
            let delivery = Delivery::order(1);
            tried.lock().unwrap().push(delivery.clone());
            let Ok(answer) = sender.try_deliver(&delivery) else {
                return;
            };
            acknowledged
                .lock()
                .unwrap()
                .push(id(&answer.ok()).to_owned());
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| at_once(8, send_until_it_dies));
        until("200 events", || acknowledged.lock().unwrap().len() >= 200);
        app.kill();
    });
    app.restart();
    let events = app.list("/api/events", "");
    let stored = ids(&events);
    assert!(
        acknowledged
            .lock()
            .unwrap()
            .iter()
            .all(|it| stored.contains(&it.as_str()))
    );

    // A sender that got no answer sends again, and may or may not have been heard.
    let events: Vec<_> = tried
        .lock()
        .unwrap()
        .iter()
        .map(|it| app.deliver(it))
        .collect();
    app.settle();
    let runs = app.runs("status=succeeded");
    assert_eq!(
        sorted(
            runs.iter()
                .map(|run| run["eventId"].as_str().unwrap())
                .collect()
        ),
        sorted(events)
    );
}

on_both_databases!(
    sigterm_stops_intake_and_lets_attempts_finish,
    an_attempt_cut_off_by_a_crash_is_taken_up_and_spends_no_retry,
    a_scheduled_retry_keeps_its_time_over_a_crash,
    every_acknowledged_event_survives_a_crash_with_one_run,
);

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn another_node_takes_over_a_dead_nodes_attempt() {
    let mut app = App::serve(Database::Postgres, &App::forward("app", "retry = []"), &[]);
    app.receiver.answer_in_turn("/app", [Reply::ok().held()]);
    let run = app.start(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    let other = app.second_node().unwrap();
    app.kill();
    other.wait_for(&run, "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn senders_get_503_while_the_database_is_away_and_nothing_is_lost() {
    let app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    app.receiver.answer_in_turn("/app", [Reply::ok().held()]);
    let executing = app.start(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    app.postgres.as_ref().unwrap().set_reachable(false);
    app.receiver.release();
    let delivery = Delivery::order(2);
    let refused = app.offer(&delivery);
    assert_eq!(refused.status, 503);
    assert!(refused.headers.contains_key("retry-after"));
    assert_eq!(app.get("/readyz").status, 503);

    app.postgres.as_ref().unwrap().set_reachable(true);
    until("the delivery to be taken", || {
        app.offer(&delivery).status == 200
    });
    until("both runs", || {
        app.get("/api/runs/count?status=succeeded").json()["count"] == 2
    });
    assert_eq!(app.run(&executing)["attempt"], 1);
}
