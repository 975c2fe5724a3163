//! Begins the reconciliations that are due, and takes up those that no living node is carrying out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::ReconcileRequest;
use rehook_model::{NodeId, ReconciliationId};
use rehook_store::accounts;
use rehook_store::reconciliations::{self, Order, Running};
use tokio::task::{AbortHandle, JoinSet};

use super::schedule::{self, SUBSCRIPTIONS};
use super::{begin, job};
use crate::catalog::Source;
use crate::{Caller, Engine, Result};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Of those that were asked for; the others wait. The schedule has a place of its own.
const AT_ONCE_PER_SOURCE: usize = 2;

#[derive(Default)]
struct Jobs {
    tasks: JoinSet<()>,
    /// A claim in this node's name that is not here has no job behind it, and is void.
    held: HashMap<ReconciliationId, AbortHandle>,
}

pub(crate) async fn supervise(engine: Engine) {
    let (core, mut jobs) = (&engine.core, Jobs::default());
    let mut is_failing = false;
    loop {
        let next = core.clock.now() + LOOK_EVERY;
        while jobs.tasks.try_join_next().is_some() {}
        jobs.held.retain(|_, task| !task.is_finished());
        let looked = look(&engine, &mut jobs).await;
        if let (Err(error), false) = (&looked, is_failing) {
            tracing::warn!(%error, "cannot look for reconciliations to run; trying again");
        }
        is_failing = looked.is_err();
        tokio::select! {
            () = core.reconciliation_asked.notified() => {}
            () = core.clock.sleep_until(next) => {}
        }
    }
}

async fn look(engine: &Engine, jobs: &mut Jobs) -> Result<()> {
    let (store, node) = (&engine.core.store, engine.core.node);
    for source in sources_due(engine).await? {
        begin_scheduled(engine, source).await?;
    }
    let running = store.read(reconciliations::running).await?;
    for &job in &running {
        let is_held = |it: &&Running| jobs.held.contains_key(&it.id);
        let beside = running.iter().filter(is_held);
        let beside = beside.filter(|it| it.source == job.source && !it.scheduled);
        let has_room = job.scheduled || beside.count() < AT_ONCE_PER_SOURCE;
        if is_held(&&job) || !has_room || !is_free(&running, job, node) {
            continue;
        }
        let claimed = store.write(move |tx| {
            reconciliations::lock(tx, job.source)?;
            match is_free(&reconciliations::running(tx)?, job, node) {
                true => reconciliations::claim(tx, job.id, node),
                false => Ok(None),
            }
        });
        if let Some((claim, order)) = claimed.await? {
            let work = job::run(engine.clone(), job.source, claim, order);
            jobs.held.insert(job.id, jobs.tasks.spawn(work));
        }
    }
    Ok(())
}

/// One node at a time reconciles a source, since each paces itself as if it were alone.
fn is_free(running: &[Running], job: Running, node: NodeId) -> bool {
    let mut of_source = running.iter().filter(|it| it.source == job.source);
    of_source.all(|it| it.node.is_none_or(|holder| holder == node))
}

fn is_on_schedule(running: &[Running], source: &Source) -> bool {
    running
        .iter()
        .any(|it| it.scheduled && it.source == source.row.id)
}

async fn sources_due(engine: &Engine) -> Result<Vec<Arc<Source>>> {
    engine
        .read(|core, tx| {
            let (catalog, mut due) = (core.catalog(), Vec::new());
            let running = reconciliations::running(tx)?;
            for source in catalog.live_sources() {
                if source.config.reconcile.is_some()
                    && source.row.enabled
                    && !is_on_schedule(&running, source)
                    && !schedule::due(tx, &catalog, source, core.clock.now())?.is_empty()
                {
                    due.push(source.clone());
                }
            }
            Ok(due)
        })
        .await
}

/// A source with no credentials passes its turn in silence.
async fn begin_scheduled(engine: &Engine, source: Arc<Source>) -> Result<()> {
    let begun = engine.write(move |core, tx, _| {
        let id = source.row.id;
        reconciliations::lock(tx, id)?;
        let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
        let mut types = schedule::due(tx, &catalog, &source, now)?;
        if types.is_empty() || is_on_schedule(&reconciliations::running(tx)?, &source) {
            return Ok(());
        }
        accounts::look_at_types(tx, id, &types, now)?;
        let all = accounts::list(tx, id, None)?;
        let mut active = all.iter().filter(|account| account.is_watched());
        if !active.any(|account| catalog.has_credentials(&source, &account.name)) {
            return Ok(());
        }
        types.retain(|name| name != SUBSCRIPTIONS);
        let order = Order {
            request: ReconcileRequest {
                types,
                ..ReconcileRequest::default()
            },
            to: now - schedule::settle(&source),
            scheduled: true,
        };
        let caller = Caller {
            workspace: source.row.workspace,
            ..Caller::admin("schedule")
        };
        begin(core, tx, &caller, &source, &order).map(drop)
    });
    begun.await
}
