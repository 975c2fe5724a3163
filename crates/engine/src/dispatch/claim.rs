//! Chooses the runs that start now, and deals with those that turn out not to need an attempt.

use std::collections::HashSet;

use rehook_model::eligibility::Refusal;
use rehook_model::{BatchId, Lane, RunError, RunId, RunStatus, Time};
use rehook_store::journal::{self, Packed};
use rehook_store::nodes::Term;
use rehook_store::queue::{self, Due, Load, Rest};
use rehook_store::{events, runs};

use super::outage;
use super::turn::Offer;
use crate::ledger::{Ledger, Transition, Verdict, cancelled};
use crate::start::refusal_error;
use crate::{Result, batch};

/// Keeps a turn short, as other hooks and ingest wait for it on SQLite.
const MOST_IN_A_TURN: u32 = 256;

/// A run that this node now holds, with all that its attempt needs.
pub(crate) struct Claim {
    pub due: Due,
    /// `None` if the event has been erased.
    pub payload: Option<Vec<u8>>,
    pub journal: Packed,
    pub term: Term,
}

pub(super) struct Claimer<'a, 'b, 'tx> {
    ledger: &'a mut Ledger<'b, 'tx>,
    load: Load,
    offer: Offer,
    /// How many more actions the plan allows, if it has a limit.
    allowance: Option<u64>,
    claimed: Vec<Due>,
    wake_at: Time,
}

impl<'a, 'b, 'tx> Claimer<'a, 'b, 'tx> {
    pub fn new(
        ledger: &'a mut Ledger<'b, 'tx>,
        load: Load,
        offer: Offer,
        allowance: Option<u64>,
    ) -> Self {
        Self {
            ledger,
            load,
            offer,
            allowance,
            claimed: Vec::new(),
            wake_at: Time::NEVER,
        }
    }

