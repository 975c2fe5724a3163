//! What a backup and a restore refuse, and that a refusal changes nothing.

use std::fs;

use super::rows;
use super::scene::lose_store;
use crate::harness::{App, Database, Delivery, on_both_databases};

on_both_databases!(a_restore_refuses_with_the_cause_and_changes_nothing);

fn a_restore_refuses_with_the_cause_and_changes_nothing(database: Database) {
    let mut app = App::serve(database, "", &[]);
    app.deliver(&Delivery::new("marked/topic", "{}"));
    app.rehook("backup b").succeeds();
    app.rehook("restore b").exits(1).says("server is running");
    app.stop();
    app.rehook("restore b").exits(1).says("not empty");
    lose_store(&mut app, database);

    let (folder, path) = (&app.folder, |name| app.folder.path.join(name));
    let good = fs::read(path("b")).unwrap();
    folder.write("short", &good[..good.len() / 2]);
    folder.write("text", "not a database");
    folder.write("other.key", format!("{}=", "A".repeat(43)));
    let mut torn = good.clone();
    torn[good.len() / 2..].fill(0xAA);
    folder.write("torn", torn);
    for (name, change) in [
        ("changed", "UPDATE events SET type = 'marked/topiC'"),
        ("newer", "UPDATE meta SET value = 99 WHERE name = 'format'"),
    ] {
        folder.write(name, &good);
        let file = rusqlite::Connection::open(path(name)).unwrap();
        file.execute_batch(change).unwrap();
    }
    for (arguments, cause) in [
        ("b", "secret key is missing"),
        ("b --key other.key", "another key"),
        ("b --key text", "not 32 bytes"),
        ("absent --key kept.key", "cannot read absent"),
        ("text --key kept.key", "not a Rehook backup"),
        ("short --key kept.key", "truncated"),
        ("torn --key kept.key", "damaged"),
        ("changed --key kept.key", "damaged"),
        ("newer --key kept.key", "newer Rehook"),
    ] {
        let refused = app.rehook(&format!("restore {arguments}"));
        refused.exits(1).says(cause);
        assert!(!app.sqlite_file().exists() && !path(".rehook/secret.key").exists());
    }
    if let Some(target) = &app.postgres {
        assert!(rows::of_postgres(&target.url).is_empty());
    }
    app.rehook("restore b --key kept.key").succeeds();
    let left = fs::read_dir(path(".rehook")).unwrap().flatten();
    assert!(!format!("{:?}", left.collect::<Vec<_>>()).contains("partial"));
}

#[test]
fn a_backup_replaces_only_a_backup_and_cannot_be_served() {
    let app = App::serve(Database::Sqlite, "", &[]);
    app.rehook("backup b.db").succeeds();
    app.deliver(&Delivery::order(1));
    app.rehook("backup b.db").exits(1).says("--force");
    app.rehook("backup b.db --force").succeeds().says("1 event");
    for file in [".rehook/rehook.db", ".rehook/secret.key"] {
        let refused = app.rehook(&format!("backup {file} --force"));
        refused.exits(1).says("is not a backup");
    }
    app.rehook("backup absent/b").exits(1).says("cannot write");
    app.rehook("backup c --workspace acme").exits(2);
    let served = app.rehook("serve --listen 127.0.0.1:0 --database b.db");
    served.exits(1).says("rehook restore");

    fs::remove_file(app.folder.path.join(".rehook/secret.key")).unwrap();
    let keyless = app.rehook("backup c").succeeds();
    keyless.says("does not hold that key");
}
