//! A transaction that holds one hook's [lock](rehook_store::locks). Every change to a run after its creation, and to a
//! batch, is made through it, so that a batch's tally, a waiting parent and the hook's usage follow each change.

pub(crate) mod restart;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rehook_model::batch::BatchProgress;
use rehook_model::eligibility::Gate;
use rehook_model::pace::Pace;
use rehook_model::{BatchId, HookId, Lane, Problem, RunError, RunId, RunStatus, Time};
use rehook_store::batches::{self, BatchRow};
use rehook_store::locks::{self, HookLock};
use rehook_store::queue::{self, QueueEntry};
use rehook_store::runs::{self, Update};
use rehook_store::{catalog, usage};
use rehook_wording::batch::failing;

use super::transition::{Transition, Verdict, cancelled};
use crate::base::catalog::{Catalog, Hook};
use crate::base::error::Result;
use crate::base::transaction::Transaction;

pub(crate) struct HookTransaction<'a, 'tx> {
    pub tx: &'a mut Transaction<'tx>,
    pub lock: HookLock<'tx>,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub now: Time,
    pub pace: Pace,
    /// Actions to add to the hook's usage.
    pub billed: u64,
    stored_pace: Pace,
    /// The batches that have been read, each with its progress as it is stored.
    batches: HashMap<BatchId, (BatchRow, BatchProgress)>,
    /// The parents of the runs that have finished.
    parents: Vec<RunId>,
}

impl<'a, 'tx> HookTransaction<'a, 'tx> {
    pub fn open(tx: &'a mut Transaction<'tx>, hook: HookId) -> Result<Self> {
        let (lock, pace) = locks::hook(tx, hook)?;
        let catalog = tx.catalog()?;
        Ok(Self {
            hook: catalog.hook(hook)?.clone(),
            now: tx.now(),
            stored_pace: pace.clone(),
            tx,
            lock,
            catalog,
            pace,
            billed: 0,
            batches: HashMap::new(),
            parents: Vec::new(),
        })
    }

    /// Stores the pace, the batches and the usage, and wakes the runs that were waiting for one that has finished.
    pub fn close(mut self) -> Result<()> {
        if self.pace != self.stored_pace {
            catalog::save_pace(self.tx, self.lock, &self.pace)?;
        }
        for (batch, stored) in self.batches.values_mut() {
            batch.progress.complete_if_done(self.now);
            if batch.progress != *stored {
                batches::save(self.tx, self.lock, batch)?;
            }
        }
        for hook in queue::wake(self.tx, self.parents, self.now)? {
            self.tx.wake(hook);
        }
        let row = &self.hook.row;
        Ok(usage::add(
            self.tx,
            row.workspace,
            row.id,
            self.billed,
            self.now,
        )?)
    }

    pub fn gate(&mut self) -> Result<Gate> {
        self.catalog.gate(self.tx, &self.hook, self.now)
    }

    /// Gives a batch of this hook. Changes to its progress are stored at the close.
    pub fn batch(&mut self, id: BatchId) -> Result<&mut BatchRow> {
        Ok(match self.batches.entry(id) {
            Entry::Occupied(known) => &mut known.into_mut().0,
            Entry::Vacant(slot) => {
                let batch = batches::get(self.tx, id)?
                    .ok_or_else(|| Problem::not_found(format!("batch {id}")))?;
                &mut slot.insert((batch.clone(), batch.progress)).0
            }
        })
    }

    pub fn active_batch(&mut self) -> Result<Option<BatchId>> {
        let batch = batches::active(self.tx, self.hook.id())?;
        let id = batch.as_ref().map(|batch| batch.id);
        if let Some(batch) = batch {
            self.batches
                .entry(batch.id)
                .or_insert_with(|| (batch.clone(), batch.progress));
        }
        Ok(id)
    }

    /// Moves queued runs on. An attempt that is still executing one loses its lease.
    pub fn settle(&mut self, changes: Vec<(QueueEntry, Transition)>) -> Result<()> {
        let mut updates = Vec::with_capacity(changes.len());
        let mut requeued = Vec::new();
        let mut asleep = Vec::new();
        let mut finished = Vec::new();
        let resources: HashSet<i64> = changes
            .iter()
            .filter_map(|(entry, _)| entry.resource.filter(|_| entry.in_line))
            .collect();
        for (entry, change) in changes {
            let QueueEntry {
                lease,
                batch,
                batch_retrying: was_retrying,
                ..
            } = entry;
            let (status, error, next) = self.apply(entry, change.verdict);
            if let Some(id) = batch {
                let batch = self.batch(id)?;
                batch.progress.follow(was_retrying, status);
                if let Some(error) = error
                    .as_ref()
                    .filter(|_| !was_retrying && batch.request.pauses_on_failures())
                {
                    batch.progress.pause_if_failing(|failures, judged| {
                        failing(failures, judged, &error.message)
                    });
                }
            }
            match next {
                Some(next) if status == RunStatus::Waiting => asleep.push(next),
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
        runs::update(self.tx, self.lock, &updates, self.now)?;
        queue::remove(self.tx, self.lock, finished)?;
        queue::put(self.tx, self.lock, &requeued)?;
        queue::put_asleep(self.tx, self.lock, &asleep)?;
        self.unblock(resources)
    }

    /// Lets the first run in line for each resource go.
    pub fn unblock(&mut self, resources: HashSet<i64>) -> Result<()> {
        if self.hook.config.ordered {
            queue::unblock(self.tx, self.lock, resources, self.now)?;
        }
        Ok(())
    }

    /// A run's status and error after `verdict`, and its new entry in the queue if it keeps one.
    fn apply(
        &self,
        entry: QueueEntry,
        verdict: Verdict,
    ) -> (RunStatus, Option<RunError>, Option<QueueEntry>) {
        match verdict {
            Verdict::Succeeded => (RunStatus::Succeeded, None, None),
            _ if entry.cancelled => (RunStatus::Cancelled, Some(cancelled()), None),
            Verdict::Closed(status, error) => (status, Some(error), None),
            Verdict::Retry(error, next) => {
                let entry = QueueEntry {
                    lane: Lane::Retry,
                    due_at: next.at,
                    consent: entry.consent.automatic(),
                    backoff: next.backoff,
                    waits_for: next.waits_for,
                    batch_retrying: true,
                    ..entry
                };
                (RunStatus::ScheduledRetry, Some(error), Some(entry))
            }
            Verdict::Suspended(until) => (
                RunStatus::Waiting,
                None,
                Some(QueueEntry {
                    due_at: until,
                    waits_for: None,
                    ..entry
                }),
            ),
            Verdict::Released => {
                let entry = QueueEntry {
                    due_at: self.now + Duration::from_secs(1),
                    waits_for: None,
                    ..entry
                };
                (RunStatus::Pending, None, Some(entry))
            }
        }
    }
}
