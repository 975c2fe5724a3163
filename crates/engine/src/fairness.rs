//! Keeps a busy workspace from holding up the others.
//!
//! The store and the script workers serve workspaces in turn. Where a queue is first come, first served, as the
//! runtime's is, a workspace may have only so much in it, and the rest of its work waits here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::WorkspaceId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Caller, Engine, Result};

/// Places in one of the store's queues. A job keeps its place until it has run, even if its caller has gone.
pub(crate) struct Places(Arc<Semaphore>);

impl Places {
    const PATIENCE: Duration = Duration::from_secs(10);

    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn take(&self) -> Result<OwnedSemaphorePermit> {
        let place = tokio::time::timeout(Self::PATIENCE, self.0.clone().acquire_owned()).await;
        let place = place.ok().and_then(Result::ok);
        Ok(place.ok_or(rehook_store::Error::Overloaded)?)
    }
}

/// How long someone from outside waits for the store. Shopify gives up after 5 s.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

/// Gives up on `work` in time for its caller to be told to try again.
pub(crate) async fn promptly<T, E: From<rehook_store::Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let ended = tokio::time::timeout(ANSWER_WITHIN, work).await;
    ended.unwrap_or_else(|_| Err(rehook_store::Error::Overloaded.into()))
}

/// One workspace's part of this node.
pub(crate) struct Share {
    /// Held by the hook that is handing its claims to the runtime.
    pub starting: Semaphore,
    /// For a script whose records are being stored, since all that one commit stores go on at the same moment.
    pub recording: Semaphore,
    pub scanning: Semaphore,
    pub reading: Places,
    pub writing: Places,
    /// For an account's turn in a reconciliation.
    pub reconciling: Semaphore,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            starting: Semaphore::new(1),
            recording: Semaphore::new(64),
            scanning: Semaphore::new(2),
            reading: Places::new(256),
            writing: Places::new(256),
            reconciling: Semaphore::new(64),
        }
    }
}

#[derive(Default)]
pub(crate) struct Shares(Mutex<HashMap<WorkspaceId, Arc<Share>>>);

impl Engine {
    /// The same engine, whose work waits its turn as this workspace's.
    pub(crate) fn on_behalf_of(&self, workspace: WorkspaceId) -> Self {
        let mut shares = self.core.shares.0.lock();
        Self {
            store: self.store.on_behalf_of(workspace),
            share: shares.entry(workspace).or_default().clone(),
            ..self.clone()
        }
    }

    /// The same engine, whose work waits its turn as that of the caller's workspace.
    pub fn for_caller(&self, caller: &Caller) -> Self {
        self.on_behalf_of(caller.workspace)
    }
}
