//! Reads SQLite's `EXPLAIN QUERY PLAN`. The store keeps no statistics there, so an empty one plans as a full one does.

use super::{Plan, Read, words};
use crate::db::sqlite::Sqlite;

/// A plan names a table by its alias, and names subqueries in the same way.
fn table_named(db: &Sqlite, sql: &str, name: &str) -> Option<String> {
    let is_table = |word: &&str| db.0.table_exists(None, *word).unwrap();
    let words = Vec::from_iter(words(sql).filter(|word| *word != "AS"));
    let aliased = words.windows(3).filter_map(|window| match window {
        ["FROM" | "JOIN" | "UPDATE", table, alias] if *alias == name => Some(*table),
        _ => None,
    });
    let mut candidates = aliased.chain([name]);
    candidates.find(is_table).map(str::to_owned)
}

pub fn plan(db: &Sqlite, sql: &str) -> Plan {
    let mut explain = db.0.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
    let mut rows = explain.raw_query();
    let mut plan = Plan::default();
    while let Some(row) = rows.next().unwrap() {
        let step: String = row.get("detail").unwrap();
        plan.sorts |= step.starts_with("USE TEMP B-TREE") && !step.contains("LAST");
        let Some((verb @ ("SCAN" | "SEARCH"), rest)) = step.split_once(' ') else {
            continue;
        };
        let name = words(rest).next().unwrap();
        let Some(table) = table_named(db, sql, name) else {
            // A table that is joined by a comma would otherwise pass for a subquery.
            let has_index = rest.contains(" USING ") && !rest.contains("AUTOMATIC");
            assert!(!has_index, "what is {name}? {sql}");
            continue;
        };
        let index = words(rest).skip_while(|it| *it != "INDEX").nth(1);
        let index = index.unwrap_or_default().to_owned();
        let keys = match rest.split_once('(') {
            // It builds such an index by reading the whole table.
            _ if verb == "SCAN" || rest.contains("AUTOMATIC") => Vec::new(),
            Some((_, keys)) => Vec::from_iter(words(keys).take_while(|it| *it != "LEFT")),
            // MIN or MAX, from one end of an index.
            None => continue,
        };
        let keys = keys.into_iter().filter(|it| *it != "AND");
        let keys = keys.map(str::to_owned).collect();
        plan.reads.push(Read { table, index, keys });
    }
    plan
}
