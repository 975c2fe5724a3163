//! Locks that are not let go of, and connections that say nothing.

use rustix::process::Signal;

use crate::harness::{App, Database, Delivery, Proxy, Reply, until};

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_lease_is_kept_behind_blocked_writes_and_a_stopped_node_loses_its_locks() {
    // More hooks than a node has writers.
    let hooks = String::from_iter((0..8).map(|n| App::forward(&format!("app{n}"), "")));
    let mut app = App::serve(Database::Postgres, &hooks, &[]);
    let database = app.postgres.as_ref().unwrap();
    let (mut locker, mut watcher) = (database.connect(), database.connect());
    let mut number = |sql: &str| watcher.query_one(sql, &[]).unwrap().get::<_, i64>(0);
    app.deliver(&Delivery::order(1));
    until("the first runs", || app.count("status=succeeded") == 8);

    locker
        .batch_execute("BEGIN; SELECT FROM hooks FOR UPDATE")
        .unwrap();
    app.deliver(&Delivery::order(2));
    let blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until("every writer to wait", || number(blocked) >= 6);
    let lease = "SELECT max(expires_at) FROM nodes";
    let before = number(lease);
    until("the lease to be renewed", || number(lease) > before + 2_500);

    app.signal(Signal::STOP);
    locker.batch_execute("COMMIT").unwrap();
    let other = app.second_node().unwrap();
    until("the other runs", || other.count("status=succeeded") == 16);
    app.signal(Signal::CONT);
    let delivery = Delivery::order(3);
    until("a delivery", || app.offer(&delivery).status == 200);
    until("the last runs", || other.count("status=succeeded") == 24);
    assert_eq!(app.receiver.orders("/app").len(), 24);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_node_gives_up_connections_that_have_gone_silent() {
    let mut app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    let proxy = Proxy::start(&app.postgres.as_ref().unwrap().url);
    app.stop();
    app.restart_on(&proxy.url);
    app.deliver_orders(1..=20);
    app.settle();
    proxy.black_hole();
    proxy.mend();
    let delivery = Delivery::order(21);
    until("a delivery", || app.offer(&delivery).status == 200);
    assert_eq!(app.receiver.wait_for("/app", 21)[20].order(), 21);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_script_that_wakes_after_its_lease_sends_no_further_write() {
    let script = r#"export default async function (event, ctx) {
        await ctx.http.post("${RECEIVER}/first", {});
        await ctx.http.post("${RECEIVER}/second", {});
    }"#;
    let files = [("hooks/ship.ts", script)];
    let mut app = App::serve(Database::Postgres, &App::script("ship", ""), &files);
    app.receiver.answer("/first", Reply::ok().held());
    let run = app.start(&Delivery::order(1));
    app.receiver.wait_for("/first", 1);
    app.signal(Signal::STOP);
    app.receiver.release();
    let other = app.second_node().unwrap();
    let failed = other.wait_for(&run, "failed");
    assert_eq!(failed["error"]["code"], "outcome_unknown");

    app.signal(Signal::CONT);
    // It exits only once its attempt has ended.
    app.stop();
    assert_eq!(other.run(&run), failed);
    assert_eq!(app.receiver.requests("/").len(), 1);
}
