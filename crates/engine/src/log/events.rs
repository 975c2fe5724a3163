//! Events, and their payloads.

use bytes::Bytes;
use rehook_model::api::{Event, EventFilter, Page, Paging, SignRequest, Signed, header_map};
use rehook_model::eligibility::Refusal;
use rehook_model::event::Delivery;
use rehook_model::{EventId, Problem, WorkspaceId};
use rehook_providers::token_header;
use rehook_store::Tx;
use rehook_store::events::{self, Stored};
use rehook_store::packing::unpack_delivery;

use super::signatures;
use crate::attempt::ready_to_send;
use crate::catalog::Catalog;
use crate::{Caller, Engine, Result};

/// The event that goes by `id`, which may be its provider's.
pub(crate) fn one_event(tx: &mut Tx<'_>, workspace: WorkspaceId, id: &str) -> Result<Stored> {
    let mut found = events::find(tx, workspace, id)?;
    if found.len() > 1 {
        let ids = found
            .iter()
            .map(|it| it.event.id.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        return Err(Problem::refused(
            "ambiguous_event",
            format!("several sources received {id:?}; use one of: {ids}"),
        )
        .into());
    }
    Ok(found.pop().ok_or_else(|| {
        Problem::not_found(format!(
            "event {id:?}; it may have expired. The events of an order or other resource are \
             listed by `rehook events --resource-id`"
        ))
    })?)
}

pub(crate) fn no_payload(event: &Event) -> Problem {
    if event.expired {
        let detail = format!(
            "{} is past the plan's retention, and its payload has been removed",
            event.id
        );
        Problem::refused(Refusal::EventExpired.as_str(), detail)
    } else {
        Refusal::EventUnavailable.problem()
    }
}

fn with_payload(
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
    if let Some(name) = &filter.source
        && !catalog
            .sources_of(catalog.workspace(workspace)?)
            .any(|source| source.row.name == *name)
    {
        return Err(Problem::not_found(format!("source named {name:?}")).into());
    }
    Ok(())
}

pub(super) fn list(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    workspace: WorkspaceId,
    filter: &EventFilter,
    page: Paging<EventId>,
) -> Result<Page<Event>> {
    check_source(catalog, workspace, filter)?;
    Ok(Page::cut(
        events::list(tx, workspace, filter, page)?,
        page.limit,
        |event| event.id,
    ))
}

impl Engine {
    pub async fn event(&self, caller: &Caller, id: &str) -> Result<Event> {
        let (workspace, id) = (caller.workspace, id.to_owned());
        let mut event = self.read(move |_, tx| event(tx, workspace, &id)).await?;
        let catalog = self.fresh_catalog().await?;
        signatures::hide(&catalog, caller, &mut event.headers)?;
        Ok(event)
    }

    /// The exact bytes, with the id that Rehook knows the event by.
    pub async fn event_body(&self, caller: &Caller, id: &str) -> Result<(EventId, Bytes)> {
        let (workspace, id) = (caller.workspace, id.to_owned());
        let (stored, delivery) = self.read(move |_, tx| delivery(tx, workspace, &id)).await?;
        Ok((stored.event.id, delivery.body))
    }

    /// The headers with which the event's body can be sent somewhere else.
    pub async fn sign_event(
        &self,
        caller: &Caller,
        id: &str,
        request: SignRequest,
    ) -> Result<Signed> {
        let (workspace, id) = (caller.workspace, id.to_owned());
        self.read(move |core, tx| {
            let (catalog, (stored, mut delivery)) =
                (core.fresh_catalog(tx)?, delivery(tx, workspace, &id)?);
            catalog.require_replay(workspace)?;
            let source = catalog.source(stored.source);
            if request.secret.is_none() && source.is_some_and(|it| token_header(&it.config).is_some()) {
                let detail = "this source's deliveries carry the secret itself, which is never given out; name the secret to send";
                return Err(Problem::refused("secret_required", detail).into());
            }
            ready_to_send(
                &mut delivery,
                source,
                request.secret.as_ref(),
                stored.event.id,
                core.clock.now(),
            );
            Ok(Signed {
                headers: delivery.headers,
            })
        })
        .await
    }
}
