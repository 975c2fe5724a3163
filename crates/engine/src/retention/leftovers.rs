//! Prunes receipts, and the reports of reconciliations, recoveries and alerts.

use std::time::Duration;

use rehook_model::SourceId;
use rehook_model::config::ProviderKind;
use rehook_store::retention::leftovers::{self, ReceiptKey};

use super::RECORDS_KEPT;
use super::pace::Pace;
use crate::catalog::Catalog;
use crate::{Engine, Result};

/// Receipts have no index by age, which every delivery would pay for, so all of them are read, and seldom.
const RECEIPTS_EVERY: Duration = Duration::from_secs(7 * 86_400);
const CHUNK: usize = 2_000;

pub(super) async fn prune(engine: &Engine, pace: &mut Pace) -> Result<()> {
    let now = engine.core.expiry_time.now();
    for reports in leftovers::reports() {
        loop {
            let limit = pace.items();
            let found =
                engine.read(move |_, tx| Ok(reports.before(tx, now - RECORDS_KEPT, limit)?));
            let ids = found.await?;
            if ids.is_empty() {
                break;
            }
            pace.step(
                engine,
                ids.len(),
                move |_, tx| Ok(reports.remove(tx, &ids)?),
            )
            .await?;
        }
    }
    let store = &engine.core.store;
    let last = store.read(leftovers::receipts_pruned_at).await?;
    if last.is_none_or(|last| last + RECEIPTS_EVERY <= now) {
        prune_receipts(engine, pace).await?;
        store
            .write(move |tx| leftovers::note_receipts_pruned(tx, now))
            .await?;
    }
    Ok(())
}

/// A poller may list an item again at any time, and a backfill a record that the app was said to have.
fn is_for_good(catalog: &Catalog, (delivery_id, scope): &ReceiptKey) -> bool {
    let source = catalog.source(Some(SourceId(*scope)));
    source.is_some_and(|it| {
        it.config.provider == ProviderKind::Poller || delivery_id.starts_with("known ")
    })
}

async fn prune_receipts(engine: &Engine, pace: &mut Pace) -> Result<()> {
    let mut next = Some((String::new(), i64::MIN));
    while let Some(after) = next {
        let chunk = engine.scan(move |core, tx| {
            let (catalog, oldest) = (
                core.fresh_catalog(tx)?,
                core.expiry_time.now() - RECORDS_KEPT,
            );
            let found = leftovers::receipts_after(tx, &after, oldest, CHUNK)?;
            let last = found.get(CHUNK - 1).map(|(key, _)| key.clone());
            let old = found
                .into_iter()
                .filter_map(|(key, is_old)| is_old.then_some(key));
            Ok((
                old.filter(|key| !is_for_good(&catalog, key)).collect(),
                last,
            ))
        });
        let mut keys: Vec<ReceiptKey>;
        (keys, next) = chunk.await?;
        while !keys.is_empty() {
            let some = keys.split_off(keys.len().saturating_sub(pace.items()));
            pace.step(engine, some.len(), move |_, tx| {
                Ok(leftovers::remove_receipts(tx, &some)?)
            })
            .await?;
        }
    }
    Ok(())
}
