//! One cycle of a dispatcher: store the results that have come, and claim what is due into the slots that this frees.

use std::collections::HashSet;
use std::sync::Arc;

use rehook_model::{HookId, Lane, Time};
use rehook_store::nodes::Term;
use rehook_store::queue::{self, Lease};
use rehook_store::{journal, usage};

use super::breaker;
use super::claim::{Claim, Claimer, Feeder, Offer};
use crate::base::lease::NodeLease;
use crate::base::{Catalog, Hook, HookTransaction, Result, Transaction, Verdict};
use crate::runtime::execute::attempt::AttemptResult;

pub(super) struct Cycle<'a> {
    pub hook: HookId,
    pub results: &'a [AttemptResult],
    /// The attempts that this node really has under way. If given, its other claims on the hook's runs are released.
    pub executing: Option<HashSet<Lease>>,
    pub offer: Offer,
    pub lease: &'a NodeLease,
    pub feeder: Feeder,
}

pub(super) struct Committed {
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    /// The leases whose results were stored. The others had passed to another node.
    pub stored: HashSet<Lease>,
    pub claims: Vec<Claim>,
    pub term: Term,
    /// When the next cycle is needed, if nothing happens before.
    pub wake_at: Time,
}

impl Cycle<'_> {
    pub fn run(self, tx: &mut Transaction<'_>) -> Result<Committed> {
        let mut locked = HookTransaction::open(tx, self.hook)?;
        // The workspace is locked before any row of the queue, as the recorder does, or each could wait for the other.
        let workspace = locked.catalog.workspace(locked.hook.row.workspace)?;
        let allowance = usage::reserve(locked.tx, workspace.id, &workspace.plan, locked.now)?;
        let stored = store_results(&mut locked, self.results)?;
        if let Some(executing) = &self.executing {
            release(&mut locked, Some(executing))?;
        }
        // What a node claims without a lease counts as abandoned at once.
        let term = self.lease.term().filter(|_| self.offer.may_claim);
        let (claims, wake_at) = match term {
            Some(_) => self.claim(&mut locked, allowance)?,
            None => (Vec::new(), Time::NEVER),
        };
        let committed = Committed {
            catalog: locked.catalog.clone(),
            hook: locked.hook.clone(),
            stored,
            claims,
            term: term.unwrap_or_default(),
            wake_at,
        };
        locked.close().map(|()| committed)
    }

    fn claim(
        &self,
        locked: &mut HookTransaction<'_, '_>,
        allowance: Option<u64>,
    ) -> Result<(Vec<Claim>, Time)> {
        let batch = locked.active_batch()?;
        let breaker_at = breaker::probe_and_drain(locked, batch)?;
        let mut load = queue::load(locked.tx, self.hook)?;
        if load.has_abandoned {
            release(locked, None)?;
            load = queue::load(locked.tx, self.hook)?;
        }
        let mut claimer = Claimer::new(locked, load, self.offer, allowance);
        for lane in [Lane::Live, Lane::Retry, Lane::Parked, Lane::Batch] {
            claimer.claim_from(lane)?;
        }
        if let Some(batch) = batch {
            claimer.feed(self.feeder, batch)?;
        }
        let (claims, wake_at) = claimer.finish()?;
        Ok((claims, wake_at.min(breaker_at)))
    }
}

/// Stores the results whose leases still hold, and gives those leases.
fn store_results(
    locked: &mut HookTransaction<'_, '_>,
    results: &[AttemptResult],
) -> Result<HashSet<Lease>> {
    let mut entries = queue::entries(locked.tx, results.iter().map(|result| result.lease.run))?;
    let mut changes = Vec::with_capacity(results.len());
    let mut parts = Vec::with_capacity(results.len());
    let mut stored = HashSet::with_capacity(results.len());
    for result in results {
        let is_held = entries
            .get(&result.lease.run)
            .is_some_and(|(entry, node)| entry.lease == result.lease && node.is_some());
        let Some((entry, _)) = is_held.then(|| entries.remove(&result.lease.run)).flatten() else {
            continue;
        };
        // The hook may have been pointed elsewhere since the run began to wait for its destination.
        let recovered = entry
            .waits_for
            .iter()
            .filter(|_| matches!(result.change.verdict, Verdict::Succeeded));
        for destination in result
            .reached
            .iter()
            .chain(recovered)
            .filter(|it| Some(*it) != result.down.as_ref())
        {
            locked.pace.reached(destination, locked.now);
        }
        if let (Some(destination), Verdict::Retry(..)) = (&result.down, &result.change.verdict) {
            locked.pace.failed(destination, locked.now);
        }
        locked.billed += result.unbilled;
        parts.extend(result.parts.iter().map(|part| (part, 0)));
        changes.push((entry, result.change.clone()));
        stored.insert(result.lease);
    }
    journal::append(locked.tx, parts)?;
    locked.settle(changes)?;
    Ok(stored)
}

/// An attempt's result carries its usage, so that of one which was cut off is read from its journal.
fn count_usage(locked: &mut HookTransaction<'_, '_>, cut_off: &[Lease]) -> Result<()> {
    let sent = journal::sent_under(locked.tx, cut_off)?;
    let workspace = locked.catalog.workspace(locked.hook.row.workspace)?;
    // Under a limit, the hook has paid for each action before sending it.
    if workspace.plan.action_limit.is_none() {
        locked.billed += sent.iter().map(|(_, actions)| actions).sum::<u64>();
    }
    Ok(usage::add_to_runs(locked.tx, locked.lock, &sent)?)
}

/// Puts back the runs of nodes that are gone, and those of this one that are not among `executing`.
fn release(locked: &mut HookTransaction<'_, '_>, executing: Option<&HashSet<Lease>>) -> Result<()> {
    let node = executing.map(|_| locked.tx.node.id);
    let mut leases = queue::abandoned(locked.tx, locked.hook.id(), node)?;
    leases.retain(|lease| !executing.is_some_and(|executing| executing.contains(lease)));
    count_usage(locked, &leases)?;
    let runs = || leases.iter().map(|lease| lease.run);
    queue::release(locked.tx, locked.lock, runs())?;
    let resources = queue::entries(locked.tx, runs())?
        .into_values()
        .filter_map(|(entry, _)| entry.resource)
        .collect();
    locked.unblock(resources)
}
