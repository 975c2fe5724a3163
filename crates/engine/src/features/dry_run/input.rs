//! What a dry run plays on.

use rehook_model::event::{Delivery, Facts};
use rehook_model::journal::Record;
use rehook_model::{EventId, RunId, SourceId};
use rehook_store::events::{self, Stored};
use rehook_store::packing::unpack_delivery;
use rehook_store::runs::{self, Latest};
use rehook_store::{Tx, journal};

use crate::base::Result;
use crate::base::runs::lookup::no_payload;

/// An event, and what the hook's chain on it has done.
pub(super) struct DryRunInput {
    pub event: Option<EventId>,
    pub source: Option<SourceId>,
    pub facts: Facts,
    pub delivery: Delivery,
    pub chain: Option<(Latest, Vec<Record>)>,
}

impl DryRunInput {
    /// An event that a person typed, which is not stored and has no chain.
    pub fn typed(facts: Facts, delivery: Delivery) -> Self {
        Self {
            event: None,
            source: None,
            facts,
            delivery,
            chain: None,
        }
    }
}

/// Loads the input of each event, in order. Each event comes with a run of its chain, if it has one.
pub(super) fn load_inputs(
    tx: &mut Tx<'_>,
    wanted: Vec<(Stored, Option<RunId>)>,
) -> Result<Vec<DryRunInput>> {
    let mut payloads = events::payloads(tx, wanted.iter().map(|(it, _)| it.event.id))?;
    let mut chains = runs::latest(tx, wanted.iter().filter_map(|(_, run)| *run))?;
    let mut journals = journal::load(tx, chains.values().map(|it| (it.state.id, true)))?;
    let input = |(stored, run): (Stored, Option<RunId>)| {
        let event = stored.event;
        let packed = payloads.remove(&event.id);
        let delivery = unpack_delivery(packed.ok_or_else(|| no_payload(&event))?)?;
        let mut chain = None;
        if let Some(latest) = run.and_then(|run| chains.remove(&run)) {
            let records = journals.remove(&latest.state.id).unwrap_or_default();
            chain = Some((latest, records.unpack()?));
        }
        let facts = Facts {
            event_type: event.event_type,
            account: event.account,
            resource_id: event.resource_id,
            occurred_at: event.occurred_at,
            ..Facts::default()
        };
        Ok(DryRunInput {
            event: Some(event.id),
            source: stored.source,
            facts,
            delivery,
            chain,
        })
    };
    wanted.into_iter().map(input).collect()
}
