//! The figures that only the store knows. They are the same on every node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::batch::BatchProgress;
use rehook_model::{HookId, Lane, SourceId, Time, WorkspaceId};
use rehook_store::vitals::{self, Backlog};
use rehook_store::{Tx, quarantine, symptoms};
use tokio::time::{Instant, timeout};

use crate::base::{Catalog, Db, Hook, Result, Source};
use crate::features::reconcile::schedule;

const KEPT_FOR: Duration = Duration::from_secs(5);
/// Within Prometheus's default of 10 s for a scrape.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_COUNTED: usize = 100_000;
/// How many sources, and how many hooks, one scrape lists.
const MOST_LISTED: usize = 1_000;

/// What one scrape covers: the oldest sources and hooks of one workspace, or of all.
#[derive(Clone)]
pub(super) struct Scope {
    pub catalog: Arc<Catalog>,
    pub sources: Vec<Arc<Source>>,
    pub hooks: Vec<Arc<Hook>>,
    pub unlisted: usize,
    only: Option<WorkspaceId>,
}

impl Scope {
    pub fn of(catalog: Arc<Catalog>, only: Option<WorkspaceId>) -> Self {
        let mut sources = Vec::new();
        let mut hooks = Vec::new();
        for workspace in (catalog.workspaces()).filter(|it| only.is_none_or(|id| id == it.id)) {
            let live_sources = catalog.sources_of(workspace).filter(|it| !it.row.deleted);
            let live_hooks = catalog.hooks_of(workspace).filter(|it| !it.row.deleted);
            sources.extend(live_sources.cloned());
            hooks.extend(live_hooks.cloned());
        }
        let all = sources.len() + hooks.len();
        sources.sort_unstable_by_key(|source| source.row.id);
        hooks.sort_unstable_by_key(|hook| hook.id());
        sources.truncate(MOST_LISTED);
        hooks.truncate(MOST_LISTED);
        Self {
            unlisted: all - sources.len() - hooks.len(),
            catalog,
            sources,
            hooks,
            only,
        }
    }
}

#[derive(Default)]
pub(super) struct Sample {
    pub taken_at: Time,
    pub backlogs: HashMap<(HookId, Lane), Backlog>,
    pub batches: HashMap<HookId, BatchProgress>,
    pub quarantined: HashMap<SourceId, u64>,
    /// The earliest of the source's watermarks.
    pub complete_through: HashMap<SourceId, Time>,
    pub nodes: u64,
    pub postgres_size: Option<u64>,
}

type Dated = (Instant, Arc<Sample>);

/// The latest sample of each scope.
#[derive(Default)]
pub(super) struct Samples(Mutex<HashMap<Option<WorkspaceId>, Dated>>);

fn take(tx: &mut Tx<'_>, scope: &Scope, now: Time) -> Result<Sample> {
    let mut sample = Sample {
        taken_at: now,
        nodes: vitals::node_count(tx)?,
        postgres_size: vitals::postgres_size(tx)?,
        ..Sample::default()
    };
    let hooks: Vec<_> = scope.hooks.iter().map(|hook| hook.id()).collect();
    for lane in Lane::ALL {
        for backlog in vitals::backlogs(tx, &hooks, *lane, MOST_COUNTED)? {
            sample.backlogs.insert((backlog.hook, *lane), backlog);
        }
    }
    for (hook, _, progress) in symptoms::active_batches(tx)? {
        sample.batches.insert(hook, progress);
    }
    let in_use = quarantine::sources_in_use(tx)?;
    for source in &scope.sources {
        let id = source.row.id;
        if in_use.contains(&id) {
            let count = quarantine::totals(tx, id)?.count;
            sample.quarantined.insert(id, count);
        }
        if source.config.reconcile.is_some() {
            let marks = schedule::complete_through(tx, &scope.catalog, source)?;
            let earliest = marks.into_values().flatten().min();
            sample.complete_through.extend(earliest.map(|at| (id, at)));
        }
    }
    Ok(sample)
}

impl Samples {
    /// Gives `None` if the store does not answer, which is when the node's own counts are needed most.
    pub(super) async fn of(&self, db: &Db, scope: &Scope) -> Option<Arc<Sample>> {
        let only = scope.only;
        self.0.lock().retain(|_, (at, _)| at.elapsed() < KEPT_FOR);
        if let Some((_, sample)) = self.0.lock().get(&only) {
            return Some(sample.clone());
        }
        let scope = scope.clone();
        let now = db.now();
        let taking = db.scan(move |tx| take(tx, &scope, now));
        let taken = timeout(PATIENCE, taking).await.ok()?;
        let taken = taken.inspect_err(|error| tracing::warn!(%error, "cannot read metrics"));
        let sample = Arc::new(taken.ok()?);
        self.0.lock().insert(only, (Instant::now(), sample.clone()));
        Some(sample)
    }
}
