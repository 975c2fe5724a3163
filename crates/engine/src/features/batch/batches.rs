//! What a person asks of a batch.

use rehook_model::api::{Batch, BatchRequest, BatchState, Page, Paging, Preview};
use rehook_model::batch::BatchProgress;
use rehook_model::eligibility::Refusal;
use rehook_model::{BatchId, Mode, Period, Problem, Time, WorkspaceId};
use rehook_store::Tx;
use rehook_store::batches::{self, BatchRow};
use rehook_store::jobs::{JobKind, JobRow};
use rehook_wording::prelude::*;
use serde_json::json;

use super::survey::{check_include, preview};
use crate::base::{Caller, CallerDb, Catalog, HookTransaction, Result, Transaction, audit};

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
    let request = batch.request;
    let progress = batch.progress;
    let is_old = |end: Time| end + SUMMARY_SHOWN.0 <= now;
    Ok(Batch {
        id: batch.id,
        hook: catalog.hook(batch.hook)?.row.name.clone(),
        mode: request.mode,
        state: progress.state,
        reason: progress.reason,
        message: progress.message,
        finishing: !progress.state.is_active() && progress.tally.running > 0,
        total: request.count.unwrap_or(0),
        tally: progress.tally,
        skipped: progress.skipped,
        filter: request.filter,
        skip_completed: request.skip_completed,
        rate: request.rate,
        dismissed: batch.dismissed || progress.ended_at.is_some_and(is_old),
        created_at: batch.id.created_at(),
        ended_at: progress.ended_at,
    })
}

fn find(tx: &mut Tx<'_>, catalog: &Catalog, workspace: WorkspaceId, id: &str) -> Result<BatchRow> {
    let missing = || Problem::not_found(format!("batch {id:?}"));
    let batch = batches::get(tx, id.parse().map_err(|_| missing())?)?.ok_or_else(missing)?;
    match catalog.hook(batch.hook) {
        Ok(hook) if hook.row.workspace == workspace => Ok(batch),
        _ => Err(missing().into()),
    }
}

pub(crate) fn start_batch(
    tx: &mut Transaction<'_>,

    caller: &Caller,
    hook: &str,
    mut request: BatchRequest,
) -> Result<Batch> {
    check_include(&request.include)?;
    let Some((as_of, count)) = request.as_of.zip(request.count) else {
        let remedy = "a batch needs the asOf and count of its preview; ask for a preview first";
        return Err(Problem::invalid(remedy).into());
    };
    let hook = tx.catalog()?.any_hook_named(caller.workspace, hook)?.id();
    let mut locked = HookTransaction::open(tx, hook)?;
    let gate = locked.gate()?;
    let catalog = locked.catalog.clone();
    let HookTransaction { lock, now, .. } = locked;
    gate.check(request.mode).map_err(|it| it.problem())?;
    if let Some(active) = locked.active_batch()? {
        let detail =
            format!("batch {active} is still under way on this hook; wait for it, or cancel it");
        let mut problem = Problem::refused("batch_active", detail);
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
    // If `as_of` were in the future, a chain that changes while the batch runs would pass for unchanged.
    request.as_of = Some(as_of.min(now));
    let mut batch = BatchRow {
        id: tx.node.ids.next(now),
        hook,
        request,
        progress: BatchProgress::new(count),
        dismissed: false,
    };
    batch.progress.complete_if_done(now);
    batches::save(tx, lock, &batch)?;
    let details = json!({ "hook": catalog.hook(hook)?.row.name, "request": batch.request });
    audit(tx, caller, "batch.start", batch.id, details)?;
    let listing = JobRow {
        kind: JobKind::ListBatch,
        key: batch.id.0,
        workspace: caller.workspace,
        source: None,
    };
    tx.enqueue(listing, &())?;
    view(&catalog, batch, now)
}

pub struct Batches {
    pub(crate) db: CallerDb,
}

impl Batches {
    /// Gives the reason why no batch of this mode could start on the hook now, whatever its filter.
    pub async fn refusal(&self, hook: &str, mode: Mode) -> Result<Option<Refusal>> {
        let name = hook.to_owned();
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hook = catalog.any_hook_named(caller.workspace, &name)?;
            let now = tx.now();
            Ok(catalog.gate(tx, hook, now)?.check(mode).err())
        });
        read.await
    }

    pub async fn preview(&self, hook: &str, request: BatchRequest) -> Result<Preview> {
        let hook = hook.to_owned();
        let db = &self.db;
        let surveyed = db.scan(move |tx, caller| preview(tx, caller.workspace, &hook, request));
        surveyed.await
    }

    pub async fn start(&self, hook: &str, request: BatchRequest) -> Result<Batch> {
        let hook = hook.to_owned();
        self.db
            .write(move |tx, caller| start_batch(tx, caller, &hook, request))
            .await
    }

    pub async fn get(&self, id: &str) -> Result<Batch> {
        let id = id.to_owned();
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let batch = find(tx, &catalog, caller.workspace, &id)?;
            view(&catalog, batch, tx.now())
        });
        read.await
    }

    pub async fn list(&self, hook: Option<String>, page: Paging<BatchId>) -> Result<Page<Batch>> {
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hook = hook.map(|name| catalog.any_hook_named(caller.workspace, &name));
            let hook = hook.transpose()?.map(|hook| hook.id());
            let rows = batches::list(tx, caller.workspace, hook, page)?.into_iter();
            let views = rows.map(|batch| view(&catalog, batch, tx.now()));
            let views = views.collect::<Result<_>>()?;
            Ok(Page::cut(views, page.limit, |batch| batch.id))
        });
        read.await
    }

    /// Asking for the state that a batch is already in changes nothing, and succeeds.
    pub async fn command(&self, id: &str, command: BatchCommand) -> Result<Batch> {
        use BatchCommand::{Cancel, Dismiss, Pause, Resume};
        let id = id.to_owned();
        let written = self.db.write(move |tx, caller| {
            let catalog = tx.catalog()?;
            let found = find(tx, &catalog, caller.workspace, &id)?;
            let mut locked = HookTransaction::open(tx, found.hook)?;
            let HookTransaction { lock, now, .. } = locked;
            let mut batch = locked.batch(found.id)?.clone();
            let id = batch.id;
            let state = batch.progress.state;
            let action = match (command, state) {
                (Pause, BatchState::Paused)
                | (Resume, BatchState::Running)
                | (Cancel, BatchState::Cancelled) => return view(&catalog, batch, now),
                (Dismiss, _) if state.is_active() => {
                    let remedy = "cancel it, or wait for it, before dismissing it";
                    let detail = format!("batch {id} is {state}; {remedy}");
                    return Err(Problem::refused("batch_active", detail).into());
                }
                (Dismiss, _) => {
                    batch.dismissed = true;
                    "batch.dismiss"
                }
                _ if !state.is_active() => {
                    let detail = format!("batch {id} is {state}; start a new one");
                    return Err(Problem::refused("batch_ended", detail).into());
                }
                (Pause, _) => {
                    batch.progress.state = BatchState::Paused;
                    "batch.pause"
                }
                (Resume, _) => {
                    batch.progress.resume();
                    "batch.resume"
                }
                (Cancel, _) => {
                    batch.progress.cancel(now);
                    "batch.cancel"
                }
            };
            batches::save(tx, lock, &batch)?;
            let details = json!({ "tally": batch.progress.tally });
            audit(tx, caller, action, id, details)?;
            tx.wake(batch.hook);
            view(&catalog, batch, now)
        });
        written.await
    }
}
