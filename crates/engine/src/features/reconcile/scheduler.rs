//! Begins the reconciliations that are due.

use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::ReconcileRequest;
use rehook_store::accounts;
use rehook_store::reconciliations::{self, Running};

use super::order::{Order, begin};
use super::schedule::{self, SUBSCRIPTIONS};
use crate::base::{Caller, Db, FailureLog, Result, Source, Transaction};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) async fn keep_scheduling_reconciliations(db: Db) {
    let mut failures = FailureLog::default();
    loop {
        let next = db.now() + LOOK_EVERY;
        let begun = begin_due(&db).await;
        failures.note(begun, "look for reconciliations that are due");
        db.node.clock.sleep_until(next).await;
    }
}

async fn begin_due(db: &Db) -> Result<()> {
    for source in db.read(sources_due).await? {
        db.write(move |tx| begin_scheduled(tx, &source)).await?;
    }
    Ok(())
}

fn is_on_schedule(running: &[Running], source: &Source) -> bool {
    let is_its_own = |it: &Running| it.scheduled && it.source == source.row.id;
    running.iter().any(is_its_own)
}

fn sources_due(tx: &mut Transaction<'_>) -> Result<Vec<Arc<Source>>> {
    let catalog = tx.node.catalogs.last_seen();
    let now = tx.now();
    let mut due = Vec::new();
    let running = reconciliations::running(tx)?;
    for source in catalog.live_sources() {
        if source.config.reconcile.is_some()
            && source.row.enabled
            && !is_on_schedule(&running, source)
            && !schedule::due(tx, &catalog, source, now)?.is_empty()
        {
            due.push(source.clone());
        }
    }
    Ok(due)
}

/// Skips a source that has no credentials; this is not an error.
fn begin_scheduled(tx: &mut Transaction<'_>, source: &Source) -> Result<()> {
    let id = source.row.id;
    reconciliations::lock(tx, id)?;
    let catalog = tx.catalog()?;
    let now = tx.now();
    let mut types = schedule::due(tx, &catalog, source, now)?;
    if types.is_empty() || is_on_schedule(&reconciliations::running(tx)?, source) {
        return Ok(());
    }
    accounts::look_at_types(tx, id, &types, now)?;
    let all = accounts::list(tx, id, None)?;
    let mut active = all.iter().filter(|account| account.is_watched());
    if !active.any(|account| catalog.has_credentials(source, &account.name)) {
        return Ok(());
    }
    types.retain(|name| name != SUBSCRIPTIONS);
    let request = ReconcileRequest {
        types,
        ..ReconcileRequest::default()
    };
    let order = Order {
        request,
        to: now - schedule::settle(source),
        scheduled: true,
    };
    let caller = Caller::acting_as("schedule", source.row.workspace);
    begin(tx, &caller, source, &order).map(drop)
}
