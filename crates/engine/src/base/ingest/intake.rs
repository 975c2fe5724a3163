//! Stores events, each with a run for every hook that it matches, unless its delivery id has come before.

use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::Received;
use rehook_model::event::Carries;
use rehook_model::{EventId, Origin, Time};
use rehook_providers::scan;
use rehook_store::events::{self, DedupKey, DedupScope, NewEvent};
use rehook_store::facts::{self, Arrival};
use rehook_store::{Tx, Work};

use super::discovery;
use super::event::subject;
use crate::base::catalog::Catalog;
use crate::base::erasures::redaction;
use crate::base::error::Result;
use crate::base::metrics::counters::Counters;
use crate::base::runs::first_runs::FirstRuns;
use crate::base::transaction::{AfterCommit, Node, Transaction};

/// Stores the deliveries that arrive together in one transaction.
pub(crate) struct Intake {
    pub node: Arc<Node>,
    pub counters: Arc<Counters>,
}

impl Work for Intake {
    type Item = NewEvent;
    /// All the outputs of one transaction share what is left for after its commit.
    type Output = (Received, Arc<AfterCommit>);

    const ROOM: usize = 64 << 20;
    const MOST_WAITING: usize = 4_096;
    const LONGEST_WAIT: Duration = Duration::from_secs(2);
    const COMMIT_WITHIN: Option<Duration> = Some(Duration::from_millis(250));

    fn run(&self, tx: &mut Tx<'_>, items: &[NewEvent]) -> rehook_store::Result<Vec<Self::Output>> {
        let (answers, after_commit) =
            Transaction::run(&self.node, tx, |tx| store_events(tx, items))?;
        let after_commit = std::iter::repeat(Arc::new(after_commit));
        Ok(answers.into_iter().zip(after_commit).collect())
    }

    fn committed(&self, outputs: &[Self::Output]) {
        if let Some((_, after_commit)) = outputs.first() {
            after_commit.run(&self.node);
        }
    }

    fn ended(&self, took: Option<Duration>) {
        self.counters.intake_ended(took);
    }
}

pub(crate) fn dedup_key(id: EventId, event: &NewEvent) -> Option<DedupKey<'_>> {
    Some(DedupKey {
        delivery_id: event.facts.provider_id.as_ref()?,
        scope: DedupScope::Source(event.source?),
        event: id,
    })
}

/// Describes a delivery for which a recovered event may already have run. Such an event lacks its delivery id.
fn arrival<'a>(catalog: &Catalog, id: EventId, event: &'a NewEvent) -> Option<Arrival<'a>> {
    let source = catalog.source(event.source)?;
    let records = scan::records(source.config.provider)?;
    let facts = &event.facts;
    if event.origin != Origin::Webhook || records.lists_events() {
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
                    && !records.is_creation(&facts.event_type) =>
            {
                at - records.trigger_lag()
            }
            _ => Time::default(),
        },
    })
}

/// Only a recovered event can be of erased data. Whatever a provider delivers after an erasure is new.
fn is_fetched_after_erasure(tx: &mut Tx<'_>, catalog: &Catalog, event: &NewEvent) -> Result<bool> {
    let occurred_at = event.facts.occurred_at;
    let recovered = occurred_at.filter(|_| event.origin == Origin::Reconciled);
    recovered.map_or(Ok(false), |at| {
        let Some(source) = catalog.source(event.source) else {
            return Ok(false);
        };
        redaction::was_erased(tx, source, &event.facts, at, || event.delivery())
    })
}

/// Gives the answer to each event, in order.
pub(crate) fn store_events(tx: &mut Transaction<'_>, events: &[NewEvent]) -> Result<Vec<Received>> {
    let now = tx.now();
    let with_id = |event| (tx.node.ids.next(now), event);
    let arrivals = events.iter().map(with_id).collect();
    store_with_ids(tx, arrivals)
}

pub(crate) fn store_with_ids(
    tx: &mut Transaction<'_>,
    mut arrivals: Vec<(EventId, &NewEvent)>,
) -> Result<Vec<Received>> {
    let catalog = tx.catalog()?;
    let now = tx.now();
    let known = discovery::look_up(tx, arrivals.iter().map(|(_, event)| *event))?;
    let keys = arrivals
        .iter()
        .filter_map(|(id, event)| dedup_key(*id, event));
    let mut firsts = events::claim_dedup_keys(tx, keys.collect())?;
    for (id, event) in &arrivals {
        // It keeps its deduplication key, so that no reconciliation takes it for a gap again.
        if is_fetched_after_erasure(tx, &catalog, event)? {
            firsts.entry(*id).or_insert(*id);
        }
    }
    let answer = |(id, _): &(EventId, _)| Received {
        id: *firsts.get(id).unwrap_or(id),
        duplicate: firsts.contains_key(id),
    };
    let answers = arrivals.iter().map(answer).collect();
    arrivals.retain(|(id, _)| !firsts.contains_key(id));

    let described = arrivals
        .iter()
        .filter_map(|(id, event)| arrival(&catalog, *id, event));
    let late = facts::recovered_before(tx, described)?;
    let switched_off = discovery::switches(&catalog, &known);
    let mut runs = FirstRuns::new(now);
    for (id, event) in &arrivals {
        tx.count_event(event.workspace, *id);
        let is_late = late.iter().any(|(late, _)| late == id);
        let Some(source) = event.source.filter(|_| !is_late) else {
            continue;
        };
        for hook in catalog.subscribers(source, &event.facts.event_type) {
            let refusal = catalog.first_refusal(hook, event.origin, event.facts.occurred_at, now);
            let refusal = refusal.or_else(|| switched_off(event));
            let subject = subject(hook.id(), *id, &event.facts);
            runs.add(tx.node.ids.next(now), hook, subject, event.origin, refusal);
        }
    }
    events::insert(tx, &arrivals)?;
    facts::link(tx, &late)?;
    runs.store(tx)?;
    for (id, event) in &arrivals {
        if let Some(source) = catalog.source(event.source) {
            redaction::act_on(tx, source, *id, event)?;
        }
    }
    let stored = arrivals.iter().map(|(_, event)| *event);
    discovery::learn(tx, &catalog, &known, stored, now)?;
    Ok(answers)
}
