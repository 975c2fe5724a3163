//! The one way in: verify, store the event with its first runs, and only then answer.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rehook_model::api::Received;
use rehook_model::eligibility::Refusal;
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::{EventId, HookId, Origin, Problem, SourceId, Time, WorkspaceId};
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope};
use rehook_store::packing::Payload;
use rehook_store::runs::Subject;
use rehook_store::{Tx, Work, catalog};

use crate::engine::Core;
use crate::start::FirstRuns;
use crate::{Engine, Result};

/// 25 MiB.
pub const LARGEST_BODY: usize = 25 << 20;
/// Hashing and compressing more than this would hold up other requests on the same thread.
const LARGEST_INLINE: usize = 256 << 10;
/// These are a sender's credentials, and no part of its event.
const UNKEPT_HEADERS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

/// Runs work whose cost grows with `bytes`.
pub(crate) async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= LARGEST_INLINE {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or(Err(rehook_store::Error::Closed.into()))
}

pub(crate) fn new_event(
    workspace: WorkspaceId,
    source: Option<SourceId>,
    origin: Origin,
    facts: Facts,
    delivery: &Delivery,
) -> Result<NewEvent> {
    let (size, payload) = (delivery.body.len(), Payload::of(delivery)?);
    Ok(NewEvent {
        workspace,
        source,
        origin,
        facts: facts.bounded(),
        size,
        parent: None,
        payload,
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

impl Engine {
    /// Fails as [`receive`](Self::receive) would for a source that does not exist.
    pub fn check_source(&self, workspace: Option<&str>, source: &str) -> Result<()> {
        let catalog = self.core.catalog();
        catalog
            .source_named(catalog.workspace_named(workspace)?.id, source)
            .map(drop)
    }

    /// Success means that the event is on disk.
    pub async fn receive(
        &self,
        workspace: Option<&str>,
        source: &str,
        mut delivery: Delivery,
    ) -> Result<Received> {
        let catalog = self.core.catalog();
        let source = catalog
            .source_named(catalog.workspace_named(workspace)?.id, source)?
            .clone();
        let now = self.core.clock.now();
        let event = sized(delivery.body.len(), move || {
            let (provider, config) = (source.provider(), &source.config);
            if !config.unsigned {
                let verdict = provider.verify(config, &delivery, now);
                verdict.map_err(|why| Problem::new(401, "invalid_signature", why.to_string()))?;
            }
            let mut facts = provider.describe(config, &delivery);
            facts.account = facts
                .account
                .or_else(|| config.only_account().map(str::to_owned));
            delivery
                .headers
                .retain(|(name, _)| !UNKEPT_HEADERS.contains(&name.as_str()));
            new_event(
                source.row.workspace,
                Some(source.row.id),
                Origin::Webhook,
                facts,
                &delivery,
            )
        });
        self.ingest(event.await?).await
    }

    /// Stores an event and a run for each hook that it matches, unless its delivery id has come before.
    pub(crate) async fn ingest(&self, event: NewEvent) -> Result<Received> {
        let bytes = event.payload.size();
        Ok(self.intake.write(event, bytes).await?.0)
    }
}

pub(crate) struct Intake(pub Arc<Core>);

impl Work for Intake {
    type Item = NewEvent;
    /// With the hooks that have something new to run.
    type Output = (Received, Vec<HookId>);

    const ROOM: usize = 64 << 20;

    fn run(&self, tx: &mut Tx<'_>, items: &[NewEvent]) -> rehook_store::Result<Vec<Self::Output>> {
        let core = &self.0;
        let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
        let mut arrivals: Vec<(EventId, &NewEvent)> = items
            .iter()
            .map(|event| (core.ids.next(now), event))
            .collect();
        let firsts = duplicates(tx, &arrivals)?;
        let mut runs = FirstRuns::new(core, now);
        let mut outputs = Vec::with_capacity(items.len());
        for (id, event) in &arrivals {
            let first = firsts.get(id).copied();
            let mut woken = Vec::new();
            for hook in event
                .source
                .filter(|_| first.is_none())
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
        see_accounts(tx, &arrivals, now)?;
        Ok(outputs)
    }

    fn committed(&self, outputs: &[Self::Output]) {
        let hooks: BTreeSet<HookId> = outputs
            .iter()
            .flat_map(|(_, hooks)| hooks)
            .copied()
            .collect();
        self.0.pumps.wake(hooks);
    }
}

/// Maps each event that is a duplicate to the one that came first.
fn duplicates(
    tx: &mut Tx<'_>,
    arrivals: &[(EventId, &NewEvent)],
) -> rehook_store::Result<HashMap<EventId, EventId>> {
    let receipts = arrivals.iter().filter_map(|(id, event)| {
        Some(Receipt {
            delivery_id: event.facts.provider_id.as_ref()?,
            scope: ReceiptScope::Source(event.source?),
            event: *id,
        })
    });
    events::claim_receipts(tx, receipts.collect())
}

fn see_accounts(
    tx: &mut Tx<'_>,
    arrivals: &[(EventId, &NewEvent)],
    now: Time,
) -> rehook_store::Result<()> {
    let accounts = arrivals
        .iter()
        .filter_map(|(_, event)| event.source.zip(event.facts.account.as_deref()));
    catalog::see_accounts(tx, accounts.collect::<BTreeSet<_>>(), now)
}
