//! Every change to a run after its creation, and to a batch, is made here, under the hook's lock.
//!
//! That one lock is what lets only one start in a chain win, holds `concurrency`, `rate` and
//! `ordered` across nodes, and keeps a batch's tally in step with its runs.

mod restart;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rehook_model::backoff::NextAttempt;
use rehook_model::batch::Course;
use rehook_model::eligibility::Gate;
use rehook_model::pace::Pace;
use rehook_model::{BatchId, HookId, Lane, Problem, RunError, RunId, RunStatus, Time};
use rehook_store::batches::{self, BatchRow};
use rehook_store::queue::{self, Rest, Ticket};
use rehook_store::runs::{self, Update};
use rehook_store::{Tx, catalog, usage};

pub(crate) use self::restart::Restart;
use crate::Result;
use crate::catalog::{Catalog, Hook};
use crate::engine::Core;

/// What becomes of a run that is in the queue.
#[derive(Debug, Clone)]
pub(crate) enum Verdict {
    Succeeded,
    /// It ends with this status.
    Closed(RunStatus, RunError),
    Retry(RunError, NextAttempt),
    /// It rests until this time, or until a run that it called ends.
    Suspended(Time),
    /// The attempt could not be carried through here, and is taken up again shortly.
    Released,
}

#[derive(Debug, Clone)]
pub(crate) struct Transition {
    pub verdict: Verdict,
    pub attempt: u32,
    pub parent: Option<RunId>,
    pub writes: Option<String>,
    pub has_failed_actions: bool,
    pub usage: u64,
}

impl Transition {
    pub fn new(verdict: Verdict, attempt: u32, parent: Option<RunId>) -> Self {
        Self {
            verdict,
            attempt,
            parent,
            writes: None,
            has_failed_actions: false,
            usage: 0,
        }
    }
}

pub(crate) struct Ledger<'a, 'tx> {
    pub core: &'a Core,
    pub tx: &'a mut Tx<'tx>,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub now: Time,
    pub pace: Pace,
    /// Actions to add to the hook's usage.
    pub billed: u64,
    stored_pace: Pace,
    /// Each with its course as stored.
    batches: HashMap<BatchId, (BatchRow, Course)>,
    parents: Vec<RunId>,
}

impl<'a, 'tx> Ledger<'a, 'tx> {
    pub fn open(core: &'a Core, tx: &'a mut Tx<'tx>, hook: HookId) -> Result<Self> {
        let pace = catalog::lock_hook(tx, hook)?;
        let catalog = core.fresh_catalog(tx)?;
        let (hook, now, stored_pace) =
            (catalog.hook(hook)?.clone(), core.clock.now(), pace.clone());
        Ok(Self {
            core,
            tx,
            catalog,
            hook,
            now,
            pace,
            billed: 0,
            stored_pace,
            batches: HashMap::new(),
            parents: Vec::new(),
        })
    }

    /// Stores what is left, and gives the hooks of the runs that were waiting for one that ended.
    pub fn close(mut self) -> Result<Vec<HookId>> {
        if self.pace != self.stored_pace {
            catalog::save_pace(self.tx, self.hook.id(), &self.pace)?;
        }
        for (batch, stored) in self.batches.values_mut() {
            batch.course.complete_if_done(self.now);
            if batch.course != *stored {
                batches::save(self.tx, batch)?;
            }
        }
        let woken = queue::wake(self.tx, self.parents, self.now)?;
        usage::add(
            self.tx,
            self.hook.row.workspace,
            self.hook.id(),
            self.billed,
            self.now,
        )?;
        Ok(woken)
    }

    pub fn gate(&mut self) -> Result<Gate> {
        self.catalog.gate(self.tx, &self.hook, self.now)
    }

    /// Changes to its course are stored at the close.
    pub fn batch(&mut self, id: BatchId) -> Result<&mut BatchRow> {
        Ok(match self.batches.entry(id) {
            Entry::Occupied(known) => &mut known.into_mut().0,
            Entry::Vacant(slot) => {
                let batch = batches::get(self.tx, id)?
                    .ok_or_else(|| Problem::not_found(format!("batch {id}")))?;
                &mut slot.insert((batch.clone(), batch.course)).0
            }
        })
    }

