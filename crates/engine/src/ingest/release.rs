//! Judges quarantined deliveries again when their source changes, and lets old ones go.

use std::sync::Arc;
use std::time::Duration;

use rehook_model::event::Delivery;
use rehook_model::{QuarantineId, SourceId, Time, digest};
use rehook_store::events::NewEvent;
use rehook_store::packing::unpack_delivery;
use rehook_store::quarantine::{self, Kept};

use super::{Judged, LARGEST_BODY, judge, sized, store_events, stubs};
use crate::catalog::Source;
use crate::engine::Core;
use crate::{Caller, Engine, Result};

const CHUNK: usize = 200;
const CHUNK_BYTES: usize = 4 << 20;
/// A delivery that was being refused while its source changed is stored after the first look, so a second follows.
const SECOND_LOOK: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub(super) async fn watch(engine: Engine) {
    let (core, mut changes) = (&engine.core, engine.core.catalogs.changes());
    let mut pause = SECOND_LOOK;
    loop {
        let next = core.clock.now() + pause;
        if let Err(error) = look(&engine).await {
            tracing::warn!(%error, "cannot go through the quarantine; trying again");
        }
        pause = tokio::select! {
            _ = changes.changed() => SECOND_LOOK,
            () = core.clock.sleep_until(next) => LOOK_EVERY,
        };
    }
}

async fn look(engine: &Engine) -> Result<()> {
    let catalog = engine.core.catalog();
    for source in engine.core.store.read(quarantine::sources_in_use).await? {
        let Some(source) = catalog.source(Some(source)) else {
            continue;
        };
        release(engine, source).await?;
        let retention = catalog.workspace(source.row.workspace)?.plan.retention;
        let oldest = engine.core.expiry_time.now() - retention.0;
        while expire_chunk(engine, source.row.id, oldest).await? {}
    }
    Ok(())
}

impl Engine {
    /// Returns once all of it has been judged by the source's current settings.
    pub(crate) async fn release_quarantine(&self, source: SourceId) -> Result<()> {
        match self.fresh_catalog().await?.source(Some(source)) {
            Some(source) => release(self, source).await,
            None => Ok(()),
        }
    }
}

async fn release(engine: &Engine, source: &Arc<Source>) -> Result<()> {
    // With no check left to pass, forgeries would pass too.
    let can_verify = !source.row.deleted && !source.config.unsigned;
    let mut released = 0;
    while can_verify && let Some(count) = judge_chunk(engine, source).await? {
        released += count;
    }
    if released > 0 {
        tracing::info!(
            source = source.row.name,
            released,
            "quarantined deliveries now verify, and have become events"
        );
    }
    Ok(())
}

/// As of the time when each arrived.
fn judge_all(core: &Core, source: &Source, kept: Vec<Kept>) -> Result<Vec<(QuarantineId, Judged)>> {
    let judge_one = |kept: Kept| {
        let delivery = Delivery {
            headers: core.vault.open(&kept.sealed_headers)?,
            body: unpack_delivery(kept.packed_body)?.body,
        };
        let body = digest(&[&delivery.body]).to_be_bytes();
        let mut verdict = judge(source, delivery, kept.id.created_at())?;
        // With no id to go by, deliveries that differ only in their other headers are retries of one refusal.
        if let Judged::Event(NewEvent { facts, .. }) = &mut verdict {
            let account = facts.account.as_deref().unwrap_or_default();
            let content = digest(&[facts.event_type.as_bytes(), account.as_bytes(), &body]);
            facts
                .provider_id
                .get_or_insert_with(|| format!("content-{content:032x}"));
        }
        Ok((kept.id, verdict))
    };
    kept.into_iter().map(judge_one).collect()
}

/// Gives how many became events, or `None` if none was left to judge.
async fn judge_chunk(engine: &Engine, source: &Arc<Source>) -> Result<Option<u64>> {
    let (id, version) = (source.row.id, source.row.version);
    let kept = engine.read(move |_, tx| {
        let mut bytes = 0;
        let fits = |(_, size): &(_, usize)| {
            let has_room = bytes < CHUNK_BYTES;
            bytes += size;
            has_room
        };
        let ids = quarantine::unjudged(tx, id, version, CHUNK)?
            .into_iter()
            .take_while(fits)
            .map(|(id, _)| id);
        Ok(quarantine::load(tx, ids)?)
    });
    let (kept, core, source) = (kept.await?, engine.core.clone(), source.clone());
    if kept.is_empty() {
        return Ok(None);
    }
    let judging = source.clone();
    let verdicts = sized(LARGEST_BODY, move || judge_all(&core, &judging, kept)).await?;
    let stored = engine.write(move |core, tx, wake| {
        let mut totals = quarantine::lock(tx, id)?;
        let is_genuine = |(_, verdict): &&(_, Judged)| !matches!(verdict, Judged::Refused(..));
        let genuine: Vec<_> = verdicts
            .iter()
            .filter(is_genuine)
            .map(|(id, _)| *id)
            .collect();
        // Another node may have released some of them first.
        let ours = quarantine::remove(tx, &genuine, &mut totals)?;
        let (mut events, mut refused, mut released) = (Vec::new(), Vec::new(), 0);
        for (id, verdict) in verdicts {
            match verdict {
                Judged::Refused(why, _) => refused.push((id, why.code(), why.to_string())),
                Judged::Event(event) if ours.contains(&id) => events.push(NewEvent {
                    arrived_at: Some(id.created_at()),
                    ..event
                }),
                Judged::Stub(event, stub) if ours.contains(&id) => {
                    released +=
                        u64::from(stubs::store(core, tx, &event, stub, core.clock.now())?.is_ok());
                }
                _ => {}
            }
        }
        quarantine::refuse_again(tx, version, &refused)?;
        for (received, hooks) in store_events(core, tx, &events)? {
            released += u64::from(!received.duplicate);
            wake.extend(hooks);
        }
        totals.released += released;
        quarantine::save_totals(tx, id, &totals)?;
        if released > 0 {
            let server = Caller {
                workspace: source.row.workspace,
                ..Caller::admin("rehook")
            };
            core.audit(
                tx,
                &server,
                "quarantine.release",
                &source.row.name,
                serde_json::json!({ "events": released }),
            )?;
        }
        Ok(released)
    });
    stored.await.map(Some)
}

/// Gives whether there may be more.
async fn expire_chunk(engine: &Engine, source: SourceId, oldest: Time) -> Result<bool> {
    let old = engine
        .core
        .store
        .read(move |tx| quarantine::older_than(tx, source, oldest, CHUNK))
        .await?;
    if old.is_empty() {
        return Ok(false);
    }
    let expired = engine.core.store.write(move |tx| {
        let mut totals = quarantine::lock(tx, source)?;
        let removed = quarantine::remove(tx, &old, &mut totals)?;
        totals.expired += removed.len() as u64;
        quarantine::save_totals(tx, source, &totals)
    });
    Ok(expired.await.map(|()| true)?)
}
