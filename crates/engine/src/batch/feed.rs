//! Sends a batch's next runs. A member leaves the list in the transaction that starts its run, so each starts once.

use std::collections::{HashMap, HashSet};

use rehook_model::api::{BatchRequest, BatchState};
use rehook_model::eligibility::{Asker, Gate, Refusal};
use rehook_model::{BatchId, EventId, Mode, RunId, Time};
use rehook_store::runs::{self, Latest};
use rehook_store::{batches, queue};

use crate::Result;
use crate::ledger::{Ledger, Restart};
use crate::start::first_ticket;

/// Live events on SQLite wait for this many to be stored.
const MOST_AT_ONCE: u32 = 64;
/// How far past members whose resource is busy to look for others.
const LOOK_AHEAD: usize = 64;

/// Gives the hook's active batch, after stopping it if it may not go on.
pub(crate) fn supervise(ledger: &mut Ledger<'_, '_>) -> Result<Option<BatchId>> {
    let Some(id) = ledger.active_batch()? else {
        return Ok(None);
    };
    let (gate, now) = (ledger.gate()?, ledger.now);
    let batch = ledger.batch(id)?;
    // Its last run may spend the last action, and that is no reason to call it stopped.
    match gate.check(batch.request.mode) {
        Err(Refusal::ActionLimitReached) if batch.course.tally.queued == 0 => {}
        Err(reason) => batch.course.end(Some(reason), now),
        Ok(()) => {}
    }
    Ok(batch.course.state.is_active().then_some(id))
}

pub(crate) struct Fed {
    pub sent: usize,
    /// When it can send more, if no run ends before.
    pub again_at: Time,
}

/// Sends up to `slots` runs, when `executing` of the batch's hold a slot already.
pub(crate) fn feed(
    ledger: &mut Ledger<'_, '_>,
    id: BatchId,
    slots: u32,
    executing: u32,
) -> Result<Fed> {
    let now = ledger.now;
    let batch = ledger.batch(id)?;
    let (request, course) = (batch.request.clone(), &batch.course);
    let window = course
        .room(executing, request.pauses_on_failures())
        .min(slots);
    if course.state != BatchState::Running || course.listing_after.is_some() || window == 0 {
        return Ok(Fed {
            sent: 0,
            again_at: Time::NEVER,
        });
    }
    let room = window
        .min(course.throttle.room(request.rate, now))
        .min(MOST_AT_ONCE) as usize;
    let surplus = course.listed.saturating_sub(request.count.unwrap_or(0));
    let mut picked = Picked {
        surplus,
        ..Picked::default()
    };
    for page in [room, LOOK_AHEAD] {
        if picked.len() < room {
            picked.add_from(ledger, id, page, room, &request)?;
        }
    }
    let (sent, is_stuck) = (picked.chains.len(), picked.len() < room);
    batches::remove_members(ledger.tx, id, picked.events)?;
    let how = Restart {
        skip_completed: request.skip_completed,
        allow_changed: request.allow_changed,
        resend_unknown: true,
        batch: Some(id),
    };
    match request.mode {
        Mode::Replay => drop(
            ledger.replay(
                picked
                    .chains
                    .into_iter()
                    .map(|latest| (latest.standing.id, latest))
                    .collect(),
                how,
            )?,
        ),
        Mode::Retry => ledger.retry(picked.chains, how)?,
    }
    let course = &mut ledger.batch(id)?.course;
    course.listed -= surplus - picked.surplus;
    (0..sent).for_each(|_| course.sent());
    picked
        .skipped
        .into_iter()
        .for_each(|reason| course.skip(reason, 1));
    course.throttle.spend(request.rate, sent, now);
    let has_room = sent < window as usize && !is_stuck;
    Ok(Fed {
        sent,
        again_at: if has_room {
            course.throttle.opens_at(request.rate, now)
        } else {
            Time::NEVER
        },
    })
}

