//! What alerts are judged by. Each statement reads a bounded stretch of one index, however long the log is.

use std::collections::HashMap;

use rehook_model::batch::BatchProgress;
use rehook_model::stored::{Stored, to_json};
use rehook_model::{BatchId, EventId, HookId, Origin, RunId, RunStatus, SourceId, Time};

use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// A run that has made an attempt.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub hook: HookId,
    pub run: RunId,
    pub attempts: u32,
    pub at: Time,
    /// Set while it is the latest run of an unresolved chain.
    pub error_code: Option<String>,
}

from_row!(Outcome: hook, run, attempts, at, error_code);

/// Returns each hook's newest `limit` runs that succeeded, and as many that failed and that await a retry.
pub fn outcomes(tx: &mut Tx<'_>, hooks: &[HookId], limit: usize) -> Result<Vec<Outcome>> {
    use RunStatus::{Failed, ScheduledRetry, Succeeded};
    // With `status = ?2`, PostgreSQL may walk the primary key in search of a rare status.
    let newest = sql!(
        "SELECT hook_id, id, attempt, updated_at, CASE WHEN error_group IS NOT NULL THEN error_code END FROM runs
          WHERE hook_id = ?1 AND status BETWEEN ?2 AND ?2 ORDER BY status DESC, id DESC LIMIT ?3"
    );
    let of_hook = |hook: &HookId| {
        [Succeeded, Failed, ScheduledRetry].map(|status| params![*hook, status, limit])
    };
    tx.rows_each(newest, hooks.iter().flat_map(of_hook))
}

/// Returns the newest unresolved run of each hook that has one.
pub fn newest_unresolved(tx: &mut Tx<'_>, hooks: &[HookId]) -> Result<HashMap<HookId, RunId>> {
    let newest = sql!(
        "SELECT hook_id, id FROM runs
          WHERE hook_id BETWEEN ?1 AND ?1 AND error_group IS NOT NULL ORDER BY hook_id DESC, id DESC LIMIT 1"
    );
    tx.rows_each(newest, hooks.iter().map(|hook| params![*hook]))
}

/// Returns each hook, once for each of up to `limit` unresolved runs that have failed since `since`.
pub fn given_up(
    tx: &mut Tx<'_>,
    hooks: &[HookId],
    since: Time,
    limit: usize,
) -> Result<Vec<HookId>> {
    let select = sql!(
        "SELECT hook_id FROM runs
         WHERE hook_id = ?1 AND updated_at >= ?2 AND error_group IS NOT NULL AND status = {FAILED}
         ORDER BY updated_at LIMIT ?3"
    );
    let rows = hooks.iter().map(|hook| params![*hook, since, limit]);
    tx.rows_each(select, rows)
}

/// Returns each hook, once for each of up to `limit` unresolved runs that finished between its two times.
pub fn unresolved_between(
    tx: &mut Tx<'_>,
    hooks: &[(HookId, Time, Time)],
    limit: usize,
) -> Result<Vec<HookId>> {
    let select = sql!(
        "SELECT hook_id FROM runs
         WHERE hook_id = ?1 AND updated_at >= ?2 AND updated_at < ?3 AND error_group IS NOT NULL AND status IN ({FAILED}, {UNPROCESSED})
         ORDER BY updated_at LIMIT ?4"
    );
    let rows = hooks.iter().map(|it| params![it.0, it.1, it.2, limit]);
    tx.rows_each(select, rows)
}

pub fn active_batches(tx: &mut Tx<'_>) -> Result<Vec<(HookId, BatchId, BatchProgress)>> {
    let all = sql!("SELECT hook_id, id, progress FROM batches WHERE active = 1");
    tx.rows(all, &[])
}

/// A delivery in the quarantine.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub source: SourceId,
    pub is_unsigned: bool,
    pub times: u64,
    pub last_at: Time,
}

from_row!(Refusal: source, is_unsigned, times, last_at);

/// Returns each source's newest `limit` refused deliveries.
pub fn refusals(tx: &mut Tx<'_>, sources: &[SourceId], limit: usize) -> Result<Vec<Refusal>> {
    let select = sql!(
        "SELECT source_id, unsigned, times, last_at FROM quarantine
         WHERE source_id BETWEEN ?1 AND ?1 ORDER BY source_id DESC, id DESC LIMIT ?2"
    );
    tx.rows_each(select, sources.iter().map(|source| params![*source, limit]))
}

/// Returns up to `limit` events after `after`, oldest first, each with its source if it was delivered.
pub fn arrivals(
    tx: &mut Tx<'_>,
    after: EventId,
    limit: usize,
) -> Result<Vec<(EventId, Option<SourceId>)>> {
    let select = sql!(
        "SELECT id, CASE WHEN origin = ?2 THEN source_id END FROM events WHERE id > ?1 ORDER BY id LIMIT ?3"
    );
    tx.rows(select, &params![after, Origin::Webhook, limit])
}

pub fn baselines<Baseline: Stored>(tx: &mut Tx<'_>) -> Result<Vec<(SourceId, Baseline)>> {
    let all = sql!("SELECT source_id, baseline FROM baselines");
    tx.all(all, &[], |row| Ok((row.get()?, row.json()?)))
}

pub fn save_baseline(tx: &mut Tx<'_>, source: SourceId, baseline: &impl Stored) -> Result<()> {
    let save = sql!(
        "INSERT INTO baselines (source_id, baseline) VALUES (?1, ?2)
         ON CONFLICT (source_id) DO UPDATE SET baseline = excluded.baseline"
    );
    let baseline = to_json(baseline)?;
    tx.write(save, &params![source, &baseline])
}
