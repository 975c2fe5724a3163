//! When `/readyz` is red, and what it says.

use rustix::process::Signal;

use super::{block_writes, metric, serve_with};
use crate::harness::{Api, App, Database, Delivery, MINUTE, Reply, until};

fn until_red(api: &Api, code: &str) {
    until(code, || api.get("/readyz").json()["code"] == code);
}

#[test]
fn a_node_that_is_leaving_is_red_and_still_takes_deliveries() {
    let mut app = App::serve(Database::Sqlite, "", &[]);
    let (server, api) = serve_with(&mut app, "--shutdown-delay 10m", &[]);
    until("readiness", || api.get("/readyz").status == 200);
    server.signal(Signal::TERM);
    until_red(&api, "shutting_down");
    api.deliver(&Delivery::order(1));
    assert_eq!(api.get("/healthz").status, 200);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_database_that_only_reads_is_red() {
    let app = App::serve(Database::Postgres, "", &[]);
    let database = app.postgres.as_ref().unwrap();
    let set_read_only = |value: &str| {
        let mut client = database.connect();
        let name = client.query_one("SELECT current_database()::text", &[]);
        let name: String = name.unwrap().get(0);
        let alter = format!("ALTER DATABASE {name} SET default_transaction_read_only = {value}");
        (client.batch_execute(&format!("BEGIN READ WRITE; {alter}; COMMIT"))).unwrap();
        database.set_reachable(true);
    };
    set_read_only("on");
    until("reads", || app.get("/api/runs").status == 200);
    until_red(&app, "store_unwritable");
    set_read_only("off");
    until("readiness", || app.get("/readyz").status == 200);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_hook_that_cannot_store_its_results_is_red_though_the_store_takes_writes() {
    let app = App::with_clock(Database::Postgres, &App::forward("app", ""), &[]);
    app.receiver.answer_in_turn("/app", [Reply::ok().held()]);
    let run = app.start(&Delivery::order(1));
    app.receiver.wait_for("/app", 1);
    let block = block_writes(&app, "queue");
    app.receiver.release();
    until("a stuck hook", || {
        app.advance(MINUTE);
        metric(&app, "stuck_hooks") == Some(1.0)
    });
    until_red(&app, "dispatch_stuck");
    drop(block);
    app.wait_for(&run, "succeeded");
    until("readiness", || app.get("/readyz").status == 200);
}