    pub fn active_batch(&mut self) -> Result<Option<BatchId>> {
        let batch = batches::active(self.tx, self.hook.id())?;
        Ok(batch.map(|batch| {
            self.batches
                .entry(batch.id)
                .or_insert_with(|| (batch.clone(), batch.course))
                .0
                .id
        }))
    }

    /// Moves queued runs on. An attempt that is still executing one loses its lease.
    pub fn settle(&mut self, changes: Vec<(Ticket, Transition)>) -> Result<()> {
        let (mut updates, mut requeued, mut finished) =
            (Vec::with_capacity(changes.len()), Vec::new(), Vec::new());
        let resources: HashSet<i64> = changes
            .iter()
            .filter_map(|(ticket, _)| ticket.resource.filter(|_| ticket.in_line))
            .collect();
        for (ticket, change) in changes {
            let (lease, batch, was_retrying) = (ticket.lease, ticket.batch, ticket.batch_retrying);
            let (status, error, next) = self.place(ticket, change.verdict);
            if let Some(id) = batch {
                let batch = self.batch(id)?;
                batch.course.follow(was_retrying, status);
                if let Some(error) = error
                    .as_ref()
                    .filter(|_| !was_retrying && batch.request.pauses_on_failures())
                {
                    batch.course.pause_if_failing(&error.message);
                }
            }
            match next {
                Some(next) => requeued.push(next),
                None => {
                    finished.push(lease.run);
                    self.parents.extend(change.parent);
                }
            }
            updates.push(Update {
                run: lease.run,
                status,
                attempt: change.attempt,
                epoch: lease.epoch,
                error,
                writes: change.writes,
                has_failed_actions: change.has_failed_actions,
                added_usage: change.usage,
            });
        }
        runs::update(self.tx, &updates, self.now)?;
        queue::remove(self.tx, finished)?;
        queue::put(
            self.tx,
            requeued.iter().map(|(ticket, rest)| (ticket, *rest)),
        )?;
        self.unblock(resources)
    }

    /// Lets the first run in line for each resource go.
    pub fn unblock(&mut self, resources: HashSet<i64>) -> Result<()> {
        if self.hook.config.ordered {
            queue::unblock(self.tx, self.hook.id(), resources, self.now)?;
        }
        Ok(())
    }

    /// A run's status and error after `verdict`, and its new place in the queue if it keeps one.
    fn place(
        &self,
        ticket: Ticket,
        verdict: Verdict,
    ) -> (RunStatus, Option<RunError>, Option<(Ticket, Rest)>) {
        match verdict {
            Verdict::Succeeded => (RunStatus::Succeeded, None, None),
            _ if ticket.cancelled => (RunStatus::Cancelled, Some(cancelled()), None),
            Verdict::Closed(status, error) => (status, Some(error), None),
            Verdict::Retry(error, next) => {
                let ticket = Ticket {
                    lane: Lane::Retry,
                    due_at: next.at,
                    consent: ticket.consent.automatic(),
                    backoff: next.backoff,
                    waits_for: next.waits_for,
                    batch_retrying: true,
                    ..ticket
                };
                (
                    RunStatus::ScheduledRetry,
                    Some(error),
                    Some((ticket, Rest::No)),
                )
            }
            Verdict::Suspended(until) => (
                RunStatus::Waiting,
                None,
                Some((
                    Ticket {
                        due_at: until,
                        waits_for: None,
                        ..ticket
                    },
                    Rest::Asleep,
                )),
            ),
            Verdict::Released => {
                let ticket = Ticket {
                    due_at: self.now + Duration::from_secs(1),
                    waits_for: None,
                    ..ticket
                };
                (RunStatus::Pending, None, Some((ticket, Rest::No)))
            }
        }
    }
}

pub(crate) fn cancelled() -> RunError {
    RunError::new("cancelled", "the run was cancelled")
}
