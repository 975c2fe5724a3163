//! Keeps a busy workspace from holding up the others.
//!
//! The store and the script workers serve workspaces in turn. Where a queue is first come, first served, as the
//! runtime's is, a workspace may have only so much in it, and the rest of its work waits here.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::WorkspaceId;
use tokio::sync::Semaphore;

use crate::{Caller, Engine};

/// One workspace's part of this node.
pub(crate) struct Share {
    /// Held by the hook that is handing its claims to the runtime.
    pub starting: Semaphore,
    pub scanning: Semaphore,
    /// For an account's turn in a reconciliation.
    pub reconciling: Semaphore,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            starting: Semaphore::new(1),
            scanning: Semaphore::new(2),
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
