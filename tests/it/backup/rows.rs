//! Every row of a database, read with none of the server's code.

use std::collections::BTreeMap;
use std::path::Path;

use postgres::types::Type;
use postgres::{Client, NoTls};
use rusqlite::types::Value;

pub type Tables = BTreeMap<String, Vec<String>>;

/// A restore adds to `audit`, empties the tables of nodes and sessions, and `meta` holds marks on the file.
fn comparable(tables: impl Iterator<Item = (String, Vec<Vec<Value>>)>) -> Tables {
    let kept =
        tables.filter(|(name, _)| !["nodes", "relayed_runs", "sessions"].contains(&name.as_str()));
    kept.map(|(name, rows)| {
        let mut rows: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
        rows.retain(|row| !row.contains("\"file.") && !row.contains("\"command line\""));
        rows.sort();
        (name, rows)
    })
    .collect()
}

pub fn of_sqlite(file: &Path) -> Tables {
    let db = rusqlite::Connection::open(file).unwrap();
    let all = |sql: &str| {
        let mut statement = db.prepare(sql).unwrap();
        let width = statement.column_count();
        let rows = statement.query_map([], |row| (0..width).map(|at| row.get(at)).collect());
        rows.unwrap()
            .map(Result::unwrap)
            .collect::<Vec<Vec<Value>>>()
    };
    let names = all("SELECT name FROM sqlite_schema WHERE type = 'table'");
    comparable(names.iter().map(|row| match &row[0] {
        Value::Text(name) => (name.clone(), all(&format!("SELECT * FROM {name}"))),
        other => panic!("{other:?} is no name"),
    }))
}

pub fn of_postgres(url: &str) -> Tables {
    let mut client = Client::connect(url, NoTls).unwrap();
    let names = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
    let value = |row: &postgres::Row, at: usize| match *row.columns()[at].type_() {
        Type::INT8 => Value::from(row.get::<_, Option<i64>>(at)),
        Type::TEXT => Value::from(row.get::<_, Option<String>>(at)),
        _ => Value::from(row.get::<_, Option<Vec<u8>>>(at)),
    };
    let names = client.query(names, &[]).unwrap();
    comparable(names.iter().map(|table| {
        let name: String = table.get(0);
        let rows = client.query(&format!("SELECT * FROM {name}"), &[]).unwrap();
        let values = |row: &postgres::Row| (0..row.len()).map(|at| value(row, at)).collect();
        (name, rows.iter().map(values).collect())
    }))
}
