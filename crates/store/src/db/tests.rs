//! Every statement is valid on both databases.

mod plans;

use rusqlite::OpenFlags;

use super::postgres::{Address, Postgres};
use super::postgres_sql;
use super::sqlite::Sqlite;
use crate::Tx;
use crate::migrations::{FORMAT, apply};
use crate::tx::Connection;

pub(crate) struct Statement(pub &'static str);

inventory::collect!(Statement);

pub(crate) fn empty_sqlite() -> impl Connection {
    sqlite()
}

pub(crate) fn empty_postgres() -> impl Connection {
    postgres()
}

fn sqlite() -> Sqlite {
    let mut db = Sqlite::open(":memory:".as_ref(), OpenFlags::default()).unwrap();
    apply(&mut Tx(&mut db), 0, FORMAT).unwrap();
    db
}

fn postgres() -> Postgres {
    let url = std::env::var("REHOOK_TEST_POSTGRES").expect("REHOOK_TEST_POSTGRES names a server");
    let address = Address::parse(&url).unwrap();
    let mut db = address.connect("SET search_path = pg_temp;").unwrap();
    apply(&mut Tx(&mut db), 0, FORMAT).unwrap();
    db
}

fn statements() -> Vec<&'static str> {
    let all = inventory::iter::<Statement>.into_iter();
    let all: Vec<_> = all.map(|statement| statement.0).collect();
    assert!(all.len() > 50);
    all
}

#[test]
fn every_statement_prepares_on_sqlite() {
    let db = sqlite();
    for sql in statements() {
        db.0.prepare(sql)
            .unwrap_or_else(|error| panic!("{error}\n{sql}"));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn every_statement_prepares_on_postgres() {
    let mut db = postgres();
    for sql in statements() {
        db.prepare(&postgres_sql::for_one_row(sql), &[])
            .unwrap_or_else(|error| panic!("{error:?}\n{sql}"));
    }
}

/// SQLite picks such a layer by itself for a network share on macOS.
#[cfg(unix)]
#[test]
fn a_file_system_that_cannot_have_a_log_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rehook.db");
    let flags = OpenFlags::default();
    let shared = rusqlite::Connection::open_with_flags_and_vfs(&path, flags, c"unix-dotfile");
    let refusal = Sqlite(shared.unwrap()).keep_a_log(&path).unwrap_err();
    assert!(refusal.to_string().contains("move it to a local disk"));
    let local = Sqlite::open(&path, flags).unwrap();
    local.keep_a_log(&path).unwrap();
}
