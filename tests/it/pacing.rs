//! When runs start: `concurrency`, `rate`, `ordered`, and cancelling one that has yet to finish.

use std::time::Duration;

use serde_json::json;

use crate::harness::{
    App, DAY, Database, Delivery, HOUR, MINUTE, Reply, id, on_both_databases, sorted, time, until,
};

const MOMENT: Duration = Duration::from_millis(10);

fn concurrency_holds_across_nodes(database: Database) {
    let app = App::serve(database, &App::forward("app", "concurrency = 3"), &[]);
    let other = app.second_node();
    app.receiver.answer("/app", Reply::ok().held());
    app.deliver_orders(1..=20);
    other.as_deref().unwrap_or(&app).deliver_orders(21..=40);
    app.receiver.wait_for("/app", 3);
    assert_eq!(
        (app.count("status=running"), app.count("status=pending")),
        (3, 37)
    );

    app.receiver.answer("/app", Reply::ok().after(MOMENT));
    app.receiver.release();
    app.settle();
    assert_eq!(app.receiver.most_at_once("/app"), 3);
    assert_eq!(sorted(app.receiver.orders("/app")), Vec::from_iter(1..=40));
}

fn a_stuck_hook_does_not_hold_up_another(database: Database) {
    let app = App::serve(
        database,
        &(App::forward("stuck", r#"timeout = "1h""#) + &App::forward("app", "")),
        &[],
    );
    app.receiver.answer("/stuck", Reply::ok().held());
    app.deliver_orders(1..=100);
    until("the other hook", || {
        app.count("hook=app&status=succeeded") == 100
    });
    assert_eq!(app.receiver.wait_for("/stuck", 64).len(), 64);
}

fn rate_spaces_the_starts(database: Database) {
    let app = App::with_clock(database, &App::forward("app", r#"rate = "1/h""#), &[]);
    let runs = [1, 2, 3].map(|order| app.start(&Delivery::order(order)));
    let starts = runs.map(|run| {
        let run = app.wait_for(&run, "succeeded");
        app.advance(HOUR);
        time(&run["attempts"][0]["startedAt"])
    });
    assert!(
        starts.windows(2).all(|it| it[1] >= it[0] + (HOUR - MINUTE)),
        "{starts:?}"
    );
}

fn rate_holds_across_nodes(database: Database) {
    let app = App::serve(
        database,
        &(App::forward("slow", r#"rate = "1/h""#) + &App::forward("app", "")),
        &[],
    );
    let other = app.second_node();
    app.deliver_orders(1..=5);
    other.as_deref().unwrap_or(&app).deliver_orders(6..=10);
    until("all that may run", || app.count("status=succeeded") >= 11);
    assert_eq!(app.count("hook=slow&status=pending"), 9);
}

fn change(order: u64, number: u64) -> Delivery {
    Delivery::new(
        "orders/edited",
        json!({ "id": order, "number": number }).to_string(),
    )
}

fn changes_sent(app: &App, order: u64) -> Vec<u64> {
    let requests = app
        .receiver
        .requests("/app")
        .into_iter()
        .filter(|it| it.order() == order);
    requests
        .map(|it| it.json()["number"].as_u64().unwrap())
        .collect()
}

fn ordered_runs_of_one_resource_go_one_at_a_time_in_order_of_arrival(database: Database) {
    let app = App::serve(database, &App::forward("app", "ordered = true"), &[]);
    let other = app.second_node();
    let nodes = [&*app, other.as_deref().unwrap_or(&app)];
    app.receiver.answer("/app", Reply::ok().after(MOMENT * 2));
    for number in 0..30 {
        nodes[number as usize % 2].deliver(&change(1, number));
    }
    app.settle();
    assert_eq!(changes_sent(&app, 1), Vec::from_iter(0..30));
    assert_eq!(app.receiver.most_at_once("/app"), 1);
}

fn ordered_runs_wait_for_a_retry_while_other_resources_go_on(database: Database) {
    let app = App::with_clock(
        database,
        &App::forward("app", "ordered = true\nretry = [\"1h\"]"),
        &[],
    );
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    app.wait_for(&app.start(&change(1, 1)), "scheduled_retry");
    let behind = [2, 3].map(|number| app.start(&change(1, number)));
    app.wait_for(&app.start(&change(2, 1)), "succeeded");
    assert_eq!(app.run(&behind[0])["status"], "pending");

    app.advance(HOUR);
    app.wait_for(&behind[1], "succeeded");
    assert_eq!(changes_sent(&app, 1), [1, 1, 2, 3]);
}

fn the_line_moves_on_when_its_head_is_cancelled_or_order_is_turned_off(database: Database) {
    let app = App::serve(
        database,
        &App::forward("app", "ordered = true\nretry = [\"1d\"]"),
        &[],
    );
    app.receiver
        .answer_in_turn("/app", [Reply::status(422), Reply::status(422)]);
    let runs = [1, 2, 3].map(|number| app.start(&change(1, number)));
    app.wait_for(&runs[0], "scheduled_retry");
    app.cancel(&runs[0]).ok();
    app.wait_for(&runs[1], "scheduled_retry");
    app.configure(&App::forward("app", r#"retry = ["1d"]"#));
    app.wait_for(&runs[2], "succeeded");
    assert_eq!(changes_sent(&app, 1), [1, 2, 3]);
}

fn a_cancelled_run_is_not_attempted_again(database: Database) {
    let app = App::with_clock(
        database,
        &App::forward("app", "concurrency = 1\nretry = [\"1h\"]"),
        &[],
    );
    app.receiver
        .answer_in_turn("/app", [Reply::status(422), Reply::status(422).held()]);
    let [scheduled, executing, pending] = [1, 2, 3].map(|order| app.start(&Delivery::order(order)));
    app.receiver.wait_for("/app", 2);
    assert_eq!(app.cancel(&scheduled).ok()["status"], "cancelled");
    assert_eq!(app.cancel(&pending).ok()["status"], "cancelled");
    assert_eq!(app.cancel(&executing).ok()["status"], "running");
    app.receiver.release();
    app.wait_for(&executing, "cancelled");
    app.cancel(&executing).refused("already_finished");

    app.advance(DAY);
    app.wait_for(id(&app.replay(&pending, json!({})).ok()), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1, 2, 3]);
    assert_eq!(app.count("status=cancelled"), 3);
}

on_both_databases!(
    concurrency_holds_across_nodes,
    a_stuck_hook_does_not_hold_up_another,
    rate_spaces_the_starts,
    rate_holds_across_nodes,
    ordered_runs_of_one_resource_go_one_at_a_time_in_order_of_arrival,
    ordered_runs_wait_for_a_retry_while_other_resources_go_on,
    the_line_moves_on_when_its_head_is_cancelled_or_order_is_turned_off,
    a_cancelled_run_is_not_attempted_again,
);
