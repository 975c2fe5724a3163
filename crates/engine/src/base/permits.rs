//! Keeps a busy workspace from holding up the others.
//!
//! The store and the script workers serve workspaces in turn. Where a queue is first come, first served, as the
//! runtime's is, a workspace may have only so much in it, and the rest of its work waits here.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::error::Result;

/// Bounds one of the store's queues. A job keeps its permit until it has run, even if its caller has gone.
pub(crate) struct Permits(Arc<Semaphore>);

impl Permits {
    const PATIENCE: Duration = Duration::from_secs(10);

    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn take(&self) -> Result<OwnedSemaphorePermit> {
        let permit = tokio::time::timeout(Self::PATIENCE, self.0.clone().acquire_owned()).await;
        let permit = permit.ok().and_then(Result::ok);
        Ok(permit.ok_or(rehook_store::Error::Overloaded)?)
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

/// How much of each kind of work one workspace may have under way on this node.
pub(crate) struct WorkspacePermits {
    /// Held by the hook that is handing its claims to the runtime.
    pub starting: Semaphore,
    /// Held while a script's records are being stored. All the scripts of one commit go on at the same moment.
    pub recording: Semaphore,
    pub scanning: Semaphore,
    pub reading: Permits,
    pub writing: Permits,
    /// Held while an account reads one page in a reconciliation.
    pub reconciling: Semaphore,
}

impl Default for WorkspacePermits {
    fn default() -> Self {
        Self {
            starting: Semaphore::new(1),
            recording: Semaphore::new(64),
            scanning: Semaphore::new(2),
            reading: Permits::new(256),
            writing: Permits::new(256),
            reconciling: Semaphore::new(64),
        }
    }
}
