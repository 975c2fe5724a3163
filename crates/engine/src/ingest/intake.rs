//! Stores events, each with a run for every hook that it matches, unless its delivery id has come before.

use std::collections::BTreeSet;
use std::sync::Arc;

use rehook_model::api::Received;
use rehook_model::eligibility::Refusal;
use rehook_model::{EventId, HookId};
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope};
use rehook_store::{Result, Tx, Work, catalog};

use super::subject;
use crate::engine::Core;
use crate::start::FirstRuns;

/// An event's answer, and the hooks that have something new to run.
pub(crate) type Stored = (Received, Vec<HookId>);

/// Stores the deliveries that arrive together in one transaction.
pub(crate) struct Intake(pub Arc<Core>);

impl Work for Intake {
    type Item = NewEvent;
    type Output = Stored;

    const ROOM: usize = 64 << 20;

    fn run(&self, tx: &mut Tx<'_>, items: &[NewEvent]) -> Result<Vec<Stored>> {
        store_events(&self.0, tx, items)
    }

    fn committed(&self, outputs: &[Stored]) {
        let hooks: BTreeSet<HookId> = outputs
            .iter()
            .flat_map(|(_, hooks)| hooks)
            .copied()
            .collect();
        self.0.pumps.wake(hooks);
    }
}

pub(super) fn receipt(id: EventId, event: &NewEvent) -> Option<Receipt<'_>> {
    Some(Receipt {
        delivery_id: event.facts.provider_id.as_ref()?,
        scope: ReceiptScope::Source(event.source?),
        event: id,
    })
}

pub(crate) fn store_events(
    core: &Core,
    tx: &mut Tx<'_>,
    events: &[NewEvent],
) -> Result<Vec<Stored>> {
    let now = core.clock.now();
    store_with_ids(
        core,
        tx,
        events
            .iter()
            .map(|event| (core.ids.next(now), event))
            .collect(),
    )
}

pub(super) fn store_with_ids(
    core: &Core,
    tx: &mut Tx<'_>,
    mut arrivals: Vec<(EventId, &NewEvent)>,
) -> Result<Vec<Stored>> {
    let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
    let firsts = events::claim_receipts(
        tx,
        arrivals
            .iter()
            .filter_map(|(id, event)| receipt(*id, event))
            .collect(),
    )?;
    let mut runs = FirstRuns::new(core, now);
    let mut outputs = Vec::with_capacity(arrivals.len());
    for (id, event) in &arrivals {
        let (first, mut woken) = (firsts.get(id).copied(), Vec::new());
        let source = event.source.filter(|_| first.is_none());
        for hook in source
            .iter()
            .flat_map(|id| catalog.subscribers(*id, &event.facts.event_type))
        {
            let refusal = (!hook.is_enabled()).then_some(Refusal::HookDisabled);
            runs.add(
                hook,
                subject(hook.id(), *id, &event.facts),
                event.origin,
                refusal,
            );
            woken.extend(hook.is_enabled().then(|| hook.id()));
        }
        outputs.push((
            Received {
                id: first.unwrap_or(*id),
                duplicate: first.is_some(),
            },
            woken,
        ));
    }
    arrivals.retain(|(id, _)| !firsts.contains_key(id));
    events::insert(tx, &arrivals)?;
    runs.store(tx)?;
    let accounts = arrivals
        .iter()
        .filter_map(|(_, event)| event.source.zip(event.facts.account.as_deref()));
    catalog::see_accounts(tx, accounts.collect::<BTreeSet<_>>(), now)?;
    Ok(outputs)
}
