//! Chooses the runs that start now, and deals with those that turn out not to need an attempt.

use std::collections::HashSet;

use rehook_model::eligibility::Refusal;
use rehook_model::{BatchId, Lane, RunError, RunId, RunStatus, Time};
use rehook_store::journal::{self, Packed};
use rehook_store::queue::{self, Due, Load, QueueEntry};
use rehook_store::{events, runs};

use super::breaker;
use crate::base::{HookTransaction, Result, Transition, Verdict, cancelled, refusal_error};

/// Keeps a cycle short, as other hooks and ingest wait for it on SQLite.
const MOST_IN_A_CYCLE: u32 = 256;

/// What this node can take on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Offer {
    pub may_claim: bool,
    pub room_bytes: usize,
    /// None of the hook's attempts is executing here, so one may start whatever its size.
    pub is_idle: bool,
}

/// Starts more of the hook's active batch. It is given how many slots are free, and how many the batch's runs hold.
pub(crate) type Feeder = fn(&mut HookTransaction<'_, '_>, BatchId, u32, u32) -> Result<Fed>;

pub(crate) struct Fed {
    pub sent: usize,
    /// When the batch can send more, if no run ends before.
    pub again_at: Time,
}

/// A run that this node now holds, with all that its attempt needs.
pub(crate) struct Claim {
    pub due: Due,
    /// An event that has been erased has none.
    pub payload: Option<Vec<u8>>,
    pub journal: Packed,
}

pub(super) struct Claimer<'a, 'b, 'tx> {
    locked: &'a mut HookTransaction<'b, 'tx>,
    load: Load,
    offer: Offer,
    /// How many more actions the plan allows, if it has a limit.
    allowance: Option<u64>,
    claimed: Vec<Due>,
    wake_at: Time,
}

impl<'a, 'b, 'tx> Claimer<'a, 'b, 'tx> {
    pub fn new(
        locked: &'a mut HookTransaction<'b, 'tx>,
        load: Load,
        offer: Offer,
        allowance: Option<u64>,
    ) -> Self {
        Self {
            locked,
            load,
            offer,
            allowance,
            claimed: Vec::new(),
            wake_at: Time::NEVER,
        }
    }

    fn free_slots(&self, lane: Lane) -> u32 {
        let config = &self.locked.hook.config;
        let load = &self.load;
        let background =
            load.claimed(Lane::Retry) + load.claimed(Lane::Parked) + load.claimed(Lane::Batch);
        let free = config
            .concurrency
            .saturating_sub(background + load.claimed(Lane::Live));
        let free = if lane == Lane::Live {
            free
        } else {
            free.min(config.background_slots().saturating_sub(background))
        };
        if self.offer.room_bytes == 0 && !self.offer.is_idle {
            0
        } else {
            free.min(MOST_IN_A_CYCLE)
        }
    }

    /// How many may start in this lane. If only the rate is in the way, the hook wakes when it is not.
    fn room(&mut self, lane: Lane) -> u32 {
        let throttle = self.locked.pace.throttle;
        let rate = self.locked.hook.config.rate;
        let now = self.locked.now;
        let slots = self.free_slots(lane);
        let starts = throttle.room(rate, now);
        if slots > 0 && starts == 0 {
            self.wake_by(throttle.opens_at(rate, now));
        }
        slots.min(starts)
    }

    fn wake_by(&mut self, at: Time) {
        self.wake_at = self.wake_at.min(at);
    }

    pub fn claim_from(&mut self, lane: Lane) -> Result<()> {
        let hook = self.locked.hook.clone();
        let now = self.locked.now;
        let Some(due_at) = self.load.due_at(lane) else {
            return Ok(());
        };
        if hook.row.deleted {
            let all = queue::due(
                self.locked.tx,
                hook.id(),
                lane,
                Time::NEVER,
                MOST_IN_A_CYCLE,
            )?;
            self.wake_by(now);
            return self.locked.settle(
                all.into_iter()
                    .map(|run| refused(run, Refusal::HookDeleted))
                    .collect(),
            );
        }
        if !hook.is_enabled() {
            return Ok(());
        }
        if due_at > now {
            self.wake_by(due_at);
            return Ok(());
        }
        let room = self.room(lane);
        if room == 0 {
            return Ok(());
        }
        let due = queue::due(self.locked.tx, hook.id(), lane, now, room)?;
        let mut starting = self.sift(due)?;
        let node = self.locked.tx.node.id;
        queue::claim(self.locked.tx, self.locked.lock, node, &mut starting)?;
        self.locked
            .pace
            .throttle
            .spend(hook.config.rate, starting.len(), now);
        self.load.add_claims(lane, starting.len());
        self.claimed.append(&mut starting);
        // With no slot left, the next result wakes the hook.
        if self.free_slots(lane) > 0 {
            let next = queue::first_due_at(self.locked.tx, hook.id(), lane)?;
            self.load.set_due_at(lane, next);
            let opens_at = self.locked.pace.throttle.opens_at(hook.config.rate, now);
            self.wake_by(next.map_or(Time::NEVER, |at| at.max(opens_at)));
        }
        Ok(())
    }

