//! Sends a batch's next runs. A member leaves the list in the transaction that starts its run, so each starts once.

use std::collections::{HashMap, HashSet};

use rehook_model::api::{BatchRequest, BatchState};
use rehook_model::eligibility::{Asker, Gate, Refusal};
use rehook_model::{BatchId, EventId, Mode, RunId, Time};
use rehook_store::runs::{self, Latest};
use rehook_store::{batches, queue};
use rehook_wording::prelude::*;

use crate::base::runs::first_runs::first_entry;
use crate::base::runs::hook_transaction::restart::Restart;
use crate::base::{HookTransaction, Result};
use crate::runtime::dispatch::claim::Fed;

/// Live events on SQLite wait for this many to be stored.
const MOST_AT_ONCE: u32 = 64;
/// How far past members whose resource is busy to look for others.
const LOOK_AHEAD: usize = 64;

/// Stops the batch if its hook or its plan no longer allows it, and gives whether it did.
fn stop_if_refused(locked: &mut HookTransaction<'_, '_>, id: BatchId) -> Result<bool> {
    let gate = locked.gate()?;
    let batch = locked.batch(id)?;
    match gate.check(batch.request.mode) {
        // Its last run may spend the last action, and that is no reason to call it stopped.
        Err(Refusal::ActionLimitReached) if batch.progress.tally.queued == 0 => {}
        Err(reason) => batch.progress.stop(reason, reason.in_words(), gate.now),
        Ok(()) => {}
    }
    Ok(batch.progress.state == BatchState::Stopped)
}

/// Sends up to `slots` runs, when `executing` of the batch's runs hold a slot already.
pub(crate) fn feed_batch(
    locked: &mut HookTransaction<'_, '_>,
    id: BatchId,
    slots: u32,
    executing: u32,
) -> Result<Fed> {
    let now = locked.now;
    let idle_until = |again_at| Ok(Fed { sent: 0, again_at });
    if stop_if_refused(locked, id)? {
        // The circuit breakers leave a bulk retry's runs to it, so they need a cycle now.
        return idle_until(now);
    }
    let batch = locked.batch(id)?;
    let request = batch.request.clone();
    let progress = &batch.progress;
    let room = progress.room(executing, request.pauses_on_failures());
    let window = room.min(slots);
    if progress.state != BatchState::Running || progress.listing_after.is_some() || window == 0 {
        return idle_until(Time::NEVER);
    }
    let throttled = progress.throttle.room(request.rate, now);
    let room = window.min(throttled).min(MOST_AT_ONCE) as usize;
    let surplus = progress.listed.saturating_sub(request.count.unwrap_or(0));
    let mut picked = Picked {
        surplus,
        ..Picked::default()
    };
    for page in [room, LOOK_AHEAD] {
        if picked.len() < room {
            picked.add_from(locked, id, page, room, &request)?;
        }
    }
    let sent = picked.chains.len();
    let is_stuck = picked.len() < room;
    batches::remove_members(locked.tx, locked.lock, id, picked.events)?;
    let how = Restart {
        skip_completed: request.skip_completed,
        allow_changed: request.allow_changed,
        resend_unknown: true,
        batch: Some(id),
    };
    match request.mode {
        Mode::Replay => {
            let chains = picked.chains.into_iter().map(|it| (it.state.id, it));
            locked.replay(chains.collect(), how)?;
        }
        Mode::Retry => locked.retry(picked.chains, how)?,
    }
    let progress = &mut locked.batch(id)?.progress;
    progress.listed -= surplus - picked.surplus;
    (0..sent).for_each(|_| progress.sent());
    for reason in picked.skipped {
        progress.skip(reason, 1);
    }
    progress.throttle.spend(request.rate, sent, now);
    let again_at = match sent < window as usize && !is_stuck {
        true => progress.throttle.opens_at(request.rate, now),
        false => Time::NEVER,
    };
    Ok(Fed { sent, again_at })
}

/// The members that leave the list in this cycle.
#[derive(Default)]
struct Picked {
    chains: Vec<Latest>,
    skipped: Vec<Refusal>,
    events: Vec<EventId>,
    /// The last member that was looked at.
    after: Option<EventId>,
    /// How many more were listed than previewed. That many that have changed since leave uncounted,
    /// so that none takes the place of a member that the preview surely showed.
    surplus: u64,
}

