//! Reads runs and events with no server running.

use std::sync::Arc;

use bytes::Bytes;
use rehook_model::api::{Event, EventFilter, Page, Paging, Run};
use rehook_model::{EventId, Filter, RunId, Time, WorkspaceId};
use rehook_store::{Database, Store, Tx};

use super::events;
use crate::base::catalog::load::catalog_without_settings;
use crate::base::runs::lookup::{run_id, selection};
use crate::base::runs::view::{list_runs, whole_run};
use crate::base::{Catalog, Clock, Result};

/// An archive needs no secret key, so it sees no hook's settings, and calls no run replayable: none is, until a server runs.
#[derive(Clone)]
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

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx<'_>, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let archive = self.clone();
        self.store.read(move |tx| work(tx, &archive)).await
    }

    pub async fn run(&self, id: &str) -> Result<Run> {
        let id = run_id(id)?;
        let read = self.read(move |tx, it| whole_run(tx, &it.catalog, it.workspace, id, it.now));
        read.await
    }

    pub async fn runs(
        &self,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Page<Run>> {
        let read = self.read(move |tx, it| {
            let hook = hook.as_deref();
            let selection = selection(tx, &it.catalog, it.workspace, hook, filter, it.now)?;
            list_runs(tx, &it.catalog, &selection, page, it.now)
        });
        read.await
    }

    pub async fn event(&self, id: &str) -> Result<Event> {
        let id = id.to_owned();
        let read = self.read(move |tx, it| events::event(tx, it.workspace, &id));
        read.await
    }

    pub async fn events(&self, filter: EventFilter, page: Paging<EventId>) -> Result<Page<Event>> {
        let read = self.read(move |tx, it| {
            events::check_source(&it.catalog, it.workspace, &filter)?;
            let found = rehook_store::events::list(tx, it.workspace, &filter, page)?;
            Ok(Page::cut(found, page.limit, |event| event.id))
        });
        read.await
    }

    pub async fn body(&self, id: &str) -> Result<Bytes> {
        let id = id.to_owned();
        let read = self.read(move |tx, it| events::delivery(tx, it.workspace, &id));
        Ok(read.await?.1.body)
    }
}
