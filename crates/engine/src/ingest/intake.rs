//! Stores events, each with a run for every hook that it matches, unless its delivery id has come before.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::Received;
use rehook_model::event::Carries;
use rehook_model::{EventId, HookId, Origin, Time, WorkspaceId};
use rehook_providers::scan;
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope};
use rehook_store::facts::{self, Arrival};
use rehook_store::{Result, Tx, Work};

use super::{sightings, subject};
use crate::catalog::Catalog;
use crate::engine::Core;
use crate::erasure;
use crate::start::FirstRuns;

/// How long after a change its webhook may be triggered.
const TRIGGER_LAG: Duration = Duration::from_secs(3_600);

/// An event's answer, and the hooks that have something new to run.
pub(crate) type Stored = (Received, Vec<HookId>);

/// Stores the deliveries that arrive together in one transaction.
pub(crate) struct Intake(pub Arc<Core>);

impl Work for Intake {
    type Item = NewEvent;
    type Output = (Stored, WorkspaceId);

    const ROOM: usize = 64 << 20;
    const MOST_WAITING: usize = 4_096;
    const LONGEST_WAIT: Duration = Duration::from_secs(2);
    const COMMIT_WITHIN: Option<Duration> = Some(Duration::from_millis(250));

    fn run(&self, tx: &mut Tx<'_>, items: &[NewEvent]) -> Result<Vec<Self::Output>> {
        let stored = store_uncounted(&self.0, tx, with_new_ids(&self.0, items))?;
        let workspaces = items.iter().map(|event| event.workspace);
        Ok(stored.into_iter().zip(workspaces).collect())
    }

    /// Deliveries are counted only now, as a full disk may refuse each of them many times.
    fn committed(&self, outputs: &[Self::Output]) {
        let mut hooks = BTreeSet::<HookId>::new();
        for ((received, woken), workspace) in outputs {
            count(&self.0, *workspace, received);
            hooks.extend(woken);
        }
        self.0.pumps.wake(hooks);
    }

    fn ended(&self, took: Option<Duration>) {
        self.0.readiness.intake_ended(took.is_none());
        if let Some(took) = took {
            self.0.metrics.commit_time.observe(took.as_secs_f64());
        }
    }
}

pub(super) fn receipt(id: EventId, event: &NewEvent) -> Option<Receipt<'_>> {
    Some(Receipt {
        delivery_id: event.facts.provider_id.as_ref()?,
        scope: ReceiptScope::Source(event.source?),
        event: id,
    })
}

/// `None` unless a recovered event could have run in this one's place without taking its delivery id.
fn arrival<'a>(catalog: &Catalog, id: EventId, event: &'a NewEvent) -> Option<Arrival<'a>> {
    let (source, facts) = (catalog.source(event.source)?, &event.facts);
    if event.origin != Origin::Webhook || scan::records(source.config.provider)?.lists_events() {
        return None;
    }
    Some(Arrival {
        event: id,
        source: source.row.id,
        event_type: &facts.event_type,
        resource: facts.resource()?,
        version_at: match facts.carries {
            // An update that does not say when it happened is not known to be older.
            Carries::WholeState => Some(facts.version_at?),
            _ => None,
        },
        // An order can be paid again. What happened well after a recovery is not what that recovered.
        recovered_since: match facts.occurred_at {
            Some(at)
                if facts.carries == Carries::Occurrence
                    && !facts.event_type.ends_with("/create") =>
            {
                at - TRIGGER_LAG
            }
            _ => Time::default(),
        },
    })
}

/// Live deliveries are never asked about: what a provider sends after an erasure is new.
fn is_fetched_after_erasure(tx: &mut Tx<'_>, catalog: &Catalog, event: &NewEvent) -> Result<bool> {
    let occurred_at = event.facts.occurred_at;
    let recovered = occurred_at.filter(|_| event.origin == Origin::Reconciled);
    recovered.map_or(Ok(false), |at| {
        let Some(source) = catalog.source(event.source) else {
            return Ok(false);
        };
        erasure::was_erased(tx, source, &event.facts, at, || event.delivery())
    })
}

fn with_new_ids<'a>(core: &Core, events: &'a [NewEvent]) -> Vec<(EventId, &'a NewEvent)> {
    let now = core.clock.now();
    let with_id = |event| (core.ids.next(now), event);
    events.iter().map(with_id).collect()
}

fn count(core: &Core, workspace: WorkspaceId, received: &Received) {
    if !received.duplicate {
        (core.tallies).count_event(workspace, received.id.created_at());
    }
}

pub(crate) fn store_events(
    core: &Core,
    tx: &mut Tx<'_>,
    events: &[NewEvent],
) -> Result<Vec<Stored>> {
    store_with_ids(core, tx, with_new_ids(core, events))
}

pub(super) fn store_with_ids(
    core: &Core,
    tx: &mut Tx<'_>,
    arrivals: Vec<(EventId, &NewEvent)>,
) -> Result<Vec<Stored>> {
    let stored = store_uncounted(core, tx, arrivals.clone())?;
    for ((received, _), (_, event)) in stored.iter().zip(arrivals) {
        count(core, event.workspace, received);
    }
    Ok(stored)
}

fn store_uncounted(
    core: &Core,
    tx: &mut Tx<'_>,
    mut arrivals: Vec<(EventId, &NewEvent)>,
) -> Result<Vec<Stored>> {
    let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
    let known = sightings::look_up(tx, arrivals.iter().map(|(_, event)| *event))?;
    let mut firsts = events::claim_receipts(
        tx,
        arrivals
            .iter()
            .filter_map(|(id, event)| receipt(*id, event))
            .collect(),
    )?;
    for (id, event) in &arrivals {
        // It keeps its receipt, and so is no gap from now on.
        if is_fetched_after_erasure(tx, &catalog, event)? {
            firsts.entry(*id).or_insert(*id);
        }
    }
    let new = arrivals.iter().filter(|(id, _)| !firsts.contains_key(id));
    let new = new.filter_map(|(id, event)| arrival(&catalog, *id, event));
    let late = facts::recovered_before(tx, new)?;
    let switched_off = sightings::switches(&catalog, &known);
    let mut runs = FirstRuns::new(core, now);
    let mut outputs = Vec::with_capacity(arrivals.len());
    for (id, event) in &arrivals {
        let (first, mut woken) = (firsts.get(id).copied(), Vec::new());
        let is_late = late.iter().any(|(late, _)| late == id);
        let source = event.source.filter(|_| first.is_none() && !is_late);
        for hook in source
            .iter()
            .flat_map(|id| catalog.subscribers(*id, &event.facts.event_type))
        {
            let refusal = catalog.first_refusal(hook, event.origin, event.facts.occurred_at, now);
            let refusal = refusal.or_else(|| switched_off(event));
            runs.add(
                hook,
                subject(hook.id(), *id, &event.facts),
                event.origin,
                refusal,
            );
            woken.extend(refusal.is_none().then(|| hook.id()));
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
    facts::link(tx, &late)?;
    runs.store(tx)?;
    for (id, event) in &arrivals {
        if event.redaction.is_some()
            && let Some(source) = catalog.source(event.source)
        {
            erasure::redact(core, tx, source, *id, event)?;
        } else if event.origin == Origin::Webhook
            && event.facts.event_type == sightings::UNINSTALLED
        {
            erasure::note_uninstall(tx, *id, event)?;
        }
    }
    let stored = arrivals.iter().map(|(_, event)| *event);
    sightings::learn(tx, &catalog, &known, stored, now)?;
    Ok(outputs)
}
