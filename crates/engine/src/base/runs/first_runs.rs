//! The rows of a chain's first run, whatever starts it.

use rehook_model::eligibility::Refusal;
use rehook_model::journal::Consent;
use rehook_model::{Lane, Origin, RunId, Time};
use rehook_store::queue::{self, Lease, QueueEntry};
use rehook_store::runs::{self, NewRun, Subject};

use super::transition::refusal_error;
use crate::base::catalog::Hook;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

/// The queue entry of a run that is to start now.
pub(crate) fn first_entry(hook: &Hook, run: RunId, subject: &Subject, now: Time) -> QueueEntry {
    QueueEntry {
        lease: Lease { run, epoch: 0 },
        hook: hook.id(),
        lane: Lane::Live,
        due_at: now,
        consent: Consent::default(),
        // A called run must not wait in line behind the run that waits for it.
        resource: subject.resource.filter(|_| subject.parent.is_none()),
        in_line: hook.config.ordered && subject.resource.is_some() && subject.parent.is_none(),
        cancelled: false,
        backoff: Default::default(),
        waits_for: None,
        batch: None,
        batch_retrying: false,
    }
}

/// Collects first runs, to store them together.
pub(crate) struct FirstRuns {
    now: Time,
    runs: Vec<NewRun>,
    entries: Vec<QueueEntry>,
}

impl FirstRuns {
    pub fn new(now: Time) -> Self {
        Self {
            now,
            runs: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// With a `refusal`, the run is kept as `unprocessed`, and is not queued.
    pub fn add(
        &mut self,
        id: RunId,
        hook: &Hook,
        subject: Subject,
        origin: Origin,
        refusal: Option<Refusal>,
    ) {
        if refusal.is_none() {
            self.entries.push(first_entry(hook, id, &subject, self.now));
        }
        self.runs.push(NewRun {
            id,
            origin,
            subject,
            lineage: None,
            unprocessed: refusal.map(refusal_error),
        });
    }

    pub fn store(self, tx: &mut Transaction<'_>) -> Result<()> {
        self.entries.iter().for_each(|entry| tx.wake(entry.hook));
        runs::insert_first(tx, &self.runs, self.now)?;
        Ok(queue::add_first(tx, &self.entries)?)
    }
}
