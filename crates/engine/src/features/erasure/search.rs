//! Finds what an erasure covers, a page at a time. It only reads, so ingest does not wait for it.

use rehook_model::event::Delivery;
use rehook_model::{EventId, QuarantineId};
use rehook_providers::describe;
use rehook_store::erasure::search::{self, Candidate};
use rehook_store::packing::unpack_delivery;
use rehook_store::{Tx, events, quarantine};

use crate::base::erasures::scope::{Scope, Target};
use crate::base::erasures::state::Cursor;
use crate::base::vault::Vault;
use crate::base::{Result, Source};
use crate::features::receive::quarantine::unseal;

const PAGE: usize = 512;
/// A page ends once so many bytes of payloads have been looked into.
const PAGE_BYTES: usize = 8 << 20;
/// How many events of any source one read may pass over.
const STRETCH: usize = 50_000;

#[derive(Default)]
pub(super) struct Found {
    pub quarantined: Vec<QuarantineId>,
    pub stubs: Vec<EventId>,
    pub events: Vec<EventId>,
    /// This is `None` once the search is over.
    pub next: Option<Cursor>,
}

pub(super) struct Search<'a> {
    pub vault: &'a Vault,
    pub source: &'a Source,
    pub target: &'a Target,
}

impl Search<'_> {
    pub fn look(&self, tx: &mut Tx<'_>, cursor: Cursor) -> Result<Found> {
        let source = self.source.row.id;
        let mut found = Found::default();
        found.next = match cursor {
            Cursor::Quarantine { after } => {
                let page = search::quarantined(tx, source, QuarantineId(after), PAGE)?;
                let load = |id| self.quarantined(tx, QuarantineId(id));
                match self.sift(&page, &mut found.quarantined, load)? {
                    Some(after) => Some(Cursor::Quarantine { after }),
                    None if matches!(self.target.scope, Scope::Copies { .. }) => None,
                    None => Some(Cursor::Stubs { after: 0 }),
                }
            }
            Cursor::Stubs { after } => {
                let page = search::stubs(tx, source, EventId(after), PAGE)?;
                let last = page.last().map(|(id, _)| Cursor::Stubs { after: id.0 });
                for (id, packed) in page {
                    if self.covers_stub(id, unpack_delivery(packed)?)? {
                        found.stubs.push(id);
                    }
                }
                last.or(Some(Cursor::BeforeEvents))
            }
            Cursor::BeforeEvents => Some(self.stretch(tx, 0, None)?),
            Cursor::Events { after, until, end } => {
                let account = self.target.account.as_ref();
                let resource = self.resource_id();
                let page = search::events(tx, source, account, resource, (after, until), PAGE)?;
                let load = |id| {
                    let packed = events::payloads(tx, [EventId(id)])?.into_values().next();
                    Ok(packed.map(unpack_delivery).transpose()?)
                };
                match self.sift(&page, &mut found.events, load)? {
                    Some(after) => Some(Cursor::Events { after, until, end }),
                    None if until < end => Some(self.stretch(tx, until, Some(end))?),
                    None => None,
                }
            }
        };
        Ok(found)
    }

    fn resource_id(&self) -> Option<&String> {
        match &self.target.scope {
            Scope::Resource { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The search ends with the event that was newest when it began, or a busy account's would never end.
    fn stretch(&self, tx: &mut Tx<'_>, after: i64, end: Option<i64>) -> Result<Cursor> {
        let end = end.map_or_else(|| search::newest_event(tx), Ok)?;
        let ahead = match self.resource_id() {
            Some(_) => None,
            None => search::event_ahead(tx, after, STRETCH)?,
        };
        let until = ahead.map_or(end, |id| id.min(end));
        Ok(Cursor::Events { after, until, end })
    }

    /// Adds those of `page` that are covered. Gives the last one looked at, if there may be more.
    fn sift<Id: From<i64>>(
        &self,
        page: &[Candidate],
        covered: &mut Vec<Id>,
        mut load: impl FnMut(i64) -> Result<Option<Delivery>>,
    ) -> Result<Option<i64>> {
        let mut bytes = 0;
        for it in page {
            let load = || {
                bytes += it.size;
                load(it.id)
            };
            if self.target.covers(self.source.provider(), it, load)? {
                covered.push(it.id.into());
            }
            if bytes >= PAGE_BYTES {
                return Ok(Some(it.id));
            }
        }
        Ok(page.get(PAGE - 1).map(|it| it.id))
    }

    fn quarantined(&self, tx: &mut Tx<'_>, id: QuarantineId) -> Result<Option<Delivery>> {
        let kept = quarantine::load(tx, [id])?.pop();
        kept.map(|kept| unseal(self.vault, kept)).transpose()
    }

    fn covers_stub(&self, id: EventId, pointer: Delivery) -> Result<bool> {
        let facts = describe(&self.source.config, &pointer).bounded();
        let it = Candidate {
            id: id.0,
            event_type: facts.event_type,
            provider_id: facts.provider_id,
            account: facts.account,
            resource_id: facts.resource_id,
            size: pointer.body.len(),
            occurred_at: facts.occurred_at,
            arrived_at: None,
            is_awaited: false,
        };
        let provider = self.source.provider();
        self.target.covers(provider, &it, || Ok(Some(pointer)))
    }
}
