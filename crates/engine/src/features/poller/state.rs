//! What a poller keeps between polls, as the state of its job.

use rehook_model::api::{Poll, Poller};
use rehook_model::{Time, stored_as_is};
use rehook_providers::poller::Progress;
use rehook_store::Tx;
use rehook_store::catalog::SourceRow;
use rehook_store::jobs::{self, JobKind, JobRow};
use serde::{Deserialize, Serialize};

use crate::base::{Result, Source};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PollerState {
    /// The version of the source that last polled. A new one is due at once.
    pub version: i64,
    pub due_at: Time,
    pub failures: u32,
    #[serde(with = "rehook_model::stored")]
    pub last_poll: Option<Poll>,
    pub progress: Progress,
    /// A person is waiting for this poll, so it need not be due.
    #[serde(skip)]
    pub is_asked: bool,
}

stored_as_is!(PollerState);

pub(crate) fn poll_job(source: &SourceRow) -> JobRow {
    JobRow {
        kind: JobKind::Poll,
        key: source.id.0,
        workspace: source.workspace,
        source: Some(source.id),
    }
}

pub(crate) fn poller_status(tx: &mut Tx<'_>, source: &Source) -> Result<Poller> {
    let state: PollerState = jobs::state(tx, JobKind::Poll, source.row.id.0)?.unwrap_or_default();
    Ok(Poller {
        cursor: state.progress.cursor().map(str::to_owned),
        last_poll: state.last_poll,
        next_poll_at: state.due_at,
        failures: state.failures,
    })
}
