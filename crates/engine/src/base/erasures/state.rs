//! The stored state of an erasure's job.

use rehook_model::api::Erased;
use rehook_model::{EventId, SourceId, Time, stored_as_is};
use rehook_store::erasure::tombstones;
use rehook_store::jobs::{self, JobKind, JobRow};
use serde::{Deserialize, Serialize};

use super::scope::{Scope, Target};
use crate::base::access::Caller;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

/// How far a search has got. Quarantined deliveries and stubs can turn into events, so events come last.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Cursor {
    Quarantine { after: i64 },
    Stubs { after: i64 },
    BeforeEvents,
    Events { after: i64, until: i64, end: i64 },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum ErasureStep {
    Search(Cursor),
    /// The errors that recoveries' receipts quote are being scrubbed.
    Recoveries {
        after: i64,
    },
    /// Only SQLite's log still holds anything.
    Log,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ErasureState {
    pub actor: String,
    /// The event that is to be erased, or that asked for the erasure.
    pub event: Option<EventId>,
    pub target: Target,
    #[serde(rename = "stage")]
    pub step: ErasureStep,
    /// Events that were found and have yet to be erased.
    pub pending: Vec<EventId>,
    #[serde(with = "rehook_model::stored")]
    pub erased: Erased,
}

stored_as_is!(ErasureState);

/// An erasure that has yet to begin.
pub(crate) struct NewErasure {
    pub job: JobRow,
    pub state: ErasureState,
}

impl NewErasure {
    pub fn new(
        tx: &Transaction<'_>,
        caller: &Caller,
        source: Option<SourceId>,
        event: Option<EventId>,
        target: Target,
    ) -> Self {
        let is_of_one_event = matches!(target.scope, Scope::Copies { .. });
        Self {
            job: JobRow {
                kind: JobKind::Erase,
                key: tx.new_id(),
                workspace: caller.workspace,
                source,
            },
            state: ErasureState {
                actor: caller.name.clone(),
                event,
                target,
                step: ErasureStep::Search(Cursor::Quarantine { after: 0 }),
                pending: event.filter(|_| is_of_one_event).into_iter().collect(),
                erased: Erased::default(),
            },
        }
    }

    /// Stores the job, and from then on keeps out what a provider's records hold of its target up to `through`.
    pub fn begin(
        &self,
        tx: &mut Transaction<'_>,
        through: Time,
        awaits: Option<EventId>,
    ) -> Result<()> {
        if let Some(source) = self.job.source {
            tombstones::raise(tx, source, &self.state.target.subjects(), through)?;
        }
        tx.wake_jobs(JobKind::Erase);
        Ok(jobs::enqueue(tx, self.job, awaits, &self.state)?)
    }
}