/// The members that leave the list in this turn.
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
        ledger: &mut Ledger<'_, '_>,
        batch: BatchId,
        page: usize,
        room: usize,
        request: &BatchRequest,
    ) -> Result<()> {
        let (mode, as_of) = (request.mode, request.as_of.unwrap_or_default());
        let asker = Asker::Batch {
            include: &request.include,
            as_of,
        };
        let members: Vec<(EventId, RunId)> =
            batches::next_members(ledger.tx, batch, self.after.unwrap_or(EventId(0)), page)?;
        let mut chains = runs::latest(ledger.tx, members.iter().map(|(_, run)| *run))?;
        let resources = chains.values().filter_map(|latest| latest.subject.resource);
        let mut busy = queue::resources_in_batch(ledger.tx, ledger.hook.id(), resources)?;
        busy.extend(
            self.chains
                .iter()
                .filter_map(|latest| latest.subject.resource),
        );
        let (gate, behind) = (ledger.gate()?, behind_in_line(ledger, &chains, mode)?);
        // A member keeps its payload while it waits, and is as old as it was when the batch began.
        // Not as in the preview: its time comes from the caller, and may be long ago.
        let now = batch.created_at();
        let gate = Gate { now, ..gate };
        for (event, run) in members {
            if self.len() == room {
                break;
            }
            self.after = Some(event);
            let has_changed = |latest: &Latest| latest.standing.updated_at > as_of;
            if self.surplus > 0 && chains.get(&run).is_some_and(has_changed) {
                self.surplus -= 1;
                self.events.push(event);
                continue;
            }
            let checked = chains
                .remove(&run)
                .ok_or(Refusal::EventExpired)
                .and_then(|latest| {
                    latest.standing.check(mode, asker, &gate)?;
                    if latest.standing.id == run {
                        Ok(latest)
                    } else {
                        Err(Refusal::Changed)
                    }
                });
            match checked {
                Ok(_) if behind.contains(&run) => continue,
                Ok(latest)
                    if latest
                        .subject
                        .resource
                        .is_some_and(|resource| !busy.insert(resource)) =>
                {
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

/// Whether each of a batch's next members must wait for another run of its resource.
pub(crate) fn is_held_in_line(ledger: &mut Ledger<'_, '_>, id: BatchId) -> Result<bool> {
    let mode = ledger.batch(id)?.request.mode;
    let members = batches::next_members(ledger.tx, id, EventId(0), LOOK_AHEAD)?;
    let chains = runs::latest(ledger.tx, members.iter().map(|(_, run)| *run))?;
    Ok(!chains.is_empty() && behind_in_line(ledger, &chains, mode)?.len() == chains.len())
}

/// The members that an ordered hook would make wait for another run. They stay on the list, where they
/// take no room from other members and a cancel can still drop them.
fn behind_in_line(
    ledger: &mut Ledger<'_, '_>,
    chains: &HashMap<RunId, Latest>,
    mode: Mode,
) -> Result<HashSet<RunId>> {
    if !ledger.hook.config.ordered {
        return Ok(HashSet::new());
    }
    let places = chains.iter().zip(0..).map(|((member, latest), index)| {
        // A retry keeps its place in the line, and a replay joins the back.
        let place = match mode {
            Mode::Retry => *member,
            Mode::Replay => RunId(i64::MAX - index),
        };
        (
            *member,
            first_ticket(&ledger.hook, place, &latest.subject, ledger.now),
        )
    });
    let places: Vec<_> = places.filter(|(_, ticket)| ticket.in_line).collect();
    let tickets: Vec<_> = places.iter().map(|(_, ticket)| ticket).collect();
    let behind = queue::in_line_ahead(ledger.tx, ledger.hook.id(), &tickets)?;
    let waiting = places
        .iter()
        .filter(|(_, ticket)| behind.contains(&ticket.lease.run));
    Ok(waiting.map(|(member, _)| *member).collect())
}
