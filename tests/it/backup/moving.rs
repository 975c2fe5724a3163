//! `rehook move`

use super::rows;
use super::scene::{Scene, rows_of};
use crate::harness::{App, Database, Scratch};

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_move_keeps_every_row_carries_on_and_retires_the_file() {
    let mut scene = Scene::set(Database::Sqlite);
    let (app, target) = (&mut scene.app, Scratch::create());
    let command = format!("move --to {}", target.url);
    app.rehook(&command).exits(1).says("stop it first");
    app.rehook("move").exits(2).says("--to postgres://");
    app.kill();
    // The watermark of a reconciliation, which this scene has no provider for.
    let watermark = "INSERT INTO watermarks (source_id, account, type, through) VALUES (1, 'é', 'orders/create', 7)";
    let file = rusqlite::Connection::open(app.sqlite_file()).unwrap();
    file.execute_batch(watermark).unwrap();
    drop(file);
    let before = rows_of(app);
    for table in ["journal", "queue", "batch_members", "quarantine", "tokens"] {
        assert!(!before[table].is_empty(), "{table}");
    }

    let taken = App::serve(Database::Postgres, "", &[]);
    let onto_taken = format!("move --to {}", taken.postgres.as_ref().unwrap().url);
    app.rehook(&onto_taken).exits(1).says("not empty");

    app.rehook(&command).succeeds().says("Moved 6 events");
    assert_eq!(rows::of_postgres(&target.url), before);
    let moved = "has been moved to PostgreSQL";
    app.rehook("serve --listen 127.0.0.1:0")
        .exits(1)
        .says(moved);
    app.rehook(&command).exits(1).says(moved);
    // The way back.
    app.rehook("backup b").succeeds();
    app.rehook("restore b --database back.db").succeeds();

    app.postgres = Some(target);
    scene.open_gate();
    scene.app.restart();
    scene.assert_work_carries_on();
}
