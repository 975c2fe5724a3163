//! One short transaction, which removes all that has expired of a few events.

use std::collections::HashMap;

use rehook_model::{EventId, HookId, Origin, RunId, RunStatus, Time};
use rehook_store::Tx;
use rehook_store::locks::HookLocks;
use rehook_store::retention::{self, AgedEvent};

use super::rule::{Fate, Moment, RECORDS_KEPT, fate};
use crate::base::{Result, Transaction};

/// Judges each event afresh, under the locks, so it is safe on any event and on several nodes at once.
pub(super) fn expire(tx: &mut Transaction<'_>, events: &[EventId], now: Time) -> Result<()> {
    let (locks, events) = retention::lock_and_load(tx, events)?;
    let catalog = tx.catalog()?;
    let mut runs = Vec::new();
    let mut traces = HashMap::new();
    let mut kept = Vec::new();
    let mut gone = Vec::new();
    let mut forgettable = Vec::new();
    // A caller comes before what it called, and what has become of it is not stored yet.
    let mut judged = HashMap::<EventId, Option<Time>>::new();
    for event in &events {
        let cutoff = now - catalog.workspace(event.workspace)?.plan.retention.0;
        let at = Moment { now, cutoff };
        let caller_since = event.caller.and_then(|caller| {
            let stored = event.caller_kept_since.unwrap_or(at.briefly());
            judged.get(&caller).copied().unwrap_or(Some(stored))
        });
        let fate = fate(event, caller_since, at);
        judged.insert(event.id, fate.kept_since);
        hand_down_journals(tx, locks, &fate)?;
        note_traces(event, &fate, &mut traces);
        runs.extend(fate.expired);
        match fate.kept_since {
            Some(since) => kept.push((event.id, event.workspace, since)),
            None => {
                gone.push(event.id);
                if event.id.created_at() < now - RECORDS_KEPT {
                    forgettable.push((event, at));
                }
            }
        }
    }
    retention::remove_runs(tx, locks, &runs)?;
    retention::remember_runs(tx, traces)?;
    retention::remove_payloads(tx, locks, &gone)?;
    let old = forgettable.iter().map(|(event, _)| event);
    // An erasure finds a called run's event only through its caller's row.
    let callers = retention::callers(tx, old.clone().map(|event| event.id))?;
    let states = old.filter(|event| event.can_supersede);
    let needed = retention::superseding(tx, states.map(|event| event.id))?;
    let mut forgotten = Vec::new();
    for (event, at) in forgettable {
        if needed.contains(&event.id) {
            kept.push((event.id, event.workspace, now));
        } else if callers.contains(&event.id) {
            kept.push((event.id, event.workspace, at.briefly()));
        } else {
            forgotten.push(event.id);
        }
    }
    retention::remove_records(tx, &forgotten)?;
    Ok(retention::keep(tx, &kept)?)
}

/// The journal belongs to the chain, and stays until its last run goes.
fn hand_down_journals(tx: &mut Tx<'_>, locks: HookLocks<'_>, fate: &Fate) -> Result<()> {
    let mut heirs = HashMap::new();
    for run in &fate.staying {
        heirs.entry(run.chain).or_insert(run.id);
    }
    for (chain, heir) in heirs {
        let earlier = fate.expired.iter().filter(|run| run.chain == chain);
        let earlier: Vec<RunId> = earlier.map(|run| run.id).collect();
        retention::hand_down_journal(tx, locks, &earlier, heir)?;
    }
    Ok(())
}

/// A success goes on superseding older events, and an event that stays must get no second first run.
fn note_traces(event: &AgedEvent, fate: &Fate, traces: &mut HashMap<(EventId, HookId), bool>) {
    for run in fate.expired.iter().filter(|run| run.origin != Origin::Test) {
        let succeeded = run.status == RunStatus::Succeeded;
        if fate.kept_since.is_some() || (succeeded && event.can_supersede) {
            *traces.entry((event.id, run.hook)).or_default() |= succeeded;
        }
    }
}