    /// Keeps the runs that are to start. The others are ended, parked, put in line, or left for lack of room.
    fn sift(&mut self, due: Vec<Due>) -> Result<Vec<Due>> {
        let hook = self.locked.hook.clone();
        let tx = &mut *self.locked.tx;
        let is_automatic_retry = |run: &&Due| {
            run.whole_state
                && run.status == RunStatus::ScheduledRetry
                && hook.config.skip_superseded
        };
        let superseded = runs::are_superseded(
            tx,
            due.iter()
                .filter(is_automatic_retry)
                .map(|run| run.entry.lease.run),
        )?;
        let in_line: Vec<_> = due
            .iter()
            .map(|run| &run.entry)
            .filter(|it| hook.config.ordered && it.in_line)
            .collect();
        let behind: HashSet<RunId> = queue::in_line_ahead(tx, hook.id(), &in_line)?;

        let mut starting = Vec::new();
        let mut ended = Vec::new();
        let mut parked = Vec::new();
        let mut blocked = Vec::new();
        for run in due {
            let id = run.entry.lease.run;
            if run.entry.cancelled {
                ended.push(closed(run, RunStatus::Cancelled, cancelled()));
            } else if superseded.contains(&id) {
                ended.push(closed(
                    run,
                    RunStatus::Cancelled,
                    refusal_error(Refusal::Superseded),
                ));
            } else if self.allowance == Some(0) && run.status != RunStatus::Waiting {
                ended.push(refused(run, Refusal::ActionLimitReached));
            } else if behind.contains(&id) {
                blocked.push(id);
            } else if let Some(entry) = breaker::parked(self.locked, &run.entry) {
                self.wake_by(entry.due_at);
                parked.push(entry);
            } else if run.size <= self.offer.room_bytes || self.offer.is_idle {
                self.take_on(&run);
                starting.push(run);
            } else {
                self.offer.room_bytes = 0;
                break;
            }
        }
        if !(ended.is_empty() && blocked.is_empty()) {
            // That may have made a run in another lane first in line.
            self.wake_by(self.locked.now);
        }
        queue::put(self.locked.tx, self.locked.lock, &parked)?;
        queue::block(self.locked.tx, self.locked.lock, blocked)?;
        self.locked.settle(ended)?;
        Ok(starting)
    }

    fn take_on(&mut self, run: &Due) {
        self.offer.room_bytes = self.offer.room_bytes.saturating_sub(run.size);
        self.offer.is_idle = false;
        if self.locked.hook.forward.is_some() && !run.is_already_forwarded() {
            self.locked.billed += 1;
            self.allowance = self.allowance.map(|left| left.saturating_sub(1));
        }
    }

    /// Has the batch start as many runs as there are slots left for it, and claims them.
    pub fn feed(&mut self, feeder: Feeder, batch: BatchId) -> Result<()> {
        let is_backed_up = self
            .load
            .due_at(Lane::Batch)
            .is_some_and(|at| at <= self.locked.now);
        let slots = if is_backed_up {
            0
        } else {
            self.room(Lane::Batch)
        };
        let room = u64::from(slots).min(self.allowance.unwrap_or(u64::MAX)) as u32;
        let fed = feeder(self.locked, batch, room, self.load.claimed(Lane::Batch))?;
        self.wake_by(fed.again_at);
        if fed.sent > 0 {
            self.load.set_due_at(Lane::Batch, Some(self.locked.now));
            self.claim_from(Lane::Batch)?;
        }
        Ok(())
    }

    /// Gives the claims, and when the hook next has something to do.
    pub fn finish(self) -> Result<(Vec<Claim>, Time)> {
        let tx = &mut *self.locked.tx;
        let mut payloads = events::payloads(tx, self.claimed.iter().map(|run| run.event))?;
        let entries = self.claimed.iter().map(|run| &run.entry);
        let with_history =
            entries.filter(|entry| entry.lease.epoch > 1 || entry.consent.skip_completed);
        let mut journals = journal::load(
            tx,
            with_history.map(|entry| (entry.lease.run, entry.consent.skip_completed)),
        )?;
        let mut claims: Vec<Claim> = Vec::with_capacity(self.claimed.len());
        for due in self.claimed {
            // A live test can share its event with another run.
            let shared = || {
                claims
                    .iter()
                    .find(|claim| claim.due.event == due.event)?
                    .payload
                    .clone()
            };
            let payload = payloads.remove(&due.event).or_else(shared);
            claims.push(Claim {
                payload,
                journal: journals.remove(&due.entry.lease.run).unwrap_or_default(),
                due,
            });
        }
        Ok((claims, self.wake_at))
    }
}

fn closed(run: Due, status: RunStatus, error: RunError) -> (QueueEntry, Transition) {
    (
        run.entry,
        Transition::new(Verdict::Closed(status, error), run.attempt, run.parent),
    )
}

/// A run that has begun fails, so that a retry can take it up where it was.
fn refused(run: Due, refusal: Refusal) -> (QueueEntry, Transition) {
    let status = if run.entry.lease.epoch == 0 {
        RunStatus::Unprocessed
    } else {
        RunStatus::Failed
    };
    closed(run, status, refusal_error(refusal))
}
