//! Events, their payloads, and the deduplication keys by which duplicates are known.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rehook_model::api::{Event, EventFilter, Paging};
use rehook_model::event::{Delivery, Facts, Redaction};
use rehook_model::{EventId, HookId, Origin, ReconciliationId, SourceId, Time, WorkspaceId};

use crate::packing::{Payload, unpack_delivery};
use crate::runs::{Conditions, just_after};
use crate::tx::{fragment, sql};
use crate::value::{Row, params};
use crate::{Result, Tx};

/// The scope within which a delivery id must be unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DedupScope {
    Source(SourceId),
    /// For an `Idempotency-Key`.
    Hook(HookId),
}

impl DedupScope {
    fn number(self) -> i64 {
        match self {
            Self::Source(id) => id.0,
            Self::Hook(id) => -id.0,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DedupKey<'a> {
    pub delivery_id: &'a str,
    pub scope: DedupScope,
    pub event: EventId,
}

/// Stores the deduplication keys that are new. For each of the others, maps its event to the one that came first.
pub fn claim_dedup_keys(
    tx: &mut Tx<'_>,
    mut keys: Vec<DedupKey<'_>>,
) -> Result<HashMap<EventId, EventId>> {
    // One order for all nodes, so that two of them cannot wait for each other.
    keys.sort_unstable();
    let rows = || {
        keys.iter()
            .map(|key| params![key.delivery_id, key.scope.number(), key.event])
    };
    let claim = sql!(
        "INSERT INTO dedup_keys (delivery_id, scope, event_id) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"
    );
    if tx.execute_each(claim, rows())? == keys.len() as u64 {
        return Ok(HashMap::new());
    }
    let firsts = sql!(
        "SELECT CAST(?3 AS BIGINT), event_id FROM dedup_keys
         WHERE delivery_id = ?1 AND scope = ?2 AND event_id <> ?3"
    );
    tx.rows_each(firsts, rows())
}

/// Returns those of `delivery_ids` that have a deduplication key.
pub fn known_ids<'a>(
    tx: &mut Tx<'_>,
    source: SourceId,
    delivery_ids: impl IntoIterator<Item = &'a str>,
) -> Result<HashSet<String>> {
    let one = sql!("SELECT delivery_id FROM dedup_keys WHERE delivery_id = ?1 AND scope = ?2");
    tx.rows_each(one, delivery_ids.into_iter().map(|id| params![id, source]))
}

/// Stores one deduplication key, or gives the event that its key was first used for.
pub fn use_key(tx: &mut Tx<'_>, key: DedupKey<'_>) -> Result<Option<EventId>> {
    let find = sql!("SELECT event_id FROM dedup_keys WHERE delivery_id = ?1 AND scope = ?2");
    match tx.row(find, &params![key.delivery_id, key.scope.number()])? {
        None => Ok(claim_dedup_keys(tx, vec![key])?.remove(&key.event)),
        first => Ok(first),
    }
}

#[derive(Debug, Clone)]
pub struct NewEvent {
    pub workspace: WorkspaceId,
    pub source: Option<SourceId>,
    pub origin: Origin,
    pub facts: Facts,
    pub size: usize,
    pub parent: Option<EventId>,
    pub reconciliation: Option<ReconciliationId>,
    /// For one released from the quarantine, when its delivery came.
    pub arrived_at: Option<Time>,
    /// What it asks to have erased, if it is a verified delivery.
    pub redaction: Option<Redaction>,
    pub payload: Payload,
}

impl NewEvent {
    pub fn delivery(&self) -> Result<Delivery> {
        unpack_delivery(self.payload.packed().into_owned())
    }
}

pub fn insert(tx: &mut Tx<'_>, events: &[(EventId, &NewEvent)]) -> Result<()> {
    tx.write_each(
        sql!("INSERT INTO events (id, workspace_id, source_id, origin, type, provider_id, account, resource_id,
                                  resource, carries, occurred_at, version_at, size, parent_event_id,
                                  reconciliation_id, arrived_at)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)"),
        events.iter().map(|(id, event)| {
            let facts = &event.facts;
            params![
                *id, event.workspace, event.source, event.origin, &facts.event_type, &facts.provider_id,
                &facts.account, &facts.resource_id, facts.resource(), facts.carries, facts.occurred_at,
                facts.version_at, event.size, event.parent, event.reconciliation, event.arrived_at,
            ]
        }),
    )?;
    let packed = Vec::from_iter(events.iter().map(|(id, it)| (*id, it.payload.packed())));
    let payloads = packed.iter().map(|(id, bytes)| params![*id, &**bytes]);
    let insert = sql!("INSERT INTO payloads (event_id, data) VALUES (?1, ?2)");
    tx.write_each(insert, payloads)
}

/// Returns the packed payloads of those of `events` that have been neither erased nor expired.
pub fn payloads(
    tx: &mut Tx<'_>,
    events: impl IntoIterator<Item = EventId>,
) -> Result<HashMap<EventId, Vec<u8>>> {
    let one = sql!("SELECT event_id, data FROM payloads WHERE event_id = ?1");
    tx.rows_each(one, events.into_iter().map(|id| params![id]))
}

