//! Scrubs the errors of expired runs from the records that quote them, and outlive them.

use rehook_model::RecoveryId;
use rehook_store::symptoms;
use rehook_wording::batch::scrubbed;

use super::pace::Pace;
use crate::base::expiry_clock::ExpiryClock;
use crate::base::{Db, HookTransaction, Result};
use crate::features::scrubbing::{scrub_batch, scrub_recovery};

const PAGE: usize = 512;

pub(super) async fn remove(db: &Db, expiry: &ExpiryClock, pace: &mut Pace) -> Result<()> {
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
