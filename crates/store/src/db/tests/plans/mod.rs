//! Every statement finds its rows through an index that narrows them down, unless `allowed` says why it need not.

mod allowed;
mod filters;
mod postgres;
mod sqlite;

use super::statements;

/// Columns with so few values that any one of them may stand for most of a table.
const BROAD: [&str; 9] = [
    "workspace_id",
    "source_id",
    "hook_id",
    "scope",
    "status",
    "origin",
    "lane",
    "type",
    "account",
];

/// What either database's plan is boiled down to.
#[derive(Debug, Default)]
struct Plan {
    reads: Vec<Read>,
    sorts: bool,
}

#[derive(Debug)]
struct Read {
    table: String,
    /// Empty if it has no name, or there is none.
    index: String,
    /// The index's leading columns that the statement has conditions on. With none, every entry is walked.
    keys: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Fault {
    Scans(String),
    /// With no limit, it reads all that the table has for a hook, say.
    ReadsBroadly(String),
    /// It reads and sorts all that match, to give a few.
    SortsBeforeLimit,
}

impl Plan {
    fn faults(self, sql: &str) -> Vec<Fault> {
        let has_limit = sql.contains("LIMIT");
        let reads = self.reads.into_iter();
        let mut reads = Vec::from_iter(reads.filter(|it| !allowed::is_small(it)));
        let sorts = self.sorts && has_limit && !reads.is_empty();
        reads.retain(|it| it.keys.iter().all(|key| BROAD.contains(&key.as_str())));
        let wide = reads.into_iter().filter_map(|it| match it.keys.len() {
            0 => Some(Fault::Scans(it.table)),
            _ => (!has_limit).then_some(Fault::ReadsBroadly(it.table)),
        });
        wide.chain(sorts.then_some(Fault::SortsBeforeLimit))
            .collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// `plans` gives one for each form in which a statement may be sent.
fn check(mut plans: impl FnMut(&str) -> Vec<Plan>) {
    let mut faults = |sql: &str| {
        let mut faults = Vec::from_iter(plans(sql).into_iter().flat_map(|it| it.faults(sql)));
        faults.dedup();
        faults
    };
    // If a database changes how it writes its plans, these fail, where the rest would pass unread.
    let runs = || "runs".to_owned();
    let select = "SELECT r.id FROM runs r WHERE r.depth = ?1";
    assert_eq!(faults(select), [Fault::Scans(runs())]);
    let delete = "DELETE FROM runs WHERE depth = ?1";
    assert_eq!(faults(delete), [Fault::Scans(runs())]);
    let broad = "SELECT id FROM runs WHERE hook_id = ?1 AND depth = ?2";
    assert_eq!(faults(broad), [Fault::ReadsBroadly(runs())]);
    let sorted = "SELECT id FROM runs WHERE id > ?1 ORDER BY depth LIMIT 1";
    assert_eq!(faults(sorted), [Fault::SortsBeforeLimit]);

    let mut report = String::new();
    for sql in statements() {
        let line = Vec::from_iter(sql.split_whitespace()).join(" ");
        let mut faults = faults(sql);
        faults.retain(|fault| !allowed::excuses(&line, fault));
        if !faults.is_empty() {
            report += &format!("{faults:?}\n    {line}\n");
        }
    }
    assert!(
        report.is_empty(),
        "give each an index, or a reason in plans/allowed.rs:\n{report}"
    );
}

#[test]
fn every_statement_uses_a_narrow_index_on_sqlite() {
    let db = super::sqlite();
    check(|sql| vec![sqlite::plan(&db, sql)]);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn every_statement_uses_a_narrow_index_on_postgres() {
    let mut planner = postgres::Planner::new(super::postgres());
    check(|sql| planner.plans(sql));
}