/// An event, with what the API does not show.
#[derive(Debug, Clone)]
pub struct Stored {
    pub event: Event,
    pub source: Option<SourceId>,
    pub resource: Option<i64>,
    pub whole_state: bool,
}

macro_rules! select_events {
    () => {
        "SELECT e.id, s.name, e.type, e.origin, e.provider_id, e.resource_id, e.account, e.occurred_at, e.size,
                COALESCE(e.removed = {ERASED}, FALSE), COALESCE(e.removed = {EXPIRED}, FALSE), e.reconciliation_id, e.duplicate_of,
                e.source_id, e.resource, e.carries = {WHOLE_STATE}
         FROM events e LEFT JOIN sources s ON s.id = e.source_id "
    };
}

fn read(row: &mut Row<'_>) -> Result<Stored> {
    let id: EventId = row.get()?;
    let event = Event {
        id,
        source: row.get()?,
        event_type: row.get()?,
        origin: row.get()?,
        provider_id: row.get()?,
        resource_id: row.get()?,
        account: row.get()?,
        occurred_at: row.get()?,
        received_at: id.created_at(),
        size: row.get()?,
        erased: row.get()?,
        expired: row.get()?,
        reconciliation_id: row.get()?,
        duplicate_of: row.get()?,
        headers: None,
    };
    Ok(Stored {
        event,
        source: row.get()?,
        resource: row.get()?,
        whole_state: row.get()?,
    })
}

/// Returns the events that go by `id`: Rehook's own, or else a provider's, which several sources may have received.
pub fn find(tx: &mut Tx<'_>, workspace: WorkspaceId, id: &str) -> Result<Vec<Stored>> {
    if let Ok(id) = id.parse::<EventId>() {
        let by_id = sql!(select_events!(), "WHERE e.id = ?1 AND e.workspace_id = ?2");
        let found = tx.all(by_id, &params![id, workspace], read)?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let by_dedup_key = sql!(
        select_events!(),
        "WHERE e.id IN (SELECT event_id FROM dedup_keys WHERE delivery_id = ?1 AND scope > 0) AND e.workspace_id = ?2
         ORDER BY e.id"
    );
    tx.all(by_dedup_key, &params![id.trim(), workspace], read)
}

/// Lists events newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    filter: &EventFilter,
    page: Paging<EventId>,
) -> Result<Vec<Event>> {
    list_within(tx, workspace, filter, ids_of(filter, page), page.limit)
}

/// Works like [`list`], but examines only the newest `most` events, of the filter's source if it names one. Also
/// returns the lowest id that it examined, if lower ones are left.
pub fn search(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    filter: &EventFilter,
    page: Paging<EventId>,
    most: u64,
) -> Result<(Vec<Event>, Option<EventId>)> {
    let ids = ids_of(filter, page);
    let mut stop = None;
    // A resource has an index, so its events are always searched in full.
    if filter.resource_id.is_none() {
        let mut all = within(tx, workspace, filter, &ids)?;
        let most = all.bind(most);
        let newest = format!("SELECT e.id + 1 FROM events e WHERE {all} ORDER BY e.id DESC");
        stop = tx.row(&format!("{newest} LIMIT 1 OFFSET {most}"), &all.params)?;
    }
    let ids = stop.unwrap_or(ids.start)..ids.end;
    Ok((list_within(tx, workspace, filter, ids, page.limit)?, stop))
}

fn ids_of(filter: &EventFilter, page: Paging<EventId>) -> Range<EventId> {
    let past_to = filter.to.map(|to| EventId::first_at(just_after(to)));
    let end = past_to.into_iter().chain(page.before).min();
    filter.from.map_or(EventId(0), EventId::first_at)..end.unwrap_or(EventId(i64::MAX))
}

/// Returns the conditions that an index can answer.
fn within<'a>(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    filter: &'a EventFilter,
    ids: &Range<EventId>,
) -> Result<Conditions<'a>> {
    let mut all = Conditions::default();
    all.compare("e.id >=", Some(ids.start));
    all.compare("e.id <", Some(ids.end));
    all.compare("e.resource_id =", filter.resource_id.as_ref());
    if let Some(name) = &filter.source {
        let named = sql!("SELECT id FROM sources WHERE workspace_id = ?1 AND name = ?2");
        let source: Option<i64> = tx.row(named, &params![workspace, name])?;
        match (source, &filter.resource_id) {
            (None, _) => all.add("FALSE"),
            (Some(id), None) => all.compare("-e.source_id =", Some(-id)),
            (Some(id), Some(_)) => all.compare("e.source_id =", Some(id)),
        }
    }
    Ok(all)
}

fn list_within(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    filter: &EventFilter,
    ids: Range<EventId>,
    limit: usize,
) -> Result<Vec<Event>> {
    let account = filter.account.as_deref().map(str::to_lowercase);
    let mut all = within(tx, workspace, filter, &ids)?;
    all.compare("e.workspace_id =", Some(workspace));
    all.compare("e.type =", filter.event_type.as_ref());
    all.compare("e.account =", account.as_ref());
    let limit = all.bind(limit + 1);
    let select = fragment!(select_events!());
    let sql = format!("{select} WHERE {all} ORDER BY e.id DESC LIMIT {limit}");
    tx.all(&sql, &all.params, |row| Ok(read(row)?.event))
}
