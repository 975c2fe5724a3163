//! Takes the errors of expired runs out of the records that quote them, and outlive them.

use rehook_model::RecoveryId;
use rehook_model::batch::Course;
use rehook_store::erasure::removal;
use rehook_store::symptoms;

use super::pace::Pace;
use crate::erasure::{unquote_batch, unquote_recovery};
use crate::ledger::Ledger;
use crate::{Engine, Result};

const PAGE: usize = 512;

pub(super) async fn remove(engine: &Engine, pace: &mut Pace) -> Result<()> {
    let found = engine.scan(|core, tx| {
        let (catalog, now) = (core.fresh_catalog(tx)?, core.expiry_time.now());
        let mut hooks = Vec::new();
        for (hook, batch, course) in symptoms::active_batches(tx)? {
            let plan = catalog.workspace(catalog.hook(hook)?.row.workspace)?.plan;
            let has_quote = course.message.is_some_and(|it| Course::unquoted(&it) != it);
            // The run that it quotes ended after it began.
            if has_quote && batch.created_at() < now - plan.retention.0 {
                hooks.push(hook);
            }
        }
        let mut recoveries = Vec::new();
        for workspace in catalog.workspaces() {
            let mut next = Some(RecoveryId(0));
            while let Some(after) = next {
                let page = removal::recoveries(tx, workspace.id, after, PAGE)?;
                next = page.get(PAGE - 1).copied();
                recoveries.extend(page);
            }
        }
        Ok((hooks, recoveries))
    });
    let (hooks, recoveries) = found.await?;
    for hook in hooks {
        pace.step(engine, 1, move |core, tx| {
            let mut ledger = Ledger::open(core, tx, hook)?;
            unquote_batch(&mut ledger)?;
            ledger.close().map(drop)
        })
        .await?;
    }
    for id in recoveries {
        pace.step(engine, 1, move |_, tx| unquote_recovery(tx, id))
            .await?;
    }
    Ok(())
}
