//! One transaction of a hook: store what has ended, then claim what is due into the slots that this frees.

use std::collections::HashSet;
use std::sync::Arc;

use rehook_model::{BatchId, HookId, Lane, Time};
use rehook_store::queue::{self, Lease};
use rehook_store::{Tx, journal, usage};

use super::claim::{Claim, Claimer};
use super::outage;
use crate::Result;
use crate::attempt::Ending;
use crate::batch;
use crate::catalog::{Catalog, Hook};
use crate::engine::Core;
use crate::ledger::{Ledger, Verdict};

/// What this node can take on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Offer {
    pub may_claim: bool,
    pub room_bytes: usize,
    /// None of the hook's attempts is executing here, so one may start whatever its size.
    pub is_idle: bool,
}

pub(super) struct Turn {
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub claims: Vec<Claim>,
    pub wake_at: Time,
    /// Other hooks that now have something due.
    pub woken: Vec<HookId>,
    /// The batch whose members are still to be listed.
    pub to_list: Option<BatchId>,
}

/// With `executing`, this node's other claims on the hook's runs are released.
pub(super) fn take(
    core: &Core,
    tx: &mut Tx<'_>,
    hook: HookId,
    endings: &[Ending],
    executing: Option<HashSet<Lease>>,
    offer: Offer,
) -> Result<Turn> {
    let mut ledger = Ledger::open(core, tx, hook)?;
    // The workspace is locked before any row of the queue, as the recorder does, or each could wait for the other.
    let workspace = ledger.catalog.workspace(ledger.hook.row.workspace)?;
    let allowance = usage::reserve(ledger.tx, workspace.id, &workspace.plan, ledger.now)?;
    let stored = store_endings(&mut ledger, endings)?;
    if let Some(executing) = executing {
        release(&mut ledger, Some(&executing))?;
    }
    let (mut claims, mut wake_at, mut to_list) = (Vec::new(), Time::NEVER, None);
    // What a node claims without a lease counts as abandoned at once.
    if let Some(term) = core.pumps.tenure.term().filter(|_| offer.may_claim) {
        let active = batch::supervise(&mut ledger)?;
        let chores_at = outage::do_chores(&mut ledger, active)?;
        let mut load = queue::load(ledger.tx, hook)?;
        if load.has_abandoned {
            release(&mut ledger, None)?;
            load = queue::load(ledger.tx, hook)?;
        }
        let mut claimer = Claimer::new(&mut ledger, load, offer, allowance);
        for lane in [Lane::Live, Lane::Retry, Lane::Parked, Lane::Batch] {
            claimer.claim_from(lane)?;
        }
        if let Some(batch) = active {
            claimer.feed(batch)?;
        }
        (claims, wake_at) = claimer.finish(term)?;
        wake_at = wake_at.min(chores_at);
        if let Some(id) = active {
            to_list = ledger.batch(id)?.course.listing_after.map(|_| id);
        }
    }
    let (catalog, hook) = (ledger.catalog.clone(), ledger.hook.clone());
    let (now, woken) = (ledger.now, ledger.close()?);
    // Last, since a turn that fails is taken again with the same endings.
    for ending in stored {
        core.tallies.count_ending(hook.row.workspace, ending, now);
        core.metrics.count_ending(&hook, ending);
    }
    Ok(Turn {
        catalog,
        hook,
        claims,
        wake_at,
        woken,
        to_list,
    })
}

/// An ending whose lease has passed to another node counts for nothing. Gives the others.
fn store_endings<'e>(
    ledger: &mut Ledger<'_, '_>,
    endings: &'e [Ending],
) -> Result<Vec<&'e Ending>> {
    let mut tickets = queue::tickets(ledger.tx, endings.iter().map(|ending| ending.lease.run))?;
    let (mut changes, mut parts) = (
        Vec::with_capacity(endings.len()),
        Vec::with_capacity(endings.len()),
    );
    let mut stored = Vec::with_capacity(endings.len());
    for ending in endings {
        let is_held = tickets
            .get(&ending.lease.run)
            .is_some_and(|(ticket, node)| ticket.lease == ending.lease && node.is_some());
        let Some((ticket, _)) = is_held.then(|| tickets.remove(&ending.lease.run)).flatten() else {
            continue;
        };
        // The hook may have been pointed elsewhere since the run began to wait for its destination.
        let recovered = ticket
            .waits_for
            .iter()
            .filter(|_| matches!(ending.change.verdict, Verdict::Succeeded));
        for destination in ending
            .reached
            .iter()
            .chain(recovered)
            .filter(|it| Some(*it) != ending.down.as_ref())
        {
            ledger.pace.reached(destination, ledger.now);
        }
        if let (Some(destination), Verdict::Retry(..)) = (&ending.down, &ending.change.verdict) {
            ledger.pace.failed(destination, ledger.now);
        }
        ledger.billed += ending.unbilled;
        parts.extend(ending.parts.iter().map(|part| (part, 0)));
        changes.push((ticket, ending.change.clone()));
        stored.push(ending);
    }
    journal::append(ledger.tx, parts)?;
    ledger.settle(changes)?;
    Ok(stored)
}

/// An attempt's ending carries its usage, so that of one which was cut off is read from its journal.
fn count_usage(ledger: &mut Ledger<'_, '_>, cut_off: &[Lease]) -> Result<()> {
    let sent = journal::sent_under(ledger.tx, cut_off)?;
    let workspace = ledger.catalog.workspace(ledger.hook.row.workspace)?;
    // Under a limit, the hook has paid for each action before sending it.
    if workspace.plan.action_limit.is_none() {
        ledger.billed += sent.iter().map(|(_, actions)| actions).sum::<u64>();
    }
    Ok(usage::add_to_runs(ledger.tx, &sent)?)
}

/// Puts back the runs of nodes that are gone, and those of this one that are not among `executing`.
fn release(ledger: &mut Ledger<'_, '_>, executing: Option<&HashSet<Lease>>) -> Result<()> {
    let node = executing.map(|_| ledger.core.node);
    let mut leases = queue::abandoned(ledger.tx, ledger.hook.id(), node)?;
    leases.retain(|lease| !executing.is_some_and(|executing| executing.contains(lease)));
    count_usage(ledger, &leases)?;
    let runs = || leases.iter().map(|lease| lease.run);
    queue::release(ledger.tx, runs())?;
    let resources = queue::tickets(ledger.tx, runs())?
        .into_values()
        .filter_map(|(ticket, _)| ticket.resource)
        .collect();
    ledger.unblock(resources)
}
