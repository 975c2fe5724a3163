//! The handle through which the engine reads and writes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::{Time, WorkspaceId};
use rehook_store::{Store, Tx};

use crate::base::catalog::Catalog;
use crate::base::error::Result;
use crate::base::permits::{Permits, WorkspacePermits};
use crate::base::transaction::{AfterCommit, Node, Transaction};

/// A closure that is run in one transaction.
pub(crate) trait InTransaction<T>:
    FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static
{
}
impl<T, F: FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static> InTransaction<T> for F {}

/// The database, on behalf of one workspace or of the node itself.
#[derive(Clone)]
pub(crate) struct Db {
    pub node: Arc<Node>,
    pub store: Store,
    pub permits: Arc<WorkspacePermits>,
    by_workspace: Arc<Mutex<HashMap<WorkspaceId, Arc<WorkspacePermits>>>>,
}

impl Db {
    pub fn new(node: Node, store: Store) -> Self {
        Self {
            node: Arc::new(node),
            store,
            permits: Arc::default(),
            by_workspace: Arc::default(),
        }
    }

    /// Gives a handle whose work is queued as this workspace's.
    pub fn on_behalf_of(&self, workspace: WorkspaceId) -> Self {
        Self {
            store: self.store.on_behalf_of(workspace),
            permits: self
                .by_workspace
                .lock()
                .entry(workspace)
                .or_default()
                .clone(),
            ..self.clone()
        }
    }

    pub fn now(&self) -> Time {
        self.node.clock.now()
    }

    /// The catalog as last seen, which on a shared database may be a moment old.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.node.catalogs.last_seen()
    }

    pub async fn fresh_catalog(&self) -> Result<Arc<Catalog>> {
        self.read(|tx| tx.catalog()).await
    }

    /// Waits for one of `permits`, which `work` then holds until it has run.
    async fn admit<T, W: InTransaction<T>>(
        &self,
        permits: &Permits,
        work: W,
    ) -> Result<impl FnOnce(&mut Tx<'_>) -> Result<(T, AfterCommit)> + use<T, W>> {
        let node = self.node.clone();
        let permit = permits.take().await?;
        Ok(move |tx: &mut Tx<'_>| {
            let _permit = permit;
            Transaction::run(&node, tx, work)
        })
    }

    pub async fn read<T: Send + 'static>(&self, work: impl InTransaction<T>) -> Result<T> {
        self.read_with(&self.permits.reading, work).await
    }

    pub async fn read_with<T: Send + 'static>(
        &self,
        permits: &Permits,
        work: impl InTransaction<T>,
    ) -> Result<T> {
        let work = self.admit(permits, work).await?;
        Ok(self.store.read(work).await?.0)
    }

    /// A read that may go over many rows.
    pub async fn scan<T: Send + 'static>(&self, work: impl InTransaction<T>) -> Result<T> {
        let _permit = self.permits.scanning.acquire().await;
        let work = self.admit(&self.permits.reading, work).await?;
        Ok(self.store.scan(work).await?.0)
    }

    /// Commits `work`, and then does what it left for after the commit, even if the caller has gone.
    pub async fn write<T: Send + 'static>(&self, work: impl InTransaction<T>) -> Result<T> {
        let work = self.admit(&self.permits.writing, work).await?;
        let db = self.clone();
        let task = tokio::spawn(async move {
            let (value, after_commit) = db.store.write(work).await?;
            after_commit.run(&db.node);
            Ok(value)
        });
        task.await
            .unwrap_or(Err(rehook_store::Error::Closed.into()))
    }
}
