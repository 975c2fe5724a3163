//! Judges quarantined deliveries again when their source changes, and lets old ones go.

use std::sync::Arc;
use std::time::Duration;

use rehook_model::{QuarantineId, SourceId, Time, digest};
use rehook_store::catalog::SourceRow;
use rehook_store::events::NewEvent;
use rehook_store::quarantine::{self, Kept};
use serde_json::json;

use super::judge::{Judged, judge};
use super::quarantine::unseal;
use super::stubs::store_stub;
use crate::base::expiry_clock::ExpiryClock;
use crate::base::ingest::event::LARGEST_BODY;
use crate::base::ingest::intake::store_events;
use crate::base::vault::Vault;
use crate::base::{Caller, Db, FailureLog, Result, Source, audit, sized};

const CHUNK: usize = 200;
const CHUNK_BYTES: usize = 4 << 20;
/// A delivery that was being refused while its source changed is stored after the first look, so a second follows.
const SECOND_LOOK: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub(crate) async fn watch_quarantines(db: Db, expiry: Arc<ExpiryClock>) {
    let mut changes = db.node.catalogs.changes();
    let mut pause = SECOND_LOOK;
    let mut failures = FailureLog::default();
    loop {
        let next = db.now() + pause;
        failures.note(look(&db, &expiry).await, "go through the quarantine");
        pause = tokio::select! {
            _ = changes.changed() => SECOND_LOOK,
            () = db.node.clock.sleep_until(next) => LOOK_EVERY,
        };
    }
}

async fn look(db: &Db, expiry: &ExpiryClock) -> Result<()> {
    let catalog = db.catalog();
    for source in db.store.read(quarantine::sources_in_use).await? {
        let Some(source) = catalog.source(Some(source)) else {
            continue;
        };
        release_quarantine(db, source).await?;
        let retention = catalog.workspace(source.row.workspace)?.plan.retention;
        let oldest = expiry.now() - retention.0;
        while expire_chunk(db, source.row.id, oldest).await? {}
    }
    Ok(())
}

/// Returns once all of the source's quarantine has been judged by these settings.
pub(crate) async fn release_quarantine(db: &Db, source: &Arc<Source>) -> Result<()> {
    // With no check left to pass, forgeries would pass too.
    let can_verify = !source.row.deleted && !source.config.unsigned;
    let mut released = 0;
    while can_verify && let Some(count) = judge_chunk(db, source).await? {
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

/// Judges a delivery as of the time when it arrived.
fn judge_again(vault: &Vault, source: &Source, kept: Kept) -> Result<(QuarantineId, Judged)> {
    let id = kept.id;
    let delivery = unseal(vault, kept)?;
    let body = digest(&[&delivery.body]).to_be_bytes();
    let mut verdict = judge(source, delivery, id.created_at())?;
    // With no id to go by, deliveries that differ only in their other headers are retries of one refusal.
    if let Judged::Event(NewEvent { facts, .. }) = &mut verdict {
        let account = facts.account.as_deref().unwrap_or_default();
        let content = digest(&[facts.event_type.as_bytes(), account.as_bytes(), &body]);
        let provider_id = format!("content-{content:032x}");
        facts.provider_id.get_or_insert(provider_id);
    }
    Ok((id, verdict))
}

/// Gives how many became events, or `None` if none was left to judge.
async fn judge_chunk(db: &Db, source: &Arc<Source>) -> Result<Option<u64>> {
    let SourceRow { id, version, .. } = source.row;
    let kept = db.read(move |tx| {
        let mut bytes = 0;
        let mut ids = Vec::new();
        for (id, size) in quarantine::unjudged(tx, id, version, CHUNK)? {
            if bytes < CHUNK_BYTES {
                ids.push(id);
            }
            bytes += size;
        }
        Ok(quarantine::load(tx, ids)?)
    });
    let kept = kept.await?;
    let node = db.node.clone();
    let source = source.clone();
    if kept.is_empty() {
        return Ok(None);
    }
    let judging = source.clone();
    let judge = move |kept| judge_again(&node.vault, &judging, kept);
    let verdicts: Vec<_> = sized(LARGEST_BODY, || kept.into_iter().map(judge).collect()).await?;
    let stored = db.write(move |tx| {
        let mut totals = quarantine::lock(tx, id)?;
        let is_genuine = |(_, verdict): &&(_, Judged)| !matches!(verdict, Judged::Refused(..));
        let genuine = verdicts.iter().filter(is_genuine);
        let genuine: Vec<_> = genuine.map(|(id, _)| *id).collect();
        // Another node may have released some of them first.
        let ours = quarantine::remove(tx, &genuine, &mut totals)?;
        let mut events = Vec::new();
        let mut refused = Vec::new();
        let mut released = 0;
        for (id, verdict) in verdicts {
            match verdict {
                Judged::Refused(why, _) => refused.push((id, why.code(), why.to_string())),
                Judged::Event(event) if ours.contains(&id) => events.push(NewEvent {
                    arrived_at: Some(id.created_at()),
                    ..event
                }),
                Judged::Stub(event, stub) if ours.contains(&id) => {
                    let event_id = tx.new_id();
                    released += u64::from(store_stub(tx, event_id, &event, stub)?.is_ok());
                }
                _ => {}
            }
        }
        quarantine::refuse_again(tx, version, &refused)?;
        for received in store_events(tx, &events)? {
            released += u64::from(!received.duplicate);
        }
        totals.released += released;
        quarantine::save_totals(tx, id, &totals)?;
        if released > 0 {
            let server = Caller::acting_as("rehook", source.row.workspace);
            let details = json!({ "events": released });
            audit(tx, &server, "quarantine.release", &source.row.name, details)?;
        }
        Ok(released)
    });
    stored.await.map(Some)
}

/// Gives whether there may be more.
async fn expire_chunk(db: &Db, source: SourceId, oldest: Time) -> Result<bool> {
    let store = &db.store;
    let old = store.read(move |tx| quarantine::older_than(tx, source, oldest, CHUNK));
    let old = old.await?;
    if old.is_empty() {
        return Ok(false);
    }
    let expired = store.write(move |tx| {
        let mut totals = quarantine::lock(tx, source)?;
        let removed = quarantine::remove(tx, &old, &mut totals)?;
        totals.expired += removed.len() as u64;
        quarantine::save_totals(tx, source, &totals)
    });
    Ok(expired.await.map(|()| true)?)
}
