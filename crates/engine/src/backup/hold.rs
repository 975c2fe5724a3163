//! Keeps scripts from repeating, after a restore, what they did after the backup was taken.
//!
//! Two things would. A run that was unfinished has lost the end of its journal. And an event that came
//! later has lost its receipt, so a redelivery, a poll or a reconciliation brings it again as new. So
//! the runs wait for a person, the hooks are held, and the time is noted, by which the server later tells
//! such events from new ones. Forwards are at least once, and go on.
//!
//! No server can see the store yet, so this takes no hook's lock.

use std::collections::BTreeMap;

use rehook_model::api::{JobState, Recovery};
use rehook_model::eligibility::Refusal;
use rehook_model::{HookId, NodeId, RunError, RunId, RunStatus, Time};
use rehook_store::backup::{self, Unfinished};
use rehook_store::runs::{self, Update};
use rehook_store::{Result, Tx, batches, catalog, queue, recoveries};
use serde::{Deserialize, Serialize};

use crate::ledger::cancelled;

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
    for hook in hooks.keys() {
        if let Some(mut batch) = batches::active(tx, *hook)? {
            batch.course.end(Some(Refusal::HookDisabled), now);
            batches::save(tx, &batch)?;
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
        close(tx, &page, now)?;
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

/// As `outcome_unknown`, which no batch or recovery sends unasked. A retry goes on from the journal.
fn close(tx: &mut Tx<'_>, page: &[Unfinished], now: Time) -> Result<()> {
    let message = "the database was restored from a backup in which this run had not finished, so it may have made \
                   its writes since; check, and retry the run to go on from where the backup left it";
    let mut updates = Vec::with_capacity(page.len());
    for run in page {
        let (status, error) = match run.cancelled {
            true => (RunStatus::Cancelled, cancelled()),
            false => (
                RunStatus::Failed,
                RunError::new(RunError::OUTCOME_UNKNOWN, message),
            ),
        };
        if let Some(id) = run.batch
            && let Some(mut batch) = batches::get(tx, id)?
        {
            batch.course.follow(run.batch_retrying, status);
            batches::save(tx, &batch)?;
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
    runs::update(tx, &updates, now)?;
    queue::remove(tx, page.iter().map(|run| run.run))
}

/// A recovery's stored state, as far as ending it needs.
#[derive(Serialize, Deserialize)]
struct Stored {
    recovery: Recovery,
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

/// One that went on would send its runs again as soon as a hook was switched on.
fn end_recoveries(tx: &mut Tx<'_>, now: Time) -> Result<u64> {
    let mut ended = 0;
    for id in recoveries::unattended(tx)? {
        if let Some((_, epoch, mut stored)) = recoveries::claim::<Stored>(tx, id, NodeId(0), false)?
        {
            let why = "the database was restored from a backup taken while it ran; recover again";
            let recovery = &mut stored.recovery;
            (recovery.state, recovery.step) = (JobState::Failed, None);
            (recovery.error, recovery.ended_at) = (Some(why.to_owned()), Some(now));
            ended += u64::from(recoveries::save_if_epoch(tx, id, epoch, &stored, false)?);
        }
    }
    Ok(ended)
}
