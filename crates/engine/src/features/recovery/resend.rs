//! Replays a window's unprocessed runs, and retries its failed and scheduled ones, in ordinary batches.
//!
//! Each hook goes through its runs in the order of their ids, a slice to a batch. That keeps within the
//! plan's `max_batch`, and gives each run one attempt, however that attempt ends.

use std::time::Duration;

use rehook_model::api::{Batch, BatchRequest, BatchState, Preview};
use rehook_model::eligibility::Refusal;
use rehook_model::{BatchId, Filter, Lane, Mode, RunId, RunStatus};
use rehook_store::{batches, recoveries, runs};
use rehook_wording::batch::scrubbed;
use rehook_wording::prelude::*;

use super::recovering::{Recovering, cancel_if_active, save_state};
use crate::base::runs::lookup::selection;
use crate::base::{Error, HookTransaction, Result};
use crate::features::batch::batches::start_batch;
use crate::features::batch::feed;
use crate::features::recovery_state::HookProgress;

/// A preview of this many is far within its deadline.
const LARGEST_SLICE: u64 = 100_000;
/// Long enough for a line that is moving to show it.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// A hook's next runs, and what stands in their way.
struct Slice {
    request: BatchRequest,
    last: RunId,
    refusal: Option<Refusal>,
    /// The hook's active batch, and whether it has paused itself.
    active: Option<(BatchId, bool)>,
}

pub(super) async fn list_hooks(job: &mut Recovering) -> Result<()> {
    let catalog = job.db.catalog().await?;
    let ceiling = job.db.db.node.ids.next(job.db.db.now());
    let only = &job.state.recovery.hook;
    let all = catalog.hooks_of(catalog.workspace(job.db.workspace())?);
    let hooks = all.filter(|hook| only.as_ref().is_none_or(|only| *only == hook.row.name));
    job.state.hooks = hooks.map(|hook| HookProgress::new(hook, ceiling)).collect();
    Ok(())
}

/// Moves each hook on until it has to wait, so that none holds up another. Gives whether all are through.
pub(super) async fn resend(job: &mut Recovering) -> Result<bool> {
    for index in 0..job.state.hooks.len() {
        while let Some(&mode) = job.state.hooks[index].modes.first() {
            let has_moved = match job.state.hooks[index].sending {
                Some(batch) => watch_batch(job, index, batch).await?,
                None => send_slice(job, index, mode).await?,
            };
            if !has_moved {
                break;
            }
        }
    }
    Ok(job.state.hooks.iter().all(|hook| hook.modes.is_empty()))
}

pub(super) async fn watch_batch(job: &mut Recovering, index: usize, id: BatchId) -> Result<bool> {
    let batch = job.batches.get(&id.to_string()).await?;
    let is_held = is_held_in_line(job, &batch).await?;
    let hook = &mut job.state.hooks[index];
    let now = job.db.db.now();
    if batch.state.is_active() {
        hook.held_since = is_held.then(|| hook.held_since.unwrap_or(now));
    }
    let pause = batch.reason.as_ref().zip(batch.message.as_ref());
    let pause = pause.filter(|_| batch.state == BatchState::Paused);
    if let (Some((reason, why)), None) = (pause, hook.halted_by) {
        let why = scrubbed(why);
        let message = format!("its runs are still failing, so sending stopped ({why})");
        // The cause is stored first, as a cancelled batch could not tell it after a crash.
        hook.halt(reason, message, 0);
        return Ok(false);
    }
    let is_too_long = |since| now.since(since) > LONGEST_HOLD;
    let is_stuck = is_held && hook.held_since.is_some_and(is_too_long);
    if pause.is_some() || is_stuck {
        // Left active, it would stand in the way of the next recovery.
        cancel_if_active(&job.batches, id).await?;
    }
    Ok(hook.follow(batch))
}

/// On an ordered hook, a batch can wait for days behind a run that keeps failing.
async fn is_held_in_line(job: &Recovering, batch: &Batch) -> Result<bool> {
    let catalog = job.db.db.catalog();
    let hook = catalog.any_hook_named(job.db.workspace(), &batch.hook)?;
    if !hook.config.ordered || batch.state != BatchState::Running || batch.tally.running > 0 {
        return Ok(false);
    }
    let recovery = job.state.recovery.id;
    let hook = hook.id();
    let id = batch.id;
    let checked = job.db.db.write(move |tx| {
        let mut locked = HookTransaction::open(tx, hook)?;
        Ok(feed::is_held_in_line(&mut locked, id)?
            && recoveries::awaited(locked.tx, recovery, hook, Lane::Batch, locked.now)? == 0)
    });
    checked.await
}