impl Picked {
    fn len(&self) -> usize {
        self.events.len()
    }

    /// Checks each of the next `page` members again, and passes over those whose resource is busy.
    fn add_from(
        &mut self,
        locked: &mut HookTransaction<'_, '_>,
        batch: BatchId,
        page: usize,
        room: usize,
        request: &BatchRequest,
    ) -> Result<()> {
        let mode = request.mode;
        let as_of = request.as_of.unwrap_or_default();
        let include = &request.include;
        let asker = Asker::Batch { include, as_of };
        let after = self.after.unwrap_or(EventId(0));
        let members = batches::next_members(locked.tx, batch, after, page)?;
        let mut chains = runs::latest(locked.tx, members.iter().map(|(_, run)| *run))?;
        let resources = chains.values().filter_map(|latest| latest.subject.resource);
        let mut busy = queue::resources_in_batch(locked.tx, locked.hook.id(), resources)?;
        busy.extend(self.chains.iter().filter_map(|it| it.subject.resource));
        let gate = locked.gate()?;
        let behind = behind_in_line(locked, &chains, mode)?;
        // A member keeps its payload while it waits, and is as old as it was when the batch began.
        // The preview's time is not used, as it comes from the caller, and may be long ago.
        let now = batch.created_at();
        let gate = Gate { now, ..gate };
        for (event, run) in members {
            if self.len() == room {
                break;
            }
            self.after = Some(event);
            let has_changed = |latest: &Latest| latest.state.updated_at > as_of;
            if self.surplus > 0 && chains.get(&run).is_some_and(has_changed) {
                self.surplus -= 1;
                self.events.push(event);
                continue;
            }
            let latest = chains.remove(&run).ok_or(Refusal::EventExpired);
            let checked = latest.and_then(|latest| {
                latest.state.check(mode, asker, &gate)?;
                let is_latest = latest.state.id == run;
                is_latest.then_some(latest).ok_or(Refusal::Changed)
            });
            match checked {
                Ok(_) if behind.contains(&run) => continue,
                Ok(latest) if latest.subject.resource.is_some_and(|it| !busy.insert(it)) => {
                    continue;
                }
                Ok(latest) => self.chains.push(latest),
                Err(reason) => self.skipped.push(reason),
            }
            self.events.push(event);
        }
        Ok(())
    }
}

/// Gives whether each of a batch's next members must wait for another run of its resource.
pub(crate) fn is_held_in_line(locked: &mut HookTransaction<'_, '_>, id: BatchId) -> Result<bool> {
    let mode = locked.batch(id)?.request.mode;
    let members = batches::next_members(locked.tx, id, EventId(0), LOOK_AHEAD)?;
    let chains = runs::latest(locked.tx, members.iter().map(|(_, run)| *run))?;
    Ok(!chains.is_empty() && behind_in_line(locked, &chains, mode)?.len() == chains.len())
}

/// The members that an ordered hook would make wait for another run. They stay on the list, where they
/// take no room from other members and a cancel can still drop them.
fn behind_in_line(
    locked: &mut HookTransaction<'_, '_>,
    chains: &HashMap<RunId, Latest>,
    mode: Mode,
) -> Result<HashSet<RunId>> {
    if !locked.hook.config.ordered {
        return Ok(HashSet::new());
    }
    let positions = chains.iter().zip(0..).map(|((member, latest), index)| {
        // A retry keeps its place in the line, and a replay joins the back.
        let position = match mode {
            Mode::Retry => *member,
            Mode::Replay => RunId(i64::MAX - index),
        };
        let entry = first_entry(&locked.hook, position, &latest.subject, locked.now);
        (*member, entry)
    });
    let mut positions: Vec<_> = positions.filter(|(_, entry)| entry.in_line).collect();
    let entries: Vec<_> = positions.iter().map(|(_, entry)| entry).collect();
    let behind = queue::in_line_ahead(locked.tx, locked.hook.id(), &entries)?;
    positions.retain(|(_, entry)| behind.contains(&entry.lease.run));
    Ok(positions.iter().map(|(member, _)| *member).collect())
}
