//! What an attempt works with, and what it leaves to be stored.

use std::sync::Arc;

use rehook_egress::Client;
use rehook_model::api::Repeat;
use rehook_model::batch::merge_writes;
use rehook_model::journal::Failure;
use rehook_model::stored::{from_json, to_json};
use rehook_model::{Lane, Origin, RunError, RunStatus};
use rehook_store::Group;
use rehook_store::journal::Part;
use rehook_store::nodes::Term;
use rehook_store::queue::{Due, Lease};

use super::recorder::Recorder;
use crate::base::lease::NodeLease;
use crate::base::scripts::Scripts;
use crate::base::{Catalog, Db, Hook, Transition, Verdict};

#[derive(Debug)]
pub(crate) struct AttemptResult {
    pub lease: Lease,
    pub origin: Origin,
    pub change: Transition,
    pub parts: Vec<Part>,
    /// Actions that are not yet in the hook's usage.
    pub unbilled: u64,
    /// The destinations that answered well, and the one that seems to be down.
    pub reached: Vec<String>,
    pub down: Option<String>,
    /// The size of the event's payload.
    pub size: usize,
}

impl AttemptResult {
    pub fn released(run: &Due) -> Self {
        Self {
            lease: run.entry.lease,
            origin: run.origin,
            change: Transition::new(Verdict::Released, run.next_attempt(), run.parent),
            parts: Vec::new(),
            unbilled: 0,
            reached: Vec::new(),
            down: None,
            size: run.size,
        }
    }

    pub fn closed(mut self, status: RunStatus, error: RunError) -> Self {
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

/// What all the attempts of one workspace use.
#[derive(Clone)]
pub(crate) struct Services {
    pub db: Db,
    pub guarded: Client,
    pub scripts: Arc<Scripts>,
    pub recorder: Group<Recorder>,
    pub lease: Arc<NodeLease>,
}

pub(crate) struct Attempt {
    pub services: Arc<Services>,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub run: Arc<Due>,
    /// The term of this node's lease in which the run was claimed.
    pub term: Term,
}

impl Attempt {
    /// Whether this node's lease has been unbroken since the claim. If not, another node may have the run.
    pub fn may_send(&self) -> bool {
        self.services.lease.holds(self.term)
    }

    /// Schedules the next attempt if `cause` may pass, and if the curve has one left.
    pub fn after_failure(&self, error: RunError, cause: Option<&Failure>) -> Verdict {
        let entry = &self.run.entry;
        let backoff = if entry.lane == Lane::Parked {
            entry.backoff.exhausted()
        } else {
            entry.backoff
        };
        let cause = cause.filter(|_| self.run.origin != Origin::Test);
        let now = self.services.db.now();
        match cause.and_then(|cause| backoff.after(cause, &self.hook.config, now, rand::random())) {
            Some(next) => Verdict::Retry(error, next),
            None => Verdict::Closed(RunStatus::Failed, error),
        }
    }

    /// The chain's completed writes with this run's added, as they are stored.
    pub fn chain_writes(&self, own: Vec<Repeat>) -> Option<String> {
        if own.is_empty() {
            return None;
        }
        let stored = self.run.writes.as_deref();
        let mut all = stored
            .and_then(|json| from_json(json).ok())
            .unwrap_or_default();
        merge_writes(&mut all, own);
        to_json(&all).ok()
    }
}
