//! Takes chains up again, by a replay or a retry.

use std::time::Duration;

use rehook_model::journal::Consent;
use rehook_model::{BatchId, Lane, Origin, RunId, RunStatus, Time};
use rehook_store::queue::{self, QueueEntry};
use rehook_store::runs::{self, Latest, Lineage, NewRun};

use super::HookTransaction;
use crate::base::catalog::Hook;
use crate::base::error::Result;
use crate::base::runs::first_runs::first_entry;

/// How a chain is taken up again.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Restart {
    pub skip_completed: bool,
    pub allow_changed: bool,
    /// Whether a write of unknown outcome may be sent again, if that is what the run failed of.
    pub resend_unknown: bool,
    pub batch: Option<BatchId>,
}

impl Restart {
    fn entry(
        self,
        hook: &Hook,
        run: RunId,
        latest: &Latest,
        skip_completed: bool,
        now: Time,
    ) -> QueueEntry {
        let entry = first_entry(hook, run, &latest.subject, now);
        let resend_unknown = self.resend_unknown && latest.state.outcome_unknown;
        QueueEntry {
            lane: if self.batch.is_some() {
                Lane::Batch
            } else {
                Lane::Live
            },
            consent: Consent {
                skip_completed,
                manual: true,
                allow_changed: self.allow_changed,
                resend_unknown,
            },
            in_line: entry.in_line || (self.batch.is_some() && entry.resource.is_some()),
            batch: self.batch,
            ..entry
        }
    }
}

impl HookTransaction<'_, '_> {
    /// Starts a new run in each chain, replayed from the run that it is paired with. The caller has checked that it may.
    pub fn replay(&mut self, chains: Vec<(RunId, Latest)>, how: Restart) -> Result<Vec<RunId>> {
        let mut new_runs = Vec::new();
        let mut entries = Vec::new();
        for (replayed_from, latest) in chains {
            // A chain's order is its ids' order, whichever node's clock made them.
            let is_ahead = |id: &RunId| *id > latest.state.id;
            let id = Some(self.tx.node.ids.next(self.now)).filter(is_ahead);
            let id = id.unwrap_or_else(|| {
                self.tx
                    .node
                    .ids
                    .next(latest.state.id.created_at() + Duration::from_millis(1))
            });
            entries.push(how.entry(&self.hook, id, &latest, how.skip_completed, self.now));
            let lineage = Lineage {
                chain: latest.chain,
                replayed_from,
                recovered: latest.state.is_recovered(),
                writes: latest.writes,
                skip_completed: how.skip_completed,
                batch: how.batch,
            };
            new_runs.push(NewRun {
                id,
                origin: Origin::Replayed,
                subject: latest.subject,
                lineage: Some(lineage),
                unprocessed: None,
            });
        }
        runs::insert_replays(self.tx, self.lock, &new_runs, self.now)?;
        queue::put(self.tx, self.lock, &entries)?;
        Ok(new_runs.into_iter().map(|run| run.id).collect())
    }

    /// Queues the next attempt of each run now, in place of any that was scheduled. The caller has checked that it may.
    pub fn retry(&mut self, chains: Vec<Latest>, how: Restart) -> Result<()> {
        let ids = || chains.iter().map(|latest| latest.state.id);
        let mut scheduled = queue::entries(self.tx, ids())?;
        let mut entries = Vec::new();
        for latest in &chains {
            let mut entry = how.entry(
                &self.hook,
                latest.state.id,
                latest,
                latest.skip_completed,
                self.now,
            );
            entry.lease.epoch = latest.epoch;
            if let Some((before, _)) = scheduled.remove(&latest.state.id) {
                entry.backoff = before.backoff;
                match (before.batch, how.batch) {
                    // Its old batch stops following it, with the last thing that it saw.
                    (Some(old), Some(_)) => {
                        self.batch(old)?.progress.follow(true, RunStatus::Failed)
                    }
                    (Some(_), None) => (entry.batch, entry.batch_retrying) = (before.batch, true),
                    (None, _) => {}
                }
            }
            entries.push(entry);
        }
        runs::reopen(self.tx, self.lock, ids(), how.batch, self.now)?;
        Ok(queue::put(self.tx, self.lock, &entries)?)
    }
}
