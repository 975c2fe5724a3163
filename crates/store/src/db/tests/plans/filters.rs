//! Statements that are built from a filter: each finds a few rows in the middle of many without reading the rest.
//!
//! PostgreSQL plans these for their values and its statistics, so they are run, and the database's own count of
//! its work is what is checked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rehook_model::api::{EventFilter, Paging};
use rehook_model::{BatchId, EventId, Filter, HookId, RunId, SourceId, Time, WorkspaceId};

use crate::runs::{self, Selection};
use crate::tx::Connection;
use crate::{Tx, erasure, events};

const ROWS: i64 = 20_000;
const FIRST_RARE: i64 = ROWS / 2;
const RARE: i64 = 10;
const START: i64 = 1_800_000_000_000;

fn time_of(row: i64) -> Time {
    Time::from_ms(START + row * 1_000)
}

fn id_of(row: i64) -> i64 {
    RunId::first_at(time_of(row)).0
}

/// One hook, with an event and its run each second.
fn fill(db: &mut dyn Connection) {
    let first = id_of(0);
    let step = id_of(1) - first;
    let to = FIRST_RARE + RARE;
    let rows = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS}),
         seeds AS (SELECT {first} + n * CAST({step} AS BIGINT) AS id,
                          CASE WHEN n >= {FIRST_RARE} AND n < {to} THEN 1 ELSE 0 END AS rare,
                          CASE WHEN n >= {FIRST_RARE} AND n < {to} THEN 'rare' END AS word
                   FROM numbers)"
    );
    let fill = format!(
        "INSERT INTO hooks (id, workspace_id, name, version, config, from_files, deleted, pace)
         VALUES (1, 1, 'hook', 1, '', 0, 0, '');
         INSERT INTO sources (id, workspace_id, name, version, config, enabled, from_files, deleted)
         VALUES (2, 1, 'rare', 1, '', 1, 0, 0);
         {rows} INSERT INTO events (id, workspace_id, source_id, origin, type, resource_id, carries, size)
         SELECT id, 1, 1 + rare, 0, 'usual', COALESCE(word, 'order ' || id), 0, 0 FROM seeds;
         {rows} INSERT INTO runs (id, event_id, hook_id, status, origin, batch_id, has_failed_actions, type, account,
                                  error_group, updated_at, attempt, epoch, whole_state, erased, recovered,
                                  skip_completed, usage, depth)
         SELECT id, id, 1, 4 + rare, rare, NULLIF(rare, 0), rare, COALESCE(word, 'usual'), COALESCE(word, 'usual'),
                word, 0, 1, 1, 0, 0, 0, 0, 0, 0 FROM seeds"
    );
    db.script(&fill).unwrap();
}

/// With how many runs each matches.
fn narrow_filters() -> Vec<(Filter, usize)> {
    let from = time_of(FIRST_RARE).to_string();
    let to = time_of(FIRST_RARE + RARE - 1).to_string();
    let batch = BatchId(1).to_string();
    let event = EventId(id_of(FIRST_RARE)).to_string();
    let narrow: [&[(&str, &str)]; 13] = [
        &[("status", "failed")],
        &[("status", "failed,cancelled")],
        &[("origin", "api")],
        &[("type", "rare")],
        &[("account", "rare")],
        &[("resourceId", "rare")],
        &[("errorGroup", "rare")],
        &[("unresolved", "true")],
        &[("hasFailedActions", "true")],
        &[("batch", &batch)],
        &[("from", &from), ("to", &to)],
        &[("status", "failed"), ("replayable", "true")],
        &[("eventId", &event)],
    ];
    let with_count = |pairs: &[(&str, &str)]| {
        let filter = Filter::from_pairs(pairs.iter().copied()).unwrap();
        let count = filter.event_id.as_ref().map_or(RARE as usize, |_| 1);
        (filter, count)
    };
    narrow.map(with_count).into()
}

fn page<Id>() -> Paging<Id> {
    Paging {
        limit: 20,
        before: None,
    }
}

