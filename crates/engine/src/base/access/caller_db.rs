//! The database on behalf of one caller.

use std::sync::Arc;

use rehook_model::WorkspaceId;

use super::caller::Caller;
use crate::base::catalog::Catalog;
use crate::base::db::Db;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

/// A closure that is run in one transaction, and is told whose it is.
pub(crate) trait AsCaller<T>:
    FnOnce(&mut Transaction<'_>, &Caller) -> Result<T> + Send + 'static
{
}
impl<T, F: FnOnce(&mut Transaction<'_>, &Caller) -> Result<T> + Send + 'static> AsCaller<T> for F {}

/// Its work is queued as that of the caller's workspace.
#[derive(Clone)]
pub(crate) struct CallerDb {
    pub db: Db,
    pub caller: Arc<Caller>,
}

impl CallerDb {
    pub fn new(db: &Db, caller: Caller) -> Self {
        Self {
            db: db.on_behalf_of(caller.workspace),
            caller: Arc::new(caller),
        }
    }

    pub fn workspace(&self) -> WorkspaceId {
        self.caller.workspace
    }

    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.db.fresh_catalog().await
    }

    pub async fn read<T: Send + 'static>(&self, work: impl AsCaller<T>) -> Result<T> {
        let caller = self.caller.clone();
        self.db.read(move |tx| work(tx, &caller)).await
    }

    pub async fn scan<T: Send + 'static>(&self, work: impl AsCaller<T>) -> Result<T> {
        let caller = self.caller.clone();
        self.db.scan(move |tx| work(tx, &caller)).await
    }

    pub async fn write<T: Send + 'static>(&self, work: impl AsCaller<T>) -> Result<T> {
        let caller = self.caller.clone();
        self.db.write(move |tx| work(tx, &caller)).await
    }
}
