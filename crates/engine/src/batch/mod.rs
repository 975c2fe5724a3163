//! Bulk replay and bulk retry: what a person asks of a batch.
//!
//! A batch first lists its members in the background, and then the hook's own turns feed them in.

mod feed;
mod listing;
mod survey;

use rehook_model::api::{Batch, BatchRequest, BatchState, Page, Paging};
use rehook_model::batch::Course;
use rehook_model::{BatchId, HookId, Period, Problem, Time, WorkspaceId};
use rehook_store::Tx;
use rehook_store::batches::{self, BatchRow};

pub(crate) use self::feed::{feed, is_held_in_line, supervise};
pub(crate) use self::listing::list_members;
pub(crate) use self::survey::{check_include, survey};
use crate::catalog::Catalog;
use crate::engine::Core;
use crate::ledger::Ledger;
use crate::{Caller, Engine, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchCommand {
    Pause,
    Resume,
    Cancel,
    Dismiss,
}

/// A batch is dismissed without being asked this long after its end.
const SUMMARY_SHOWN: Period = Period::days(7);

fn view(catalog: &Catalog, batch: BatchRow, now: Time) -> Result<Batch> {
    let BatchRow {
        id,
        request,
        course,
        dismissed,
        ..
    } = batch;
    Ok(Batch {
        id,
        hook: catalog.hook(batch.hook)?.row.name.clone(),
        mode: request.mode,
        state: course.state,
        reason: course.reason,
        message: course.message,
        finishing: !course.state.is_active() && course.tally.running > 0,
        total: request.count.unwrap_or(0),
        tally: course.tally,
        skipped: course.skipped,
        filter: request.filter,
        skip_completed: request.skip_completed,
        rate: request.rate,
        dismissed: dismissed
            || course
                .ended_at
                .is_some_and(|end| end + SUMMARY_SHOWN.0 <= now),
        created_at: id.created_at(),
        ended_at: course.ended_at,
    })
}

fn find(tx: &mut Tx<'_>, catalog: &Catalog, workspace: WorkspaceId, id: &str) -> Result<BatchRow> {
    let batch = id
        .parse()
        .ok()
        .map(|id| batches::get(tx, id))
        .transpose()?
        .flatten();
    let is_theirs = |batch: &BatchRow| {
        catalog
            .hook(batch.hook)
            .is_ok_and(|hook| hook.row.workspace == workspace)
    };
    Ok(batch
        .filter(is_theirs)
        .ok_or_else(|| Problem::not_found(format!("batch {id:?}")))?)
}

pub(crate) fn start(
    core: &Core,
    tx: &mut Tx<'_>,
    wake: &mut Vec<HookId>,
    caller: &Caller,
    hook: &str,
    request: BatchRequest,
) -> Result<Batch> {
    check_include(&request.include)?;
    let Some((as_of, count)) = request.as_of.zip(request.count) else {
        return Err(Problem::invalid(
            "a batch needs the asOf and count of its preview; ask for a preview first",
        )
        .into());
    };
    let hook = core
        .fresh_catalog(tx)?
        .any_hook_named(caller.workspace, hook)?
        .id();
    let mut ledger = Ledger::open(core, tx, hook)?;
    let (gate, catalog, now) = (ledger.gate()?, ledger.catalog.clone(), ledger.now);
    gate.check(request.mode)
        .map_err(|refusal| refusal.problem())?;
    if let Some(active) = ledger.active_batch()? {
        let mut problem = Problem::refused(
            "batch_active",
            format!("batch {active} is still under way on this hook; wait for it, or cancel it"),
        );
        problem.about.batch_id = Some(active);
        return Err(problem.into());
    }
    if count > gate.plan.max_batch {
        let detail = format!(
            "{count} runs are more than the {} that one batch may hold; narrow the filter, say with from and to",
            gate.plan.max_batch
        );
        return Err(Problem::refused("batch_too_large", detail).into());
    }
    // Were it in the future, a chain that changes while the batch runs would pass for unchanged.
    let request = BatchRequest {
        as_of: Some(as_of.min(now)),
        ..request
    };
    let mut batch = BatchRow {
        id: core.ids.next(now),
        hook,
        request,
        course: Course::new(count),
        dismissed: false,
    };
    batch.course.complete_if_done(now);
    batches::save(tx, &batch)?;
    let details =
        serde_json::json!({ "hook": catalog.hook(hook)?.row.name, "request": batch.request });
    core.audit(tx, caller, "batch.start", batch.id, details)?;
    wake.push(hook);
    view(&catalog, batch, now)
}

impl Engine {
    pub async fn start_batch(
        &self,
        caller: &Caller,
        hook: &str,
        request: BatchRequest,
    ) -> Result<Batch> {
        let (caller, hook) = (caller.clone(), hook.to_owned());
        self.write(move |core, tx, wake| start(core, tx, wake, &caller, &hook, request))
            .await
    }

    pub async fn batch(&self, caller: &Caller, id: &str) -> Result<Batch> {
        let (workspace, id) = (caller.workspace, id.to_owned());
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            view(
                &catalog,
                find(tx, &catalog, workspace, &id)?,
                core.clock.now(),
            )
        })
        .await
    }

    pub async fn batches(
        &self,
        caller: &Caller,
        hook: Option<String>,
        page: Paging<BatchId>,
    ) -> Result<Page<Batch>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let hook = hook
                .map(|name| {
                    catalog
                        .any_hook_named(workspace, &name)
                        .map(|hook| hook.id())
                })
                .transpose()?;
            let views = batches::list(tx, workspace, hook, page)?
                .into_iter()
                .map(|batch| view(&catalog, batch, core.clock.now()));
            Ok(Page::cut(
                views.collect::<Result<_>>()?,
                page.limit,
                |batch| batch.id,
            ))
        })
        .await
    }

    /// Asking for the state that a batch is already in changes nothing, and succeeds.
    pub async fn command_batch(
        &self,
        caller: &Caller,
        id: &str,
        command: BatchCommand,
    ) -> Result<Batch> {
        let (caller, id) = (caller.clone(), id.to_owned());
        self.write(move |core, tx, wake| {
            let catalog = core.fresh_catalog(tx)?;
            let found = find(tx, &catalog, caller.workspace, &id)?;
            let mut ledger = Ledger::open(core, tx, found.hook)?;
            let (now, mut batch) = (ledger.now, ledger.batch(found.id)?.clone());
            let (id, state) = (batch.id, batch.course.state);
            let action = match (command, state) {
                (BatchCommand::Pause, BatchState::Paused)
                | (BatchCommand::Resume, BatchState::Running)
                | (BatchCommand::Cancel, BatchState::Cancelled) => {
                    return view(&catalog, batch, now);
                }
                (BatchCommand::Dismiss, _) if state.is_active() => {
                    return Err(Problem::refused(
                        "batch_active",
                        format!(
                            "batch {id} is {state}; cancel it, or wait for it, before dismissing it"
                        ),
                    )
                    .into());
                }
                (BatchCommand::Dismiss, _) => {
                    batch.dismissed = true;
                    "batch.dismiss"
                }
                _ if !state.is_active() => {
                    return Err(Problem::refused(
                        "batch_ended",
                        format!("batch {id} is {state}; start a new one"),
                    )
                    .into());
                }
                (BatchCommand::Pause, _) => {
                    batch.course.state = BatchState::Paused;
                    "batch.pause"
                }
                (BatchCommand::Resume, _) => {
                    batch.course.resume();
                    "batch.resume"
                }
                (BatchCommand::Cancel, _) => {
                    batch.course.end(None, now);
                    "batch.cancel"
                }
            };
            batches::save(tx, &batch)?;
            core.audit(
                tx,
                &caller,
                action,
                id,
                serde_json::json!({ "tally": batch.course.tally }),
            )?;
            wake.push(batch.hook);
            view(&catalog, batch, now)
        })
        .await
    }
}