async fn send_slice(job: &mut Recovering, index: usize, mode: Mode) -> Result<bool> {
    let slice = next_slice(job, index, mode).await?;
    let hook = &mut job.state.hooks[index];
    let is_dry = job.state.recovery.dry_run;
    let Some(slice) = slice else {
        hook.done.waiting_for.take_if(|_| !is_dry);
        hook.modes.retain(|other| *other != mode);
        hook.after = RunId(0);
        return Ok(true);
    };
    let is_to_send = !is_dry && hook.halted_by.is_none() && slice.refusal.is_none();
    hook.done.waiting_for = match slice.active {
        Some((id, false)) if is_dry || is_to_send => Some(id),
        _ => None,
    };
    if is_to_send && hook.done.waiting_for.is_some() {
        return Ok(false);
    }
    let preview = job.batches.preview(hook.name(), slice.request.clone());
    let preview = preview.await?;
    match (hook.halted_by, slice.refusal, slice.active) {
        _ if preview.count == 0 => {}
        (Some(index), ..) => hook.done.obstacles[index].runs += preview.count,
        (_, Some(refusal), _) => {
            let message = refusal.in_words().to_owned();
            hook.hold_back(refusal.as_str(), message, preview.count);
        }
        (.., Some((id, true))) => {
            let message = format!(
                "batch {id} has paused itself because its runs failed; resume or cancel it, and recover again"
            );
            hook.halt("batch_paused", message, preview.count);
        }
        _ if is_dry => hook.count_sent(mode, preview.count),
        _ => return start(job, index, slice, preview).await,
    }
    hook.count_skipped(preview.skipped);
    hook.after = slice.last;
    Ok(true)
}

/// The batch and the recovery's note of it are one commit, so a crash neither loses nor repeats it.
async fn start(job: &mut Recovering, index: usize, slice: Slice, preview: Preview) -> Result<bool> {
    let mut request = slice.request;
    request.as_of = Some(preview.as_of);
    request.count = Some(preview.count);
    let mut state = job.state.clone();
    let lease = job.lease;
    let started = job.db.write(move |tx, caller| {
        let hook = &mut state.hooks[index];
        let batch = start_batch(tx, caller, hook.name(), request)?;
        hook.count_skipped(preview.skipped);
        hook.done.batches.push(batch.id);
        hook.after = slice.last;
        hook.sending = Some(batch.id);
        hook.done.queued = batch.total;
        save_state(tx, lease, &state).map(|()| state)
    });
    match started.await {
        Ok(state) => job.state = state,
        // The hook or the plan has changed since the slice was read. The next look sees how.
        Err(Error::Problem(problem)) if problem.status == 409 => {}
        Err(error) => return Err(error),
    }
    Ok(false)
}

async fn next_slice(job: &Recovering, index: usize, mode: Mode) -> Result<Option<Slice>> {
    let recovery = &job.state.recovery;
    let hook = &job.state.hooks[index];
    let workspace = job.db.workspace();
    let name = hook.name().to_owned();
    let after = hook.after.max(RunId(RunId::first_at(recovery.from).0 - 1));
    let mut request = BatchRequest {
        filter: Filter {
            status: match mode {
                Mode::Replay => vec![RunStatus::Unprocessed],
                Mode::Retry => vec![RunStatus::ScheduledRetry, RunStatus::Failed],
            },
            unresolved: Some(true),
            recovery: Some(recovery.id),
            last_run: Some(hook.ceiling),
            ..Filter::default()
        },
        mode,
        // An unprocessed run may be a replay, in a chain that has completed writes.
        skip_completed: mode == Mode::Replay,
        rate: recovery.rate,
        ..BatchRequest::default()
    };
    let read = job.db.db.scan(move |tx| {
        let catalog = tx.catalog()?;
        let now = tx.now();
        let hook = catalog.any_hook_named(workspace, &name)?;
        let gate = catalog.gate(tx, hook, now)?;
        let filter = request.filter.clone();
        let selection = selection(tx, &catalog, workspace, Some(&name), filter, now)?;
        let size = gate.plan.max_batch.clamp(1, LARGEST_SLICE) as usize;
        let filter = &mut request.filter;
        runs::scan(tx, &selection, Some((after, size)), |run| {
            filter.first_run.get_or_insert(run.run);
            filter.last_run = Some(run.run);
        })?;
        let Some(last) = filter.first_run.and(filter.last_run) else {
            return Ok(None);
        };
        let active = batches::active(tx, hook.id())?;
        Ok(Some(Slice {
            request,
            last,
            refusal: gate.check(mode).err(),
            active: active.map(|batch| (batch.id, batch.progress.reason.is_some())),
        }))
    });
    read.await
}

/// Cancels the batches of a recovery that has been cancelled, and gives whether all of them have ended.
pub(super) async fn wind_down(job: &mut Recovering) -> Result<bool> {
    for index in 0..job.state.hooks.len() {
        job.state.hooks[index].done.waiting_for = None;
        if let Some(batch) = job.state.hooks[index].sending {
            // The request may have been cut off before it came to this one.
            cancel_if_active(&job.batches, batch).await?;
            watch_batch(job, index, batch).await?;
        }
    }
    job.state.recovery.awaited = 0;
    Ok(job.state.hooks.iter().all(|hook| hook.sending.is_none()))
}
