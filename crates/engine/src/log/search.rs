//! The log as pages and the API read it: quickly whatever is stored, at the price of short pages and rough counts.

use std::collections::HashMap;

use rehook_model::api::{Event, EventFilter, HookErrors, Page, Paging, RoughCount, Run, Searched};
use rehook_model::{EventId, Filter, RunId};
use rehook_store::{events, runs};

use super::events::check_source;
use crate::{Caller, Engine, Result};

/// How many rows one step of a search, or one count, may read.
const MOST_RUNS: u64 = 10_000;
/// PostgreSQL takes about three times as long over each.
const MOST_RUNS_ON_POSTGRES: u64 = 4_000;
const MOST_EVENTS: u64 = 50_000;

impl Engine {
    pub async fn search_runs(
        &self,
        caller: &Caller,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Searched<Run>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
            let selection = catalog.selection(tx, workspace, hook.as_deref(), filter, now)?;
            let most = match core.store.is_shared() {
                true => MOST_RUNS_ON_POSTGRES,
                false => MOST_RUNS,
            };
            let (found, stop) = runs::search(tx, &selection, page, most)?;
            let page = catalog.page(tx, found, page.limit, now)?;
            Ok(Searched::new(page, stop.map(|id| (id, id.created_at()))))
        })
        .await
    }

    pub async fn search_events(
        &self,
        caller: &Caller,
        filter: EventFilter,
        page: Paging<EventId>,
    ) -> Result<Searched<Event>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            check_source(&*core.fresh_catalog(tx)?, workspace, &filter)?;
            let (found, stop) = events::search(tx, workspace, &filter, page, MOST_EVENTS)?;
            let page = Page::cut(found, page.limit, |event| event.id);
            Ok(Searched::new(page, stop.map(|id| (id, id.created_at()))))
        })
        .await
    }

    /// Of one hook, or of all that have not been removed.
    pub async fn largest_error_groups(
        &self,
        caller: &Caller,
        hook: Option<String>,
        limit: usize,
    ) -> Result<Vec<HookErrors>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let hooks = catalog.named_or_live_hooks(workspace, hook.as_deref())?;
            let groups = runs::largest_error_groups(tx, &hooks, limit)?.into_iter();
            let named = groups.map(|(hook, group, count)| {
                let hook = catalog.hook(hook)?.row.name.clone();
                Ok(HookErrors { hook, group, count })
            });
            named.collect()
        })
        .await
    }

    /// By the hook's name. Those that have none are left out.
    pub async fn unresolved_by_hook(&self, caller: &Caller) -> Result<HashMap<String, RoughCount>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let hooks = catalog.hooks_of(catalog.workspace(workspace)?);
            let hooks: Vec<_> = hooks.map(|hook| hook.id()).collect();
            let counts = runs::unresolved_by_hook(tx, &hooks)?.into_iter();
            let named =
                counts.map(|(hook, count)| Ok((catalog.hook(hook)?.row.name.clone(), count)));
            named.collect()
        })
        .await
    }
}
