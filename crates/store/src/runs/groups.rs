//! Unresolved runs by their cause: exactly, or roughly and with bounded work.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use rehook_model::api::{ErrorGroup, RoughCount};
use rehook_model::{HookId, RunError, RunId};

use super::search::keep_to_indexes;
use super::selection::numbers;
use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Result, Tx};

/// Counts stop at the highest of these that keeps all of them together within `MOST_ENTRIES`.
const CAPS: [u64; 3] = [10_000, 1_000, 100];
const MOST_ENTRIES: u64 = 100_000;
/// A hook with more groups than this has the others found among its newest runs.
const MOST_GROUPS_OF_A_HOOK: usize = 20;
const MOST_GROUPS: usize = 300;
const MOST_HOOKS: usize = 30;
const NEWEST_RUNS: usize = 2_000;

fn read(row: &mut Row<'_>) -> Result<ErrorGroup> {
    let (id, count, first, last): (_, _, RunId, RunId) = row.get()?;
    let error = RunError::new(row.get()?, row.get::<&str>()?);
    Ok(ErrorGroup {
        id,
        pattern: error.pattern(),
        code: error.code,
        message: error.message,
        count,
        first_at: first.created_at(),
        last_at: last.created_at(),
        latest_run_id: last,
    })
}

/// Returns the hooks' error groups with exact counts, largest first.
pub fn error_groups(
    tx: &mut Tx<'_>,
    hooks: &[HookId],
    limit: usize,
) -> Result<Vec<(HookId, ErrorGroup)>> {
    let hooks = numbers(hooks.iter().map(|hook| hook.0));
    let sql = format!(
        "SELECT g.error_group, g.runs, g.first_id, r.id, r.error_code, r.error_message, r.hook_id
         FROM (SELECT error_group, COUNT(*) AS runs, MIN(id) AS first_id, MAX(id) AS last_id FROM runs
               WHERE hook_id IN ({hooks}) AND error_group IS NOT NULL
               GROUP BY hook_id, error_group ORDER BY runs DESC, last_id DESC LIMIT ?1) AS g
         CROSS JOIN runs r
         WHERE r.id = g.last_id
         ORDER BY g.runs DESC, r.id DESC"
    );
    tx.all(&sql, &params![limit], |row| {
        let group = read(row)?;
        Ok((row.get()?, group))
    })
}

fn cap_for(counts: usize) -> u64 {
    let fitting = CAPS.iter().find(|cap| *cap * counts as u64 <= MOST_ENTRIES);
    *fitting.unwrap_or(&CAPS[2])
}

/// Returns each hook's first group whose id is past the one given.
fn next_groups(tx: &mut Tx<'_>, after: &[(HookId, String)]) -> Result<Vec<(HookId, String)>> {
    let select = sql!(
        "SELECT hook_id, error_group FROM runs WHERE hook_id = ?1 AND error_group > ?2
         ORDER BY error_group LIMIT 1"
    );
    let rows = after.iter().map(|(hook, group)| params![*hook, group]);
    tx.rows_each(select, rows)
}

fn first_groups(tx: &mut Tx<'_>, hooks: &[HookId]) -> Result<Vec<(HookId, String)>> {
    let starts: Vec<_> = hooks.iter().map(|hook| (*hook, String::new())).collect();
    next_groups(tx, &starts)
}

/// The newest `?2` unresolved runs of hook `?1`, followed by other hooks' if it has fewer. With an equality,
/// PostgreSQL may choose to sort all of them.
macro_rules! newest_unresolved {
    ($columns:literal) => {
        concat!(
            "(SELECT ",
            $columns,
            " FROM runs WHERE hook_id <= ?1 AND error_group IS NOT NULL
              ORDER BY hook_id DESC, id DESC LIMIT ?2) AS newest WHERE hook_id = ?1"
        )
    };
}

/// Returns the first group of each hook that has one. Of too many hooks, it keeps those that have failed most often
/// lately.
fn worst_hooks(tx: &mut Tx<'_>, hooks: &[HookId]) -> Result<Vec<(HookId, String)>> {
    let mut failing = first_groups(tx, hooks)?;
    if failing.len() > MOST_HOOKS {
        let sample = MOST_ENTRIES / 2 / failing.len() as u64 + 1;
        let select = sql!(
            "SELECT hook_id, COUNT(*), MIN(id) FROM ",
            newest_unresolved!("hook_id, id"),
            " GROUP BY hook_id"
        );
        let rows = failing.iter().map(|(hook, _)| params![*hook, sample]);
        let ranks: HashMap<HookId, (u64, RunId)> = tx.rows_each(select, rows)?;
        failing.sort_by_key(|(hook, _)| Reverse(ranks.get(hook)));
        failing.truncate(MOST_HOOKS);
    }
    Ok(failing)
}

