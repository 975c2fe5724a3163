//! Reads runs and events with no server running.

use std::sync::Arc;

use bytes::Bytes;
use rehook_model::api::{Event, EventFilter, Page, Paging, Run};
use rehook_model::{EventId, Filter, RunId, Time, WorkspaceId};
use rehook_store::{Database, Store};

use super::events;
use crate::base::catalog::load::catalog_without_settings;
use crate::base::runs::lookup::{run_id, selection};
use crate::base::runs::view::{list_runs, whole_run};
use crate::base::{Catalog, Clock, Result};

/// An archive needs no secret key, so it sees no hook's settings, and calls no run replayable: none is, until a server runs.
pub struct Archive {
    store: Store,
    catalog: Arc<Catalog>,
    workspace: WorkspaceId,
    now: Time,
}

impl Archive {
    /// With no `workspace`, it reads the default one.
    pub async fn open(database: Database, workspace: Option<&str>) -> Result<Self> {
        let store = Store::open_to_read(database).await?;
        let catalog = Arc::new(store.read(catalog_without_settings).await?);
        Ok(Self {
            store,
            workspace: catalog.workspace_named(workspace)?.id,
            catalog,
            now: Clock::system().now(),
        })
    }

    pub async fn run(&self, id: &str) -> Result<Run> {
        let Self { workspace, now, .. } = *self;
        let catalog = self.catalog.clone();
        let id = run_id(id)?;
        let store = &self.store;
        let read = store.read(move |tx| whole_run(tx, &catalog, workspace, id, now));
        read.await
    }

    pub async fn runs(
        &self,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Page<Run>> {
        let Self { workspace, now, .. } = *self;
        let catalog = self.catalog.clone();
        let read = self.store.read(move |tx| {
            let selection = selection(tx, &catalog, workspace, hook.as_deref(), filter, now)?;
            list_runs(tx, &catalog, &selection, page, now)
        });
        read.await
    }

    pub async fn event(&self, id: &str) -> Result<Event> {
        let workspace = self.workspace;
        let id = id.to_owned();
        let read = self.store.read(move |tx| events::event(tx, workspace, &id));
        read.await
    }

    pub async fn events(&self, filter: EventFilter, page: Paging<EventId>) -> Result<Page<Event>> {
        let workspace = self.workspace;
        let catalog = self.catalog.clone();
        self.store
            .read(move |tx| events::list(tx, &catalog, workspace, &filter, page))
            .await
    }

    pub async fn body(&self, id: &str) -> Result<Bytes> {
        let workspace = self.workspace;
        let id = id.to_owned();
        self.store
            .read(move |tx| Ok(events::delivery(tx, workspace, &id)?.1.body))
            .await
    }
}
