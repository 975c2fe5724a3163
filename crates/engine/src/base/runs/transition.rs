//! What can become of a run that is in the queue.

use rehook_model::backoff::NextAttempt;
use rehook_model::eligibility::Refusal;
use rehook_model::{RunError, RunId, RunStatus, Time};
use rehook_wording::prelude::*;

#[derive(Debug, Clone)]
pub(crate) enum Verdict {
    Succeeded,
    /// The run ends with this status.
    Closed(RunStatus, RunError),
    Retry(RunError, NextAttempt),
    /// The run waits until this time, or until a run that it called ends.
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

pub(crate) fn cancelled() -> RunError {
    RunError::new("cancelled", "the run was cancelled")
}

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