/// Steps from group to group in the index, however many runs each has.
fn find_groups(tx: &mut Tx<'_>, hooks: &[HookId]) -> Result<BTreeSet<(HookId, String)>> {
    let mut found = BTreeSet::new();
    let mut next = worst_hooks(tx, hooks)?;
    for _ in 0..MOST_GROUPS_OF_A_HOOK {
        if found.len() + next.len() > MOST_GROUPS {
            break;
        }
        found.extend(next.iter().cloned());
        next = next_groups(tx, &next)?;
    }
    let share = NEWEST_RUNS.div_ceil(next.len().max(1));
    let select = sql!(
        "SELECT hook_id, error_group FROM ",
        newest_unresolved!("hook_id, error_group"),
        " GROUP BY hook_id, error_group ORDER BY COUNT(*) DESC LIMIT ?3"
    );
    let most = share.div_ceil(20);
    let rows = next.iter().map(|(hook, _)| params![*hook, share, most]);
    let commonest: Vec<(HookId, String)> = tx.rows_each(select, rows)?;
    found.extend(commonest);
    Ok(found)
}

/// Counts the runs of each group. The largest group comes first, and the more recent one wins a tie.
fn measure(
    tx: &mut Tx<'_>,
    groups: Vec<(HookId, String)>,
) -> Result<Vec<(HookId, ErrorGroup, RoughCount)>> {
    let cap = cap_for(groups.len());
    // Asking in the order of the group leaves PostgreSQL no other index to try.
    let one = sql!(
        "SELECT r.error_group,
                (SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE hook_id = ?1 AND error_group = ?2 LIMIT ?3) AS some_runs),
                (SELECT id FROM runs WHERE hook_id = ?1 AND error_group >= ?2 ORDER BY error_group, id LIMIT 1),
                r.id, r.error_code, r.error_message, r.hook_id
         FROM runs r
         WHERE r.id = (SELECT id FROM runs WHERE hook_id = ?1 AND error_group <= ?2
                       ORDER BY error_group DESC, id DESC LIMIT 1)"
    );
    let rows = groups.iter().map(|(hook, id)| params![*hook, id, cap + 1]);
    let mut measured = tx.all_each(one, rows, |row| {
        let group = read(row)?;
        let count = RoughCount::new(group.count, group.count <= cap);
        Ok((row.get()?, group, count))
    })?;
    measured.sort_by_key(|(_, group, _)| Reverse((group.count, group.latest_run_id)));
    Ok(measured)
}

pub fn largest_error_groups(
    tx: &mut Tx<'_>,
    hooks: &[HookId],
    limit: usize,
) -> Result<Vec<(HookId, ErrorGroup, RoughCount)>> {
    keep_to_indexes(tx)?;
    let groups = Vec::from_iter(find_groups(tx, hooks)?);
    let can_count_further = cap_for(groups.len()) < cap_for(limit);
    let mut largest = measure(tx, groups)?;
    largest.truncate(limit);
    if can_count_further && largest.iter().any(|(.., count)| !count.is_exact) {
        let again = largest.into_iter().map(|(hook, group, _)| (hook, group.id));
        return measure(tx, again.collect());
    }
    Ok(largest)
}

/// Counts each hook's unresolved runs, and leaves out the hooks that have none.
pub fn unresolved_by_hook(
    tx: &mut Tx<'_>,
    hooks: &[HookId],
) -> Result<HashMap<HookId, RoughCount>> {
    keep_to_indexes(tx)?;
    let failing = first_groups(tx, hooks)?;
    let cap = cap_for(failing.len());
    let select = sql!(
        "SELECT CAST(?1 AS BIGINT), COUNT(*)
         FROM (SELECT 1 FROM runs WHERE hook_id = ?1 AND error_group IS NOT NULL LIMIT ?2) AS some_runs"
    );
    let rows = failing.iter().map(|(hook, _)| params![*hook, cap + 1]);
    let counts: Vec<(HookId, u64)> = tx.rows_each(select, rows)?;
    let rough = |(hook, count)| (hook, RoughCount::new(count, count <= cap));
    Ok(counts.into_iter().map(rough).collect())
}
