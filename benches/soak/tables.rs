//! The rows and bytes of each table, indexes included, and the size of the write-ahead log.

use std::collections::BTreeMap;

use crate::harness::App;

/// Rows and bytes, by table.
pub type Tables = BTreeMap<String, (u64, u64)>;

pub struct Sizes {
    pub tables: Tables,
    pub log: u64,
    /// PostgreSQL lets its log, which all its databases share, grow to about `max_wal_size`.
    pub log_limit: Option<u64>,
}

pub fn measure(app: &App) -> Sizes {
    match &app.postgres {
        Some(database) => on_postgres(&mut database.connect()),
        None => on_sqlite(&app.folder.path.join(".rehook/rehook.db")),
    }
}

fn on_sqlite(file: &std::path::Path) -> Sizes {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let database = rusqlite::Connection::open_with_flags(file, flags).unwrap();
    let sizes = "SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_schema USING (name)
                 WHERE aggregate = TRUE GROUP BY tbl_name";
    let mut sizes = database.prepare(sizes).unwrap();
    let tables = sizes.query_map([], |row| {
        let (name, bytes): (String, i64) = (row.get(0)?, row.get(1)?);
        let count = format!("SELECT COUNT(*) FROM {name}");
        let rows: i64 = database.query_row(&count, [], |row| row.get(0))?;
        Ok((name, (rows as u64, bytes as u64)))
    });
    let log = std::fs::metadata(file.with_extension("db-wal"));
    Sizes {
        tables: tables.unwrap().map(Result::unwrap).collect(),
        log: log.unwrap().len(),
        log_limit: None,
    }
}

fn on_postgres(client: &mut postgres::Client) -> Sizes {
    let names = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
    let names = client.query(names, &[]).unwrap();
    let mut number = |query: &str| client.query_one(query, &[]).unwrap().get::<_, i64>(0) as u64;
    let tables = names.iter().map(|row| {
        let name: String = row.get(0);
        let rows = number(&format!("SELECT COUNT(*) FROM {name}"));
        let bytes = number(&format!("SELECT pg_total_relation_size('{name}')"));
        (name, (rows, bytes))
    });
    Sizes {
        tables: tables.collect(),
        log: number("SELECT SUM(size)::bigint FROM pg_ls_waldir()"),
        log_limit: Some(number(
            "SELECT pg_size_bytes(current_setting('max_wal_size'))",
        )),
    }
}
