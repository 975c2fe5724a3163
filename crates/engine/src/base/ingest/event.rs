//! An event on its way into the store.

use bytes::Bytes;
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::{EventId, HookId, Origin, SourceId, WorkspaceId};
use rehook_store::events::NewEvent;
use rehook_store::packing::Payload;
use rehook_store::runs::Subject;

use crate::base::catalog::Source;
use crate::base::error::Result;

/// 25 MiB.
pub const LARGEST_BODY: usize = 25 << 20;

pub(crate) fn new_event(
    workspace: WorkspaceId,
    source: Option<SourceId>,
    origin: Origin,
    facts: Facts,
    delivery: &Delivery,
) -> Result<NewEvent> {
    Ok(NewEvent {
        workspace,
        source,
        origin,
        facts: facts.bounded(),
        size: delivery.body.len(),
        parent: None,
        reconciliation: None,
        arrived_at: None,
        redaction: None,
        payload: Payload::of(delivery)?,
    })
}

pub(crate) fn subject(hook: HookId, id: EventId, facts: &Facts) -> Subject {
    Subject {
        hook,
        event: id,
        event_type: facts.event_type.clone(),
        account: facts.account.clone(),
        resource: facts.resource(),
        whole_state: facts.carries == Carries::WholeState,
        parent: None,
        depth: 0,
        key_seed: None,
    }
}

pub(crate) fn event_of(
    source: &Source,
    origin: Origin,
    facts: Facts,
    delivery: &Delivery,
) -> Result<NewEvent> {
    let row = &source.row;
    new_event(row.workspace, Some(row.id), origin, facts, delivery)
}

pub(crate) fn json_delivery(body: Bytes) -> Delivery {
    Delivery {
        headers: vec![("content-type".to_owned(), "application/json".to_owned())],
        body,
    }
}
