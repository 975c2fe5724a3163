//! Reading runs and events.

mod archive;
mod events;
mod search;
mod signatures;

use futures_util::Stream;
use rehook_model::api::{ErrorGroup, HookErrorGroup, Page, Paging, Run};
use rehook_model::eligibility::Asker;
use rehook_model::journal::History;
use rehook_model::{Filter, HookId, Mode, Problem, RunId, Time, WorkspaceId};
use rehook_store::runs::{self, Listed, Selection};
use rehook_store::{Tx, journal, relay};
use tokio::sync::broadcast::error::RecvError;

pub use self::archive::Archive;
pub(crate) use self::events::{no_payload, one_event};
use crate::catalog::Catalog;
use crate::engine::Core;
use crate::{Caller, Engine, Result};

pub(crate) fn no_such_run(id: RunId) -> Problem {
    Problem::not_found(format!("run {id}; it may have expired"))
}

pub(crate) fn run_id(text: &str) -> Result<RunId> {
    Ok(text
        .parse()
        .map_err(|cause| Problem::new(404, "not_found", cause))?)
}

impl Catalog {
    /// The runs that `filter` means, of one hook or of all.
    pub fn selection(
        &self,
        tx: &mut Tx<'_>,
        workspace: WorkspaceId,
        hook: Option<&str>,
        filter: Filter,
        now: Time,
    ) -> Result<Selection> {
        let hooks: Vec<_> = match hook {
            Some(name) => vec![self.any_hook_named(workspace, name)?],
            None => self.hooks_of(self.workspace(workspace)?).collect(),
        };
        let mut replayable = (Vec::new(), now);
        for hook in hooks.iter().filter(|_| filter.replayable.is_some()) {
            let gate = self.gate(tx, hook, now)?;
            replayable
                .0
                .extend(gate.check(Mode::Replay).ok().map(|()| hook.id()));
            replayable.1 = gate.oldest(Mode::Replay);
        }
        Ok(Selection {
            workspace,
            hooks: hooks.iter().map(|hook| hook.id()).collect(),
            filter,
            replayable,
        })
    }

    fn named_or_live_hooks(
        &self,
        workspace: WorkspaceId,
        name: Option<&str>,
    ) -> Result<Vec<HookId>> {
        Ok(match name {
            Some(name) => vec![self.any_hook_named(workspace, name)?.id()],
            None => (self.hooks_of(self.workspace(workspace)?))
                .filter(|hook| !hook.row.deleted)
                .map(|hook| hook.id())
                .collect(),
        })
    }

    fn summary(&self, tx: &mut Tx<'_>, listed: Listed, now: Time) -> Result<Run> {
        let Listed { run, standing, .. } = listed;
        let (gate, asker) = (
            self.gate(tx, self.hook(listed.hook)?, now)?,
            Asker::Person {
                named: run.latest_run_id,
                force: false,
            },
        );
        let replayable = gate
            .check(Mode::Replay)
            .and_then(|()| standing.check(Mode::Replay, asker, &gate))
            .is_ok();
        Ok(Run { replayable, ..run })
    }

    fn runs(
        &self,
        tx: &mut Tx<'_>,
        selection: &Selection,
        page: Paging<RunId>,
        now: Time,
    ) -> Result<Page<Run>> {
        let listed = runs::list(tx, selection, page)?;
        self.page(tx, listed, page.limit, now)
    }

    fn page(
        &self,
        tx: &mut Tx<'_>,
        listed: Vec<Listed>,
        limit: usize,
        now: Time,
    ) -> Result<Page<Run>> {
        let runs = listed
            .into_iter()
            .map(|listed| self.summary(tx, listed, now))
            .collect::<Result<_>>()?;
        Ok(Page::cut(runs, limit, |run| run.id))
    }