fn scanned(tx: &mut Tx<'_>, selection: &Selection, chunk: Option<(RunId, usize)>) -> usize {
    let mut count = 0;
    runs::scan(tx, selection, chunk, |_| count += 1).unwrap();
    count
}

fn selection(filter: Filter) -> Selection {
    Selection {
        workspace: WorkspaceId::DEFAULT,
        hooks: vec![HookId(1)],
        filter,
        replayable: (vec![HookId(1)], Time::default()),
    }
}

/// `work` tells how much the database has done so far, in units of which a row takes at least one.
fn check(tx: &mut Tx<'_>, work: impl Fn(&mut Tx<'_>) -> u64) {
    let mut report = String::new();
    let mut expect = |what: &str, rows: usize, read: &dyn Fn(&mut Tx<'_>) -> usize| {
        tx.0.script("BEGIN").unwrap();
        let before = work(tx);
        assert_eq!(read(tx), rows, "{what}");
        let done = work(tx) - before;
        tx.0.script("ROLLBACK").unwrap();
        assert!(done > 0, "no work was counted for {what}");
        if done > ROWS as u64 / 4 {
            report += &format!("{done} for {what}\n");
        }
    };
    for (filter, rows) in narrow_filters() {
        let what = |read: &str| format!("the {read} of {}", serde_json::json!(filter));
        let runs = &selection(filter.clone());
        expect(&what("list"), rows, &|tx| {
            runs::list(tx, runs, page()).unwrap().len()
        });
        expect(&what("count"), rows, &|tx| {
            runs::count(tx, runs).unwrap() as usize
        });
        expect(&what("search"), rows, &|tx| {
            runs::search(tx, runs, page(), 50).unwrap().0.len()
        });
        expect(&what("scan"), rows, &|tx| scanned(tx, runs, None));
        expect(&what("chunk"), rows, &|tx| {
            scanned(tx, runs, Some((RunId(0), 20)))
        });
    }
    expect("the newest runs", 21, &|tx| {
        let all = selection(Filter::default());
        runs::list(tx, &all, page()).unwrap().len()
    });
    let rare = "rare".to_owned();
    for (resource_id, rows) in [(None, 21), (Some(rare.clone()), RARE as usize)] {
        let filter = EventFilter {
            resource_id,
            ..EventFilter::default()
        };
        expect(&format!("the events of {filter:?}"), rows, &|tx| {
            let found = events::list(tx, WorkspaceId::DEFAULT, &filter, page());
            found.unwrap().len()
        });
    }
    expect("a quiet source's events", RARE as usize, &|tx| {
        let filter = EventFilter {
            source: Some(rare.clone()),
            ..EventFilter::default()
        };
        let found = events::search(tx, WorkspaceId::DEFAULT, &filter, page(), 50);
        found.unwrap().0.len()
    });
    expect("a resource's events to erase", RARE as usize, &|tx| {
        let found = erasure::search::events(tx, SourceId(2), None, Some(&rare), (0, i64::MAX), 20);
        found.unwrap().len()
    });
    assert!(
        report.is_empty(),
        "too much work, among {ROWS} rows:\n{report}"
    );
}

#[test]
fn a_narrow_filter_reads_few_rows_on_sqlite() {
    let mut db = crate::db::tests::sqlite();
    let steps = Arc::new(AtomicU64::new(0));
    fill(&mut db);
    let counter = steps.clone();
    let count = move || {
        counter.fetch_add(1, Ordering::Relaxed);
        false
    };
    // Called as its virtual machine goes round a loop, once for each instruction since the last call.
    db.0.progress_handler(1, Some(count)).unwrap();
    check(&mut Tx(&mut db), |_| steps.load(Ordering::Relaxed));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_narrow_filter_reads_few_rows_on_postgres() {
    let mut db = crate::db::tests::postgres();
    fill(&mut db);
    db.script("ANALYZE hooks, events, runs; SET plan_cache_mode = force_custom_plan")
        .unwrap();
    // For a table these are the rows that scans have read, and for an index its entries.
    let read = "SELECT SUM(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
                WHERE relnamespace = pg_my_temp_schema()";
    check(&mut Tx(&mut db), |tx| tx.row(read, &[]).unwrap().unwrap());
}
