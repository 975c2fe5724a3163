//! The steps give one schema, whole or not at all, at a cost that does not grow with the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rehook_model::digest;

use super::*;
use crate::db::direct::Direct;

/// A store of format 1 with `events` events, each with a row in every table that grows with traffic.
fn format_1(db: &mut Direct, events: u32) {
    apply(&mut db.tx(), 0, 1).unwrap();
    let each = format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {events}) INSERT INTO"
    );
    let rows = [
        "events (id, workspace_id, origin, type, carries, size) SELECT i, 1, 0, 't', 0, 0",
        "payloads SELECT i, x'00'",
        "receipts SELECT i, 1, i",
        "runs (id, hook_id, status, origin, event_id, updated_at, attempt, epoch, whole_state, erased, recovered,
               skip_completed, has_failed_actions, usage, depth, type)
         SELECT i, 1, 0, 0, i, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 't'",
        "queue (run_id, hook_id, lane, due_at, epoch, consent, in_line, rest, cancelled, spent, early, batch_retrying)
         SELECT i, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0",
        "journal SELECT i, 0, 0, x'00'",
        "batch_members SELECT 1, i, i",
    ];
    for rows in rows {
        db.script(&format!("{each} {rows} FROM n")).unwrap();
    }
}

fn schema(db: &mut Direct) -> String {
    let all =
        "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY tbl_name, type DESC, name";
    let statements = db.tx().all(all, &[], |row| row.get::<String>());
    statements.unwrap().join(";\n")
}

#[test]
fn the_schema_is_as_its_snapshot_shows() {
    let mut db = Direct::in_memory().unwrap();
    migrate(&mut db.tx(), 0).unwrap();
    insta::with_settings!({ snapshot_path => ".", prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("schema", schema(&mut db));
    });
}

#[test]
fn a_released_step_has_not_changed() {
    let digest = format!("{:032x}", digest(&[STEPS[0].as_bytes()]));
    assert_eq!(
        digest, "25dbfe89136d8c77d1b241151f30ce87",
        "change the last step, or add one"
    );
}

#[test]
fn an_upgrade_does_no_work_for_each_event() {
    let work = |events| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let thousands = Arc::new(AtomicU64::new(0));
        let counter = thousands.clone();
        // SQLite calls this after every 20,000 instructions.
        let count = move || counter.fetch_add(20, Ordering::Relaxed) == u64::MAX;
        let mut db = Direct::sqlite(file.path(), true, count).unwrap();
        db.script("BEGIN").unwrap();
        format_1(&mut db, events);
        let before = thousands.load(Ordering::Relaxed);
        migrate(&mut db.tx(), 0).unwrap();
        (before, thousands.load(Ordering::Relaxed) - before)
    };
    let (_, of_few) = work(1);
    let (of_filling, of_many) = work(20_000);
    assert!(of_filling > 1_000, "the counter counts nothing");
    assert_eq!(of_many, of_few);
}

#[test]
fn an_upgrade_that_is_cut_off_after_any_statement_leaves_the_old_format() {
    let mut db = Direct::in_memory().unwrap();
    format_1(&mut db, 3);
    let before = schema(&mut db);
    let steps = STEPS[1..].concat();
    for (end, _) in steps.match_indices(";\n") {
        db.script(&format!("BEGIN; {}; ROLLBACK", &steps[..end]))
            .unwrap();
        assert_eq!(
            (format_of(&mut db.tx()).unwrap(), schema(&mut db)),
            (1, before.clone())
        );
    }
    migrate(&mut db.tx(), 0).unwrap();
    check_current(&mut db.tx()).unwrap();
}
