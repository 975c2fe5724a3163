//! The rows of a chain's first run, whatever starts it.

use rehook_model::eligibility::Refusal;
use rehook_model::journal::Consent;
use rehook_model::{Lane, Origin, RunError, RunId, Time};
use rehook_store::Tx;
use rehook_store::queue::{self, Lease, Rest, Ticket};
use rehook_store::runs::{self, NewRun, Subject};

use crate::catalog::Hook;
use crate::engine::Core;

/// The error of a run that a refusal has ended, or kept from starting.
pub(crate) fn refusal_error(refusal: Refusal) -> RunError {
    let message = match refusal {
        Refusal::OutcomeUnknown => {
            "the database was restored from a backup that lacks this event, so the hook may have run on it already; \
             check, and replay the run if it has not"
        }
        _ => refusal.in_words(),
    };
    RunError::new(refusal.as_str(), message)
}

/// The place in the queue of a run that is to start now.
pub(crate) fn first_ticket(hook: &Hook, run: RunId, subject: &Subject, now: Time) -> Ticket {
    Ticket {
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
pub(crate) struct FirstRuns<'a> {
    core: &'a Core,
    now: Time,
    runs: Vec<NewRun>,
    tickets: Vec<Ticket>,
}

impl<'a> FirstRuns<'a> {
    pub fn new(core: &'a Core, now: Time) -> Self {
        Self {
            core,
            now,
            runs: Vec::new(),
            tickets: Vec::new(),
        }
    }

    /// With a `refusal`, the run is kept as `unprocessed`.
    pub fn add(
        &mut self,
        hook: &Hook,
        subject: Subject,
        origin: Origin,
        refusal: Option<Refusal>,
    ) -> RunId {
        let id = self.core.ids.next(self.now);
        self.add_as(id, hook, subject, origin, refusal);
        id
    }

    pub fn add_as(
        &mut self,
        id: RunId,
        hook: &Hook,
        subject: Subject,
        origin: Origin,
        refusal: Option<Refusal>,
    ) {
        if refusal.is_none() {
            self.tickets
                .push(first_ticket(hook, id, &subject, self.now));
        }
        self.runs.push(NewRun {
            id,
            origin,
            subject,
            lineage: None,
            unprocessed: refusal.map(refusal_error),
        });
    }

    pub fn store(self, tx: &mut Tx<'_>) -> rehook_store::Result<()> {
        runs::insert(tx, &self.runs, self.now)?;
        queue::put(tx, self.tickets.iter().map(|ticket| (ticket, Rest::No)))
    }
}
