//! Keeps scripts from repeating, after a restore, what they did after the backup was taken.
//!
//! Two things would. A run that was unfinished has lost the end of its journal. And an event that came
//! later has lost its deduplication key, so a redelivery, a poll or a reconciliation brings it again as new. So
//! the runs wait for a person, the hooks are held, and the time is noted, by which the server later tells
//! such events from new ones. Forwards are at least once, and go on.

use std::collections::BTreeMap;

use rehook_model::eligibility::Refusal;
use rehook_model::{HookId, RunError, RunId, RunStatus, Time};
use rehook_store::backup::{self, Unfinished};
use rehook_store::locks::{self, HookLock};
use rehook_store::runs::{self, Update};
use rehook_store::{Result, Tx, batches, catalog, queue, recoveries};
use rehook_wording::prelude::*;
use serde::Serialize;

use crate::base::cancelled;
use crate::features::recovery_state::RecoveryState;

const PAGE: usize = 2_000;

#[derive(Debug, Default, Serialize)]
pub struct Held {
    /// The script hooks, all of which are now off.
    pub hooks: Vec<HeldHook>,
    pub batches: u64,
    pub recoveries: u64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldHook {
    pub workspace: String,
    pub hook: String,
    /// A person had switched it off before.
    pub was_off: bool,
    /// How many unfinished runs now wait for a person.
    pub runs: u64,
}

pub(super) fn scripts(tx: &mut Tx<'_>, now: Time) -> Result<Held> {
    backup::note_restore(tx, now)?;
    let mut hooks = switch_off(tx)?;
    let mut held = Held::default();
    let mut locks = BTreeMap::new();
    for hook in hooks.keys() {
        let (lock, _) = locks::hook(tx, *hook)?;
        locks.insert(*hook, lock);
        if let Some(mut batch) = batches::active(tx, *hook)? {
            let reason = Refusal::HookDisabled;
            batch.progress.stop(reason, reason.in_words(), now);
            batches::save(tx, lock, &batch)?;
            held.batches += 1;
        }
    }
    let mut after = RunId(0);
    loop {
        let mut page = backup::unfinished(tx, after, PAGE)?;
        let Some(last) = page.last() else { break };
        after = last.run;
        page.retain(|run| hooks.contains_key(&run.hook));
        for run in page.iter().filter(|run| !run.cancelled) {
            hooks.entry(run.hook).and_modify(|(hook, _)| hook.runs += 1);
        }
        page.sort_by_key(|run| run.hook);
        for runs in page.chunk_by(|a, b| a.hook == b.hook) {
            close(tx, locks[&runs[0].hook], runs, now)?;
        }
    }
    held.recoveries = end_recoveries(tx, now)?;
    let deployed = hooks.into_values().filter(|(_, is_deleted)| !is_deleted);
    held.hooks = deployed.map(|(hook, _)| hook).collect();
    Ok(held)
}

/// Gives each script hook, with whether it has been removed.
fn switch_off(tx: &mut Tx<'_>) -> Result<BTreeMap<HookId, (HeldHook, bool)>> {
    let version = catalog::lock(tx)?;
    let mut hooks = BTreeMap::new();
    for mut row in catalog::hooks(tx, None)? {
        if catalog::program(tx, row.id, row.version)?.is_none() {
            continue;
        }
        row.held = true;
        catalog::save_hook(tx, &row)?;
        let hook = HeldHook {
            workspace: catalog::workspace(tx, row.workspace)?.name,
            hook: row.name,
            was_off: row.switched == Some(false),
            runs: 0,
        };
        hooks.insert(row.id, (hook, row.deleted));
    }
    catalog::set_version(tx, version + 1)?;
    Ok(hooks)
}

/// Ends the runs as `outcome_unknown`, which no batch or recovery sends unasked. A retry goes on from the journal.
fn close(tx: &mut Tx<'_>, lock: HookLock<'_>, page: &[Unfinished], now: Time) -> Result<()> {
    let message = "the database was restored from a backup in which this run had not finished, so it may have made \
                   its writes since; check, and retry the run to go on from where the backup left it";
    let mut updates = Vec::with_capacity(page.len());
    for run in page {
        let unknown = RunError::new(RunError::OUTCOME_UNKNOWN, message);
        let (status, error) = match run.cancelled {
            true => (RunStatus::Cancelled, cancelled()),
            false => (RunStatus::Failed, unknown),
        };
        if let Some(id) = run.batch
            && let Some(mut batch) = batches::get(tx, id)?
        {
            batch.progress.follow(run.batch_retrying, status);
            batches::save(tx, lock, &batch)?;
        }
        updates.push(Update {
            run: run.run,
            status,
            attempt: run.attempt,
            epoch: run.epoch,
            error: Some(error),
            writes: None,
            has_failed_actions: run.has_failed_actions,
            added_usage: 0,
        });
    }
    runs::update(tx, lock, &updates, now)?;
    queue::remove(tx, lock, page.iter().map(|run| run.run))
}

/// A recovery that went on would send its runs again as soon as a hook was switched on.
fn end_recoveries(tx: &mut Tx<'_>, now: Time) -> Result<u64> {
    let active = recoveries::active(tx)?;
    for id in &active {
        if let Some(mut state) = recoveries::lock::<RecoveryState>(tx, *id)? {
            let why = "the database was restored from a backup taken while it ran; recover again";
            state.end(Some(why.to_owned()), now);
            state.save(tx)?;
        }
    }
    Ok(active.len() as u64)
}
