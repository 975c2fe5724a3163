//! Takes chains up again, by a replay or a retry.

use std::time::Duration;

use rehook_model::journal::Consent;
use rehook_model::{BatchId, Lane, Origin, RunId, RunStatus, Time};
use rehook_store::queue::{self, Rest, Ticket};
use rehook_store::runs::{self, Latest, Lineage, NewRun};

use super::Ledger;
use crate::Result;
use crate::catalog::Hook;
use crate::start::first_ticket;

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
    fn ticket(
        self,
        hook: &Hook,
        run: RunId,
        latest: &Latest,
        skip_completed: bool,
        now: Time,
    ) -> Ticket {
        let ticket = first_ticket(hook, run, &latest.subject, now);
        let resend_unknown = self.resend_unknown && latest.standing.outcome_unknown;
        Ticket {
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
            in_line: ticket.in_line || (self.batch.is_some() && ticket.resource.is_some()),
            batch: self.batch,
            ..ticket
        }
    }
}

impl Ledger<'_, '_> {
    /// Starts a new run in each chain, replayed from the run that it is paired with. The caller has checked that it may.
    pub fn replay(&mut self, chains: Vec<(RunId, Latest)>, how: Restart) -> Result<Vec<RunId>> {
        let (mut new_runs, mut tickets) = (Vec::new(), Vec::new());
        for (replayed_from, latest) in chains {
            // A chain's order is its ids' order, whichever node's clock made them.
            let is_ahead = |id: &RunId| *id > latest.standing.id;
            let id = Some(self.core.ids.next(self.now)).filter(is_ahead);
            let id = id.unwrap_or_else(|| {
                self.core
                    .ids
                    .next(latest.standing.id.created_at() + Duration::from_millis(1))
            });
            tickets.push(how.ticket(&self.hook, id, &latest, how.skip_completed, self.now));
            let lineage = Lineage {
                chain: latest.chain,
                replayed_from,
                recovered: latest.standing.is_recovered(),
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
        runs::insert(self.tx, &new_runs, self.now)?;
        queue::put(self.tx, tickets.iter().map(|ticket| (ticket, Rest::No)))?;
        Ok(new_runs.into_iter().map(|run| run.id).collect())
    }

    /// Queues the next attempt of each run now, in place of any that was scheduled. The caller has checked that it may.
    pub fn retry(&mut self, chains: Vec<Latest>, how: Restart) -> Result<()> {
        let ids = || chains.iter().map(|latest| latest.standing.id);
        let mut scheduled = queue::tickets(self.tx, ids())?;
        let mut tickets = Vec::new();
        for latest in &chains {
            let mut ticket = how.ticket(
                &self.hook,
                latest.standing.id,
                latest,
                latest.skip_completed,
                self.now,
            );
            ticket.lease.epoch = latest.epoch;
            if let Some((before, _)) = scheduled.remove(&latest.standing.id) {
                ticket.backoff = before.backoff;
                match (before.batch, how.batch) {
                    // Its old batch stops following it, with the last thing that it saw.
                    (Some(old), Some(_)) => self.batch(old)?.course.follow(true, RunStatus::Failed),
                    (Some(_), None) => (ticket.batch, ticket.batch_retrying) = (before.batch, true),
                    (None, _) => {}
                }
            }
            tickets.push(ticket);
        }
        runs::reopen(self.tx, ids(), how.batch, self.now)?;
        Ok(queue::put(
            self.tx,
            tickets.iter().map(|ticket| (ticket, Rest::No)),
        )?)
    }
}
