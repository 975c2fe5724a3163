//! Events, and their payloads.

use bytes::Bytes;
use rehook_model::api::{
    Event, EventFilter, Page, Paging, Searched, SignRequest, Signed, header_map,
};
use rehook_model::event::Delivery;
use rehook_model::{EventId, Problem, WorkspaceId};
use rehook_providers::token_header;
use rehook_store::Tx;
use rehook_store::events::{self, Stored};
use rehook_store::packing::unpack_delivery;

use super::signatures;
use crate::base::runs::lookup::{no_payload, one_event};
use crate::base::{CallerDb, Catalog, Result};
use crate::runtime::execute::forward::ready_to_send;

/// How many rows one step of a search may read.
const MOST_EVENTS: u64 = 50_000;

pub(crate) fn with_payload(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    id: &str,
) -> Result<(Stored, Option<Delivery>)> {
    let stored = one_event(tx, workspace, id)?;
    let packed = events::payloads(tx, [stored.event.id])?.remove(&stored.event.id);
    Ok((stored, packed.map(unpack_delivery).transpose()?))
}

pub(super) fn delivery(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    id: &str,
) -> Result<(Stored, Delivery)> {
    let (stored, delivery) = with_payload(tx, workspace, id)?;
    let delivery = delivery.ok_or_else(|| no_payload(&stored.event))?;
    Ok((stored, delivery))
}

pub(super) fn event(tx: &mut Tx<'_>, workspace: WorkspaceId, id: &str) -> Result<Event> {
    let (stored, delivery) = with_payload(tx, workspace, id)?;
    Ok(Event {
        headers: Some(header_map(&delivery.unwrap_or_default().headers)),
        ..stored.event
    })
}

pub(super) fn check_source(
    catalog: &Catalog,
    workspace: WorkspaceId,
    filter: &EventFilter,
) -> Result<()> {
    let Some(name) = &filter.source else {
        return Ok(());
    };
    let mut sources = catalog.sources_of(catalog.workspace(workspace)?);
    if !sources.any(|source| source.row.name == *name) {
        return Err(Problem::not_found(format!("source named {name:?}")).into());
    }
    Ok(())
}

pub struct Events {
    pub(crate) db: CallerDb,
}

impl Events {
    pub async fn get(&self, id: &str) -> Result<Event> {
        let id = id.to_owned();
        let db = &self.db;
        let read = db.read(move |tx, caller| event(tx, caller.workspace, &id));
        let mut event = read.await?;
        let catalog = self.db.catalog().await?;
        signatures::hide(&catalog, &self.db.caller, &mut event.headers)?;
        Ok(event)
    }

    /// Gives the exact bytes, with the id that Rehook knows the event by.
    pub async fn body(&self, id: &str) -> Result<(EventId, Bytes)> {
        let id = id.to_owned();
        let read = self.db.read(move |tx, caller| {
            let (stored, delivery) = delivery(tx, caller.workspace, &id)?;
            Ok((stored.event.id, delivery.body))
        });
        read.await
    }

    /// Gives the headers with which the event's body can be sent somewhere else.
    pub async fn sign(&self, id: &str, request: SignRequest) -> Result<Signed> {
        let id = id.to_owned();
        let signed = self.db.read(move |tx, caller| { let catalog = tx.catalog()?; let (stored, mut delivery) = delivery(tx, caller.workspace, &id)?;
            catalog.require_replay(caller.workspace)?;
            let source = catalog.source(stored.source);
            let secret = request.secret.as_ref(); if secret.is_none() && source.is_some_and(|it| token_header(&it.config).is_some()) {
                let detail = "this source's deliveries carry the secret itself, which is never given out; name the secret to send";
                return Err(Problem::refused("secret_required", detail).into());
            }
            ready_to_send(&mut delivery, source, secret, stored.event.id, tx.now()); let headers = delivery.headers; Ok(Signed { headers }) });
        signed.await
    }

    /// Lists events. It examines a bounded number of rows, so a page may be short and still have a cursor.
    pub async fn search(
        &self,
        filter: EventFilter,
        page: Paging<EventId>,
    ) -> Result<Searched<Event>> {
        let read = self.db.read(move |tx, caller| {
            check_source(&*tx.catalog()?, caller.workspace, &filter)?;
            let (found, stop) = events::search(tx, caller.workspace, &filter, page, MOST_EVENTS)?;
            let page = Page::cut(found, page.limit, |event| event.id);
            Ok(Searched::new(page, stop.map(|id| (id, id.created_at()))))
        });
        read.await
    }
}
