//! Upgrades that are killed, that meet other nodes, or that have not happened yet.

use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use super::opening::{Route, load};
use crate::harness::{App, Database, Delivery, Project, Running, Scratch, at_once, until};

fn old_store(database: Database) -> (Project, Option<Scratch>) {
    let folder = Project::empty();
    let postgres = (database == Database::Postgres).then(Scratch::create);
    let route = Route::InPlace(database);
    load(&route.files("format-1"), route, &folder, postgres.as_ref());
    (folder, postgres)
}

/// Starts a server whose address is taken, so it upgrades the store and then stops, before it deploys or runs anything.
fn upgrade(folder: &Project, postgres: Option<&Scratch>, taken: &std::net::TcpListener) -> Running {
    let mut command = folder.command(&format!("serve --listen {}", taken.local_addr().unwrap()));
    command.envs(postgres.map(|it| ("REHOOK_DATABASE", &it.url)));
    Running::start(&mut command)
}

fn number(folder: &Project, postgres: Option<&Scratch>, sql: &str) -> i64 {
    match postgres {
        Some(postgres) => postgres.connect().query_one(sql, &[]).unwrap().get(0),
        None => {
            let file = rusqlite::Connection::open(folder.path.join(".rehook/rehook.db")).unwrap();
            file.query_row(sql, [], |row| row.get(0)).unwrap()
        }
    }
}

const FORMAT: &str = "SELECT value FROM meta WHERE name = 'format'";
const JOBS: &str = "SELECT count(*) FROM jobs";

fn taken_port() -> std::net::TcpListener {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap()
}

fn jobs_after_one_upgrade(database: Database) -> i64 {
    let (folder, postgres) = old_store(database);
    upgrade(&folder, postgres.as_ref(), &taken_port())
        .end()
        .exits(1);
    number(&folder, postgres.as_ref(), JOBS)
}

crate::harness::on_both_databases!(
    an_upgrade_that_is_killed_at_any_moment_is_made_whole_by_the_next_start,
    a_server_with_the_wrong_key_upgrades_nothing,
);

fn an_upgrade_that_is_killed_at_any_moment_is_made_whole_by_the_next_start(database: Database) {
    let (folder, postgres) = old_store(database);
    let (postgres, taken) = (postgres.as_ref(), taken_port());
    // Each start lives a little longer than the last, until one has got through.
    let mut kills = 0;
    while number(&folder, postgres, FORMAT) == 1 {
        let server = upgrade(&folder, postgres, &taken);
        thread::sleep(Duration::from_millis(kills * 2));
        server.signal(Signal::KILL);
        server.end();
        kills += 1;
    }
    assert!(kills > 1);
    upgrade(&folder, postgres, &taken)
        .end()
        .exits(1)
        .says("in use");
    assert_eq!(
        number(&folder, postgres, JOBS),
        jobs_after_one_upgrade(database)
    );
}

fn a_server_with_the_wrong_key_upgrades_nothing(database: Database) {
    let (folder, postgres) = old_store(database);
    let mut command = folder.command("serve --listen 127.0.0.1:0");
    command.envs(postgres.as_ref().map(|it| ("REHOOK_DATABASE", &it.url)));
    command.env("REHOOK_SECRET_KEY", format!("{}=", "A".repeat(43)));
    Running::start(&mut command)
        .end()
        .exits(1)
        .says("another key");
    assert_eq!(number(&folder, postgres.as_ref(), FORMAT), 1);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn the_open_transaction_of_a_stalled_node_is_ended() {
    let (folder, postgres) = old_store(Database::Postgres);
    let mut old_node = postgres.as_ref().unwrap().connect();
    let join = "SET application_name = 'stalled'; UPDATE nodes SET sessions = 'stalled'";
    old_node.batch_execute(join).unwrap();
    old_node
        .batch_execute("BEGIN; SELECT * FROM nodes")
        .unwrap();
    upgrade(&folder, postgres.as_ref(), &taken_port())
        .end()
        .says("in use");
    assert!(old_node.batch_execute("COMMIT").is_err());
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn of_nodes_that_start_together_one_upgrades() {
    let (folder, postgres) = old_store(Database::Postgres);
    let taken = taken_port();
    folder.write(
        ".rehook/admin-token",
        "a-token-that-is-long-enough-for-an-admin",
    );
    let ends = at_once(3, |_| {
        upgrade(&folder, postgres.as_ref(), &taken)
            .end()
            .says("in use")
    });
    let upgraders = ends
        .iter()
        .filter(|it| it.stderr.contains("upgrading the database"));
    assert_eq!(upgraders.count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn no_upgrade_begins_while_a_node_of_the_old_format_renews_its_lease() {
    let (folder, postgres) = old_store(Database::Postgres);
    let postgres = postgres.as_ref();
    let mut old_node = postgres.unwrap().connect();
    let renew = "UPDATE nodes SET expires_at = extract(epoch FROM clock_timestamp()) * 1000 + 6000";
    old_node.batch_execute(renew).unwrap();
    let taken = taken_port();
    let mut server = upgrade(&folder, postgres, &taken);
    until("the refusal", || {
        old_node.batch_execute(renew).unwrap();
        server
            .so_far()
            .stderr
            .contains("stop every node of that version")
    });
    server.end().exits(1);
    assert_eq!(number(&folder, postgres, FORMAT), 1);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_node_that_wakes_after_a_later_upgrade_writes_nothing_and_stops() {
    let mut app = App::serve(Database::Postgres, &App::forward("app", ""), &[]);
    app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
    app.signal(Signal::STOP);
    app.run_sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name IN (SELECT sessions FROM nodes);
         DELETE FROM nodes; UPDATE meta SET value = value + 1 WHERE name = 'format'",
    );
    let before = app.stored_bytes();
    app.signal(Signal::CONT);
    let answer = app.try_deliver(&Delivery::order(2));
    assert!(answer.ok().is_none_or(|it| it.status == 503));
    app.wait_for_exit().exits(1).says("newer Rehook");
    assert!(before == app.stored_bytes());
}

#[test]
fn commands_that_only_read_leave_an_old_store_in_its_format() {
    let (folder, _) = old_store(Database::Sqlite);
    folder.run("backup before.db").succeeds();
    folder
        .run("runs")
        .exits(1)
        .says("start this version's server once");
    assert_eq!(number(&folder, None, FORMAT), 1);
    folder
        .run("restore before.db --database restored.db")
        .succeeds();
}