    fn run(&self, tx: &mut Tx<'_>, workspace: WorkspaceId, id: RunId, now: Time) -> Result<Run> {
        let listed = runs::get(tx, workspace, id)?.ok_or_else(|| no_such_run(id))?;
        let records = journal::load(tx, [(id, listed.skip_completed)])?
            .remove(&id)
            .unwrap_or_default()
            .unpack()?;
        let (run, history) = (self.summary(tx, listed, now)?, History::of(id, records));
        // The journal has the same error with its place in the source.
        let located = history
            .attempts
            .last()
            .and_then(|attempt| attempt.error.clone());
        let error = located.filter(|located| {
            run.error
                .as_ref()
                .is_some_and(|error| error.code == located.code)
        });
        Ok(Run {
            error: error.or(run.error.clone()),
            output: Some(history.output.unwrap_or_default()),
            attempts: Some(history.attempts),
            steps: Some(history.steps),
            actions: Some(history.actions),
            logs: Some(history.logs),
            ..run
        })
    }
}

impl Core {
    pub fn run_view(&self, tx: &mut Tx<'_>, workspace: WorkspaceId, id: RunId) -> Result<Run> {
        self.fresh_catalog(tx)?
            .run(tx, workspace, id, self.clock.now())
    }
}

impl Engine {
    pub async fn run(&self, caller: &Caller, id: &str) -> Result<Run> {
        let (workspace, id) = (caller.workspace, run_id(id)?);
        let run = self.read(move |core, tx| core.run_view(tx, workspace, id));
        let run = run.await?;
        signatures::hide_in_run(&self.core.catalog(), caller, run)
    }

    pub async fn runs(
        &self,
        caller: &Caller,
        hook: Option<String>,
        filter: Filter,
        page: Paging<RunId>,
    ) -> Result<Page<Run>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
            let selection = catalog.selection(tx, workspace, hook.as_deref(), filter, now)?;
            catalog.runs(tx, &selection, page, now)
        })
        .await
    }

    pub async fn count_runs(
        &self,
        caller: &Caller,
        hook: Option<String>,
        filter: Filter,
    ) -> Result<u64> {
        let workspace = caller.workspace;
        self.scan(move |core, tx| {
            let selection = core.fresh_catalog(tx)?.selection(
                tx,
                workspace,
                hook.as_deref(),
                filter,
                core.clock.now(),
            )?;
            Ok(runs::count(tx, &selection)?)
        })
        .await
    }

    /// Of one hook, or of all that have not been removed.
    pub async fn error_groups(
        &self,
        caller: &Caller,
        hook: Option<String>,
    ) -> Result<Vec<HookErrorGroup>> {
        let workspace = caller.workspace;
        self.scan(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let hooks = catalog.named_or_live_hooks(workspace, hook.as_deref())?;
            let groups = runs::error_groups(tx, &hooks, ErrorGroup::MOST)?.into_iter();
            let named = groups.map(|(hook, group)| {
                let hook = catalog.hook(hook)?.row.name.clone();
                Ok(HookErrorGroup { hook, group })
            });
            named.collect()
        })
        .await
    }

    /// Each run as one of its attempts ends, on any node. A reader that falls behind gets how many it missed.
    pub async fn tail(
        &self,
        caller: &Caller,
        hook: Option<&str>,
    ) -> Result<impl Stream<Item = Result<Run, u64>> + use<>> {
        let (catalog, workspace) = (self.fresh_catalog().await?, caller.workspace);
        let wanted = hook
            .map(|name| {
                catalog
                    .any_hook_named(workspace, name)
                    .map(|hook| hook.id())
            })
            .transpose()?;
        let state = (self.clone(), caller.clone(), self.core.ended.subscribe());
        if self.store.is_shared() {
            self.write(|core, tx, _| Ok(relay::set_following(tx, core.node, true)?))
                .await?;
        }
        Ok(futures_util::stream::unfold(
            state,
            move |(engine, caller, mut ended)| async move {
                loop {
                    let item = match ended.recv().await {
                        Ok((owner, hook, run))
                            if owner == workspace && wanted.is_none_or(|wanted| wanted == hook) =>
                        {
                            engine
                                .read(move |core, tx| core.run_view(tx, workspace, run))
                                .await
                                .and_then(|run| {
                                    signatures::hide_in_run(&engine.core.catalog(), &caller, run)
                                })
                                .map_err(|_| 1)
                        }
                        Ok(_) => continue,
                        Err(RecvError::Lagged(missed)) => Err(missed),
                        Err(RecvError::Closed) => return None,
                    };
                    return Some((item, (engine, caller, ended)));
                }
            },
        ))
    }
}
