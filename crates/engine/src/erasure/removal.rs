//! Erases a few events, with all that their runs have left anywhere.

use std::collections::{BTreeMap, HashMap};

use rehook_model::api::Erased;
use rehook_model::batch::Course;
use rehook_model::eligibility::Refusal;
use rehook_model::{EventId, HookId, Lane, RecoveryId, RunId, RunStatus, WorkspaceId};
use rehook_store::erasure::removal::{self, EventRun};
use rehook_store::{Tx, queue};

use crate::Result;
use crate::engine::Core;
use crate::ledger::{Ledger, Transition, Verdict};
use crate::start::refusal_error;

/// On SQLite, deliveries wait while this much is erased.
const MOST_EVENTS: usize = 64;
const MOST_BYTES: usize = 4 << 20;

/// Events that have not been erased, with their runs.
pub(super) struct Chunk {
    events: Vec<EventId>,
    runs: Vec<EventRun>,
}

impl Chunk {
    /// Takes some events off `pending`, and puts on those that their calls made.
    pub fn take(tx: &mut Tx<'_>, pending: &mut Vec<EventId>) -> Result<Self> {
        let last = &pending[pending.len().saturating_sub(MOST_EVENTS)..];
        let sizes: HashMap<EventId, usize> = removal::unerased(tx, last)?.into_iter().collect();
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while taken.len() < MOST_EVENTS
            && bytes < MOST_BYTES
            && let Some(event) = pending.pop()
        {
            bytes += sizes.get(&event).unwrap_or(&0);
            taken.push(event);
        }
        // Those of an erased event too: the erasure that took it may not have reached them yet.
        pending.extend(removal::children(tx, &taken)?);
        taken.retain(|event| sizes.contains_key(event));
        Ok(Self {
            runs: removal::runs_of(tx, &taken)?,
            events: taken,
        })
    }

    pub fn count(&self, erased: &mut Erased) {
        erased.events += self.events.len() as u64;
        erased.runs += self.runs.len() as u64;
        erased.cancelled += self.runs.iter().filter(|run| run.is_unfinished).count() as u64;
    }

    /// The caller took the workspace's hook locks before it took the chunk. Gives the hooks to wake.
    pub fn erase(&self, core: &Core, tx: &mut Tx<'_>) -> Result<Vec<HookId>> {
        let mut by_hook = BTreeMap::<HookId, Vec<EventRun>>::new();
        for run in &self.runs {
            by_hook.entry(run.hook).or_default().push(*run);
        }
        let mut woken = Vec::new();
        for (hook, runs) in by_hook {
            let mut ledger = Ledger::open(core, tx, hook)?;
            cancel(&mut ledger, &runs)?;
            if runs.iter().any(|run| run.is_of_a_batch) {
                unquote_batch(&mut ledger)?;
            }
            forget_destinations(&mut ledger)?;
            woken.extend(ledger.close()?);
            woken.extend(runs.iter().any(|run| run.is_unfinished).then_some(hook));
        }
        let error = refusal_error(Refusal::EventUnavailable);
        removal::erase(tx, &self.events, &self.runs, &error)?;
        Ok(woken)
    }
}

/// Runs that are executing leave the queue too. That ends their leases, so on no node can an attempt
/// store anything more, nor send a write, whose intent has to be stored first.
fn cancel(ledger: &mut Ledger<'_, '_>, runs: &[EventRun]) -> Result<()> {
    let unfinished = || runs.iter().filter(|run| run.is_unfinished);
    let mut tickets = queue::tickets(ledger.tx, unfinished().map(|run| run.id))?;
    let changes = unfinished().filter_map(|run| {
        let error = refusal_error(Refusal::EventUnavailable);
        let verdict = Verdict::Closed(RunStatus::Cancelled, error);
        let (ticket, _) = tickets.remove(&run.id)?;
        Some((ticket, Transition::new(verdict, run.attempt, run.parent)))
    });
    ledger.settle(changes.collect())
}

/// A batch that has paused itself quotes the error of one of its runs.
pub(crate) fn unquote_batch(ledger: &mut Ledger<'_, '_>) -> Result<()> {
    if let Some(id) = ledger.active_batch()?
        && let Some(message) = &mut ledger.batch(id)?.course.message
    {
        *message = Course::unquoted(message).to_owned();
    }
    Ok(())
}

/// A script may have made a failing host's name from a payload. It is kept only while a retry waits for it.
fn forget_destinations(ledger: &mut Ledger<'_, '_>) -> Result<()> {
    let hook = ledger.hook.id();
    for destination in ledger.pace.destinations() {
        let mut waiting = |lane| queue::waiting_for(ledger.tx, hook, &destination, lane, 1);
        if waiting(Lane::Retry)?.is_empty() && waiting(Lane::Parked)?.is_empty() {
            ledger.pace.forget(&destination);
        }
    }
    Ok(())
}

/// A recovery's receipt quotes one run of each error group. Only a run that is intact stays quoted.
pub(crate) fn unquote_recovery(tx: &mut Tx<'_>, id: RecoveryId) -> Result<()> {
    let Some(mut state) = removal::lock_recovery(tx, id)? else {
        return Ok(());
    };
    let (refusal, mut has_changed) = (Refusal::EventUnavailable, false);
    let groups = state.pointer_mut("/recovery/receipt/errorGroups");
    for group in groups
        .and_then(|it| it.as_array_mut())
        .into_iter()
        .flatten()
    {
        let run = group["runId"].as_str().map(str::parse::<RunId>);
        if let Some(Ok(run)) = run
            && group["message"] != NOT_KEPT
            && !removal::is_intact(tx, run)?
        {
            (group["code"], group["message"]) = (refusal.as_str().into(), NOT_KEPT.into());
            has_changed = true;
        }
    }
    if has_changed {
        removal::rewrite_recovery(tx, id, &state)?;
    }
    Ok(())
}

const NOT_KEPT: &str = "the run that this quoted has been erased, or has expired";

/// Does a page of the workspace's recoveries. Gives the last one, if there may be more.
pub(super) fn unquote_recoveries(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    after: RecoveryId,
) -> Result<Option<RecoveryId>> {
    const PAGE: usize = 16;
    let page = removal::recoveries(tx, workspace, after, PAGE)?;
    page.iter().try_for_each(|id| unquote_recovery(tx, *id))?;
    Ok(page.get(PAGE - 1).copied())
}
