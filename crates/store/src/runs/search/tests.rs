//! Whatever it leaves unexamined in one step, a search agrees with the exact list.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rehook_model::api::RoughCount;
use rehook_model::{Filter, HookId, Time, WorkspaceId};

use super::*;
use crate::db::tests::{empty_postgres, empty_sqlite};
use crate::runs::{error_groups, largest_error_groups, list, unresolved_by_hook};

const START: Time = Time::from_ms(1_800_000_000_000);
const HOOKS: [HookId; 3] = [HookId(1), HookId(2), HookId(3)];
const INSERT_RUN: &str = "INSERT INTO runs (id, event_id, hook_id, status, origin, type, account, error_group, error_code,
                                  error_message, updated_at, attempt, epoch, whole_state, erased, recovered,
                                  skip_completed, has_failed_actions, usage, depth)
                VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?7, 0, 1, 1, 0, 0, 0, 0, ?1 % 2, 0, 0)";

/// In bursts, with long silences between them.
fn fill(tx: &mut Tx<'_>, random: &mut StdRng) {
    let hooks =
        "INSERT INTO hooks (id, workspace_id, name, version, config, from_files, deleted, pace)
                 VALUES (?1, 1, 'hook-' || ?1, 1, '', 0, 0, '')";
    tx.execute_each(hooks, HOOKS.map(|hook| params![hook]))
        .unwrap();
    let mut id = RunId::first_at(START).0;
    let rows = (0..400).map(|_| {
        let is_new_burst = random.random_ratio(1, 50);
        id += if is_new_burst { 1 << 42 } else { 1 };
        let mut any = |of: &[i64]| *of.choose(random).unwrap();
        let hook = any(&[1, 1, 1, 2, 3]);
        let status = any(&[4, 4, 4, 5, 5, 6]);
        let origin = any(&[0, 0, 0, 1, 4]);
        let mut word = || *["a", "a", "a", "b", "c"].choose(random).unwrap();
        let event_type = word();
        let account = word();
        let group = (status == 5).then(word);
        params![id, hook, status, origin, event_type, account, group]
    });
    tx.execute_each(INSERT_RUN, rows).unwrap();
}

fn any_selection(random: &mut StdRng) -> Selection {
    let middle = (START + std::time::Duration::from_hours(2)).to_string();
    let statuses = ["succeeded", "failed", "failed,cancelled", "running"];
    let choices: [(&str, &[&str]); 10] = [
        ("status", &statuses),
        ("origin", &["webhook", "api,reconciled"]),
        ("type", &["a", "b", "absent"]),
        ("account", &["a", "c"]),
        ("errorGroup", &["a", "b"]),
        ("unresolved", &["true", "false"]),
        ("replayable", &["true", "false"]),
        ("hasFailedActions", &["true", "false"]),
        ("from", &[&middle]),
        ("to", &[&middle]),
    ];
    let pairs = choices.iter().filter_map(|(name, values)| {
        let value = values.choose(random)?;
        random.random_ratio(1, 5).then_some((name, value))
    });
    Selection {
        workspace: WorkspaceId::DEFAULT,
        filter: Filter::from_pairs(pairs).unwrap(),
        hooks: HOOKS[random.random_range(0..3)..].to_vec(),
        replayable: (HOOKS[..2].to_vec(), Time::default()),
    }
}

fn searches_agree_with_exact_reads(tx: &mut Tx<'_>) {
    let mut random = StdRng::seed_from_u64(8);
    fill(tx, &mut random);
    let mut short_pages = 0;
    for _ in 0..60 {
        let selection = any_selection(&mut random);
        let most = random.random_range(10..60);
        let mut page = Paging {
            limit: 1_000,
            before: None,
        };
        let exact = list(tx, &selection, page).unwrap();
        let mut found = Vec::new();
        page.limit = 25;
        loop {
            let (runs, stop) = search(tx, &selection, page, most).unwrap();
            found.extend(runs.iter().take(page.limit).map(|it| it.run.id));
            let is_full = runs.len() > page.limit;
            short_pages += usize::from(!is_full && stop.is_some());
            page.before = if is_full { found.last().copied() } else { stop };
            if page.before.is_none() {
                break;
            }
        }
        let exact = Vec::from_iter(exact.iter().map(|it| it.run.id));
        assert_eq!(found, exact, "{selection:?}");
    }
    assert!(short_pages > 0);

    let unresolved = unresolved_by_hook(tx, &HOOKS).unwrap();
    for hook in HOOKS {
        let exact = error_groups(tx, &[hook], 10).unwrap();
        let exact = Vec::from_iter(exact.iter().map(|(_, group)| group));
        let largest = largest_error_groups(tx, &[hook], 10).unwrap();
        let largest = Vec::from_iter(largest.iter().map(|(_, group, _)| group));
        assert_eq!(format!("{largest:?}"), format!("{exact:?}"));
        let sum = exact.iter().map(|group| group.count).sum();
        assert_eq!(unresolved[&hook], RoughCount::new(sum, true));
    }

    // One large group stands out among many hooks, and among many groups of its own hook that sort before it.
    let crowd = (10..60).map(|hook| (hook, "a".to_owned()));
    let singles = (0..100).map(|group| (7, format!("a{group}")));
    let large = vec![(7, "z".to_owned()); 1_500];
    let failures: Vec<_> = crowd.chain(singles).chain(large).collect();
    let rows = (1i64..).zip(&failures);
    let rows =
        rows.map(|(id, (hook, group))| params![id, HookId(*hook), 5i64, 0i64, "a", "a", group]);
    tx.execute_each(INSERT_RUN, rows).unwrap();
    let largest = largest_error_groups(tx, &Vec::from_iter((1..60).map(HookId)), 5).unwrap();
    let (hook, group, count) = &largest[0];
    assert_eq!((*hook, group.id.as_str()), (HookId(7), "z"));
    assert_eq!(*count, RoughCount::new(1_500, true));
}

#[test]
fn searches_agree_with_exact_reads_on_sqlite() {
    searches_agree_with_exact_reads(&mut Tx(&mut empty_sqlite()));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn searches_agree_with_exact_reads_on_postgres() {
    searches_agree_with_exact_reads(&mut Tx(&mut empty_postgres()));
}
