//! Prunes deduplication keys, and the reports of reconciliations, recoveries and alerts, and scrubs old errors.

use std::time::Duration;

use rehook_model::config::ProviderKind;
use rehook_model::{RecoveryId, SourceId, Time};
use rehook_store::retention::pruning::{self, StoredKey};
use rehook_store::symptoms;
use rehook_wording::batch::scrubbed;

use super::pace::Pace;
use super::step::RECORDS_KEPT;
use crate::base::expiry_clock::ExpiryClock;
use crate::base::{Catalog, Db, HookTransaction, Result};
use crate::features::scrubbing::{scrub_batch, scrub_recovery};

/// Deduplication keys have no index by age, which every delivery would pay for, so all of them are read, and seldom.
const KEYS_EVERY: Duration = Duration::from_secs(7 * 86_400);
const CHUNK: usize = 2_000;
const PAGE: usize = 512;

pub(super) async fn prune(db: &Db, expiry: &ExpiryClock, pace: &mut Pace) -> Result<()> {
    let now = expiry.now();
    for reports in pruning::reports() {
        loop {
            let limit = pace.items;
            let found = db.read(move |tx| Ok(reports.before(tx, now - RECORDS_KEPT, limit)?));
            let ids = found.await?;
            if ids.is_empty() {
                break;
            }
            pace.step(db, ids.len(), move |tx| Ok(reports.remove(tx, &ids)?))
                .await?;
        }
    }
    let store = &db.store;
    let last = store.read(pruning::keys_pruned_at).await?;
    if last.is_none_or(|last| last + KEYS_EVERY <= now) {
        prune_keys(db, now - RECORDS_KEPT, pace).await?;
        let noted = store.write(move |tx| pruning::note_keys_pruned(tx, now));
        noted.await?;
    }
    Ok(())
}

/// A poller may list an item again at any time, and a backfill a record that the app was said to have.
fn is_for_good(catalog: &Catalog, (delivery_id, scope): &StoredKey) -> bool {
    let source = catalog.source(Some(SourceId(*scope)));
    source.is_some_and(|it| {
        it.config.provider == ProviderKind::Poller || delivery_id.starts_with("known ")
    })
}

async fn prune_keys(db: &Db, oldest: Time, pace: &mut Pace) -> Result<()> {
    let mut next = Some((String::new(), i64::MIN));
    while let Some(after) = next {
        let chunk = db.scan(move |tx| {
            let catalog = tx.catalog()?;
            let found = pruning::keys_after(tx, &after, oldest, CHUNK)?;
            let last = found.get(CHUNK - 1).map(|(key, _)| key.clone());
            let old = found.into_iter().filter(|(_, is_old)| *is_old);
            let keys = old.map(|(key, _)| key);
            let keys = keys.filter(|key| !is_for_good(&catalog, key));
            Ok((keys.collect(), last))
        });
        let mut keys: Vec<StoredKey>;
        (keys, next) = chunk.await?;
        while !keys.is_empty() {
            let some = keys.split_off(keys.len().saturating_sub(pace.items));
            let count = some.len();
            let removed = pace.step(db, count, move |tx| Ok(pruning::remove_keys(tx, &some)?));
            removed.await?;
        }
    }
    Ok(())
}

/// Scrubs the errors of expired runs from the records that quote them, and outlive them.
pub(super) async fn scrub_errors(db: &Db, expiry: &ExpiryClock, pace: &mut Pace) -> Result<()> {
    let now = expiry.now();
    let found = db.scan(move |tx| {
        let catalog = tx.catalog()?;
        let mut hooks = Vec::new();
        for (hook, batch, progress) in symptoms::active_batches(tx)? {
            let plan = catalog.workspace(catalog.hook(hook)?.row.workspace)?.plan;
            let has_quote = progress.message.is_some_and(|it| scrubbed(&it) != it);
            // The run that it quotes ended after it began.
            if has_quote && batch.created_at() < now - plan.retention.0 {
                hooks.push(hook);
            }
        }
        let mut recoveries = Vec::new();
        for workspace in catalog.workspaces() {
            let mut next = Some(RecoveryId(0));
            while let Some(after) = next {
                let page = rehook_store::recoveries::ids(tx, workspace.id, after, PAGE)?;
                next = page.get(PAGE - 1).copied();
                recoveries.extend(page);
            }
        }
        Ok((hooks, recoveries))
    });
    let (hooks, recoveries) = found.await?;
    for hook in hooks {
        pace.step(db, 1, move |tx| {
            let mut locked = HookTransaction::open(tx, hook)?;
            scrub_batch(&mut locked)?;
            locked.close()
        })
        .await?;
    }
    for id in recoveries {
        pace.step(db, 1, move |tx| scrub_recovery(tx, id)).await?;
    }
    Ok(())
}
