//! One attempt of one run, from its claim to its ending.

mod email;
mod forward;
mod recorder;
pub(crate) mod script;

use std::sync::Arc;

use rehook_model::api::Repeat;
use rehook_model::batch::merge_writes;
use rehook_model::eligibility::Refusal;
use rehook_model::event::Delivery;
use rehook_model::journal::{Failure, Journal};
use rehook_model::{Lane, Origin, RunError, RunStatus};
use rehook_store::journal::Part;
use rehook_store::nodes::Term;
use rehook_store::packing::unpack_delivery;
use rehook_store::queue::{Due, Lease};

pub(crate) use self::email::Mailer;
pub(crate) use self::forward::{is_about_the_hop, ready_to_send};
pub(crate) use self::recorder::Recorder;
use crate::catalog::{Catalog, Hook};
use crate::dispatch::Claim;
use crate::ingest::sized;
use crate::ledger::{Transition, Verdict};
use crate::start::refusal_error;
use crate::{Engine, Error, Result};

/// All that an attempt leaves to be stored.
#[derive(Debug)]
pub(crate) struct Ending {
    pub lease: Lease,
    pub origin: Origin,
    pub change: Transition,
    pub parts: Vec<Part>,
    /// Actions that are not yet in the hook's usage.
    pub unbilled: u64,
    /// The destinations that answered well, and the one that seems to be down.
    pub reached: Vec<String>,
    pub down: Option<String>,
    /// Of the payload.
    pub size: usize,
}

impl Ending {
    pub fn released(run: &Due) -> Self {
        Self {
            lease: run.ticket.lease,
            origin: run.origin,
            change: Transition::new(Verdict::Released, run.next_attempt(), run.parent),
            parts: Vec::new(),
            unbilled: 0,
            reached: Vec::new(),
            down: None,
            size: run.size,
        }
    }

    fn closed(mut self, status: RunStatus, error: RunError) -> Self {
        self.change.verdict = Verdict::Closed(status, error);
        self
    }

    pub fn after_panic(self) -> Self {
        self.closed(
            RunStatus::Failed,
            RunError::new(
                "internal_error",
                "Rehook failed while running this; see the server's log",
            ),
        )
    }
}

/// What an attempt works with.
pub(crate) struct Attempt {
    pub engine: Engine,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub run: Due,
    term: Term,
}

pub(crate) async fn run(
    engine: Engine,
    catalog: Arc<Catalog>,
    hook: Arc<Hook>,
    claim: Claim,
) -> Ending {
    let ending = Ending::released(&claim.due);
    let Some(payload) = claim.payload else {
        return ending.closed(
            RunStatus::Cancelled,
            refusal_error(Refusal::EventUnavailable),
        );
    };
    let size = claim.due.size + claim.journal.size();
    let unpacked = sized(size, move || {
        Ok((
            unpack_delivery(payload)?,
            Journal::fold(claim.journal.unpack()?),
        ))
    });
    let attempt = Attempt {
        engine,
        catalog,
        hook,
        run: claim.due,
        term: claim.term,
    };
    let result = match unpacked.await {
        Ok((delivery, journal)) => attempt.carry_out(delivery, journal).await,
        Err(error) => Err(error),
    };
    result.unwrap_or_else(|error| match error {
        Error::Store(rehook_store::Error::Corrupt(why)) => ending.closed(RunStatus::Failed, RunError::new("internal_error", why)),
        error => {
            tracing::warn!(run = %ending.lease.run, %error, "cannot start an attempt; it will be taken up again");
            ending
        }
    })
}

impl Attempt {
    async fn carry_out(self, delivery: Delivery, journal: Journal) -> Result<Ending> {
        let (ticket, hook) = (&self.run.ticket, &self.hook);
        // What a person asked for holds for the first pass of that attempt; after that, the code has written or it has not.
        let is_fresh_ask = ticket.consent.manual
            && !journal.has_begun(ticket.lease.run.0, self.run.next_attempt());
        let pinned = journal
            .pinned_version(ticket.lease.run.0)
            .filter(|_| !is_fresh_ask);
        let draft = (self.run.origin == Origin::Test).then_some(-ticket.lease.run.0);
        let current = hook.forward.is_none().then_some(hook.row.version);
        for version in [draft, pinned, current].into_iter().flatten() {
            if let Some(script) = self.engine.script(hook.id(), version).await? {
                return Box::pin(script::run(self, script, version, delivery, journal)).await;
            }
        }
        forward::run(self, delivery).await
    }

    /// Whether this node's lease has been unbroken since the claim. If not, another node may have the run.
    fn may_send(&self) -> bool {
        self.engine.core.pumps.tenure.holds(self.term)
    }

    /// Schedules the next attempt if `cause` may pass, and if the curve has one left.
    fn after_failure(&self, error: RunError, cause: Option<&Failure>) -> Verdict {
        let ticket = &self.run.ticket;
        let backoff = if ticket.lane == Lane::Parked {
            ticket.backoff.exhausted()
        } else {
            ticket.backoff
        };
        let cause = cause.filter(|_| self.run.origin != Origin::Test);
        match cause.and_then(|cause| {
            backoff.after(
                cause,
                &self.hook.config,
                self.engine.core.clock.now(),
                rand::random(),
            )
        }) {
            Some(next) => Verdict::Retry(error, next),
            None => Verdict::Closed(RunStatus::Failed, error),
        }
    }

    /// The chain's completed writes with this run's added, as they are stored.
    fn chain_writes(&self, own: Vec<Repeat>) -> Option<String> {
        if own.is_empty() {
            return None;
        }
        let mut all = self
            .run
            .writes
            .as_ref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        merge_writes(&mut all, own);
        serde_json::to_string(&all).ok()
    }
}