    fn free_slots(&self, lane: Lane) -> u32 {
        let (config, load) = (&self.ledger.hook.config, &self.load);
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
            free.min(MOST_IN_A_TURN)
        }
    }

    /// How many may start in this lane. If only the rate is in the way, the hook wakes when it is not.
    fn room(&mut self, lane: Lane) -> u32 {
        let (throttle, rate, now) = (
            self.ledger.pace.throttle,
            self.ledger.hook.config.rate,
            self.ledger.now,
        );
        let (slots, starts) = (self.free_slots(lane), throttle.room(rate, now));
        if slots > 0 && starts == 0 {
            self.wake_by(throttle.opens_at(rate, now));
        }
        slots.min(starts)
    }

    fn wake_by(&mut self, at: Time) {
        self.wake_at = self.wake_at.min(at);
    }

    pub fn claim_from(&mut self, lane: Lane) -> Result<()> {
        let (hook, now) = (self.ledger.hook.clone(), self.ledger.now);
        let Some(due_at) = self.load.due_at(lane) else {
            return Ok(());
        };
        if hook.row.deleted {
            let all = queue::due(self.ledger.tx, hook.id(), lane, Time::NEVER, MOST_IN_A_TURN)?;
            self.wake_by(now);
            return self.ledger.settle(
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
        let due = queue::due(self.ledger.tx, hook.id(), lane, now, room)?;
        let mut starting = self.sift(due)?;
        queue::claim(self.ledger.tx, self.ledger.core.node, &mut starting)?;
        self.ledger
            .pace
            .throttle
            .spend(hook.config.rate, starting.len(), now);
        self.load.add_claims(lane, starting.len());
        self.claimed.append(&mut starting);
        // With no slot left, the next ending wakes the hook.
        if self.free_slots(lane) > 0 {
            let next = queue::first_due_at(self.ledger.tx, hook.id(), lane)?;
            self.load.set_due_at(lane, next);
            let opens_at = self.ledger.pace.throttle.opens_at(hook.config.rate, now);
            self.wake_by(next.map_or(Time::NEVER, |at| at.max(opens_at)));
        }
        Ok(())
    }

    /// Keeps the runs that are to start. The others are ended, parked, put in line, or left for lack of room.
    fn sift(&mut self, due: Vec<Due>) -> Result<Vec<Due>> {
        let (hook, tx) = (self.ledger.hook.clone(), &mut *self.ledger.tx);
        let is_automatic_retry = |run: &&Due| {
            run.whole_state
                && run.status == RunStatus::ScheduledRetry
                && hook.config.skip_superseded
        };
        let superseded = runs::are_superseded(
            tx,
            due.iter()
                .filter(is_automatic_retry)
                .map(|run| run.ticket.lease.run),
        )?;
        let in_line: Vec<_> = due
            .iter()
            .map(|run| &run.ticket)
            .filter(|it| hook.config.ordered && it.in_line)
            .collect();
        let behind: HashSet<RunId> = queue::in_line_ahead(tx, hook.id(), &in_line)?;

        let (mut starting, mut ended, mut parked, mut blocked) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for run in due {
            let id = run.ticket.lease.run;
            if run.ticket.cancelled {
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
            } else if let Some(ticket) = outage::parked(self.ledger, &run.ticket) {
                self.wake_by(ticket.due_at);
                parked.push(ticket);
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
            self.wake_by(self.ledger.now);
        }
        queue::put(
            self.ledger.tx,
            parked.iter().map(|ticket| (ticket, Rest::No)),
        )?;
        queue::block(self.ledger.tx, blocked)?;
        self.ledger.settle(ended)?;
        Ok(starting)
    }

    fn take_on(&mut self, run: &Due) {
        (self.offer.room_bytes, self.offer.is_idle) =
            (self.offer.room_bytes.saturating_sub(run.size), false);
        if self.ledger.hook.forward.is_some() && !run.is_already_forwarded() {
            self.ledger.billed += 1;
            self.allowance = self.allowance.map(|left| left.saturating_sub(1));
        }
    }

    /// Has the batch start as many runs as there are slots left for it, and claims them.
    pub fn feed(&mut self, batch: BatchId) -> Result<()> {
        if self
            .load
            .due_at(Lane::Batch)
            .is_some_and(|at| at <= self.ledger.now)
        {
            return Ok(());
        }
        let room = u64::from(self.room(Lane::Batch)).min(self.allowance.unwrap_or(u64::MAX)) as u32;
        let fed = batch::feed(self.ledger, batch, room, self.load.claimed(Lane::Batch))?;
        self.wake_by(fed.again_at);
        if fed.sent > 0 {
            self.load.set_due_at(Lane::Batch, Some(self.ledger.now));
            self.claim_from(Lane::Batch)?;
        }
        Ok(())
    }

    /// Gives the claims, and when the hook next has something to do.
    pub fn finish(self, term: Term) -> Result<(Vec<Claim>, Time)> {
        let tx = &mut *self.ledger.tx;
        let mut payloads = events::payloads(tx, self.claimed.iter().map(|run| run.event))?;
        let tickets = self.claimed.iter().map(|run| &run.ticket);
        let with_history =
            tickets.filter(|ticket| ticket.lease.epoch > 1 || ticket.consent.skip_completed);
        let mut journals = journal::load(
            tx,
            with_history.map(|ticket| (ticket.lease.run, ticket.consent.skip_completed)),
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
                journal: journals.remove(&due.ticket.lease.run).unwrap_or_default(),
                due,
                term,
            });
        }
        Ok((claims, self.wake_at))
    }
}

fn closed(run: Due, status: RunStatus, error: RunError) -> (queue::Ticket, Transition) {
    (
        run.ticket,
        Transition::new(Verdict::Closed(status, error), run.attempt, run.parent),
    )
}

/// A run that has begun fails, so that a retry can take it up where it was.
fn refused(run: Due, refusal: Refusal) -> (queue::Ticket, Transition) {
    let status = if run.ticket.lease.epoch == 0 {
        RunStatus::Unprocessed
    } else {
        RunStatus::Failed
    };
    closed(run, status, refusal_error(refusal))
}
