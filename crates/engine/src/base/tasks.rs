//! The node's background tasks, and their end at shutdown.

use std::future::Future;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::error::Result;

#[derive(Clone, Default)]
pub(crate) struct Tasks {
    /// Cancelled when shutdown begins.
    pub stopping: CancellationToken,
    /// Shutdown waits for whatever is spawned on this.
    pub tracker: TaskTracker,
}

impl Tasks {
    /// Runs `task` until it ends or shutdown begins.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        self.tracker
            .spawn(self.stopping.clone().run_until_cancelled_owned(task))
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Logs the first failure of work that is repeated, and no more until it has succeeded again.
#[derive(Default)]
pub(crate) struct FailureLog {
    pub is_failing: bool,
}

impl FailureLog {
    /// `work` completes the sentence "cannot …".
    pub fn note<T>(&mut self, result: Result<T>, work: &str) -> Option<T> {
        if let (Err(error), false) = (&result, self.is_failing) {
            tracing::warn!(%error, "cannot {work}; trying again");
        }
        self.is_failing = result.is_err();
        result.ok()
    }
}
