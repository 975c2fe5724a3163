//! Lists, counts and the stream of runs.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::Stream;
use rehook_model::api::{
    ErrorGroup, HookErrorGroup, HookErrors, Page, Paging, RoughCount, Run, Searched,
};
use rehook_model::{Filter, HookId, RunId, Time, WorkspaceId};
use rehook_store::relay::Ended;
use rehook_store::runs::{self, Selection};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::signatures;
use crate::base::runs::lookup::{run_id, selection};
use crate::base::runs::view::{list_runs, page_of_runs, run_view};
use crate::base::{Caller, CallerDb, Catalog, Result, Transaction};
use crate::runtime::dispatch::run_stream::RunStream;

/// How many rows one step of a search, or one count, may read.
const MOST_RUNS: u64 = 10_000;
/// PostgreSQL takes about three times as long over each.
const MOST_RUNS_ON_POSTGRES: u64 = 4_000;

/// Gives one hook by name, or all that have not been removed.
fn hook_ids(catalog: &Catalog, workspace: WorkspaceId, name: Option<&str>) -> Result<Vec<HookId>> {
    if let Some(name) = name {
        return Ok(vec![catalog.any_hook_named(workspace, name)?.id()]);
    }
    let all = catalog.hooks_of(catalog.workspace(workspace)?);
    let live = all.filter(|hook| !hook.row.deleted);
    Ok(live.map(|hook| hook.id()).collect())
}

pub struct Runs {
    pub(crate) db: CallerDb,
    pub(crate) stream: Arc<RunStream>,
}

impl Runs {
    pub async fn get(&self, id: &str) -> Result<Run> {
        let id = run_id(id)?;
        let run = self.db.read(move |tx, caller| shown_to(tx, caller, id));
        run.await
    }

    pub async fn list(
        &self,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Page<Run>> {
        let read = self.db.read(move |tx, caller| {
            let (catalog, now, selection) = select(tx, caller, hook, filter)?;
            list_runs(tx, &catalog, &selection, page, now)
        });
        read.await
    }

    /// Like [`list`](Self::list), but it examines a bounded number of rows, so a page may be short and still have a cursor.
    pub async fn search(
        &self,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Searched<Run>> {
        let read = self.db.read(move |tx, caller| {
            let (catalog, now, selection) = select(tx, caller, hook, filter)?;
            let most = match tx.is_shared() {
                true => MOST_RUNS_ON_POSTGRES,
                false => MOST_RUNS,
            };
            let (found, stop) = runs::search(tx, &selection, page, most)?;
            let page = page_of_runs(tx, &catalog, found, page.limit, now)?;
            Ok(Searched::new(page, stop.map(|id| (id, id.created_at()))))
        });
        read.await
    }

    pub async fn count(&self, hook: Option<String>, filter: Filter) -> Result<u64> {
        let counted = self.db.scan(move |tx, caller| {
            let (.., selection) = select(tx, caller, hook, filter)?;
            Ok(runs::count(tx, &selection)?)
        });
        counted.await
    }

    /// Gives the error groups of one hook, or of all that have not been removed.
    pub async fn error_groups(&self, hook: Option<String>) -> Result<Vec<HookErrorGroup>> {
        let scanned = self.db.scan(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hooks = hook_ids(&catalog, caller.workspace, hook.as_deref())?;
            let groups = runs::error_groups(tx, &hooks, ErrorGroup::MOST)?.into_iter();
            let named = groups.map(|(hook, group)| {
                let hook = catalog.hook(hook)?.row.name.clone();
                Ok(HookErrorGroup { hook, group })
            });
            named.collect()
        });
        scanned.await
    }

    /// Gives the error groups of one hook, or of all that have not been removed, up to `limit` of the largest.
    pub async fn largest_error_groups(
        &self,
        hook: Option<String>,
        limit: usize,
    ) -> Result<Vec<HookErrors>> {
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hooks = hook_ids(&catalog, caller.workspace, hook.as_deref())?;
            let groups = runs::largest_error_groups(tx, &hooks, limit)?.into_iter();
            let named = groups.map(|(hook, group, count)| {
                let hook = catalog.hook(hook)?.row.name.clone();
                Ok(HookErrors { hook, group, count })
            });
            named.collect()
        });
        read.await
    }

    /// Counts the unresolved runs by the name of their hook. Hooks that have none are left out.
    pub async fn unresolved_by_hook(&self) -> Result<HashMap<String, RoughCount>> {
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hooks = catalog.hooks_of(catalog.workspace(caller.workspace)?);
            let hooks: Vec<_> = hooks.map(|hook| hook.id()).collect();
            let counts = runs::unresolved_by_hook(tx, &hooks)?.into_iter();
            let named = |(hook, count)| Ok((catalog.hook(hook)?.row.name.clone(), count));
            counts.map(named).collect()
        });
        read.await
    }

    /// Gives each run as one of its attempts ends, on any node. A reader that falls behind gets how many it missed.
    pub async fn tail(
        &self,
        hook: Option<&str>,
    ) -> Result<impl Stream<Item = Result<Run, u64>> + use<>> {
        let catalog = self.db.catalog().await?;
        let workspace = self.db.workspace();
        let wanted = hook.map(|name| catalog.any_hook_named(workspace, name));
        let wanted = wanted.transpose()?.map(|hook| hook.id());
        let state = (self.db.clone(), self.stream.subscribe().await?);
        let next = move |(db, mut ended): (CallerDb, Receiver<Ended>)| async move {
            let item = loop {
                match ended.recv().await {
                    Ok((owner, hook, run))
                        if owner == workspace && wanted.is_none_or(|it| it == hook) =>
                    {
                        let shown = db.read(move |tx, caller| shown_to(tx, caller, run));
                        break shown.await.map_err(|_| 1);
                    }
                    Ok(_) => {}
                    Err(RecvError::Lagged(missed)) => break Err(missed),
                    Err(RecvError::Closed) => return None,
                }
            };
            Some((item, (db, ended)))
        };
        Ok(futures_util::stream::unfold(state, next))
    }
}

fn select(
    tx: &mut Transaction<'_>,
    caller: &Caller,
    hook: Option<String>,
    filter: Filter,
) -> Result<(Arc<Catalog>, Time, Selection)> {
    let catalog = tx.catalog()?;
    let now = tx.now();
    let selection = selection(tx, &catalog, caller.workspace, hook.as_deref(), filter, now)?;
    Ok((catalog, now, selection))
}

fn shown_to(tx: &mut Transaction<'_>, caller: &Caller, id: RunId) -> Result<Run> {
    let run = run_view(tx, caller.workspace, id)?;
    signatures::hide_in_run(&*tx.catalog()?, caller, run)
}
