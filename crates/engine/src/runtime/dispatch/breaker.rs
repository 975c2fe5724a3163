//! The circuit breaker. Retries whose destination is down are parked, sent one at a time as probes, and drained when
//! it is back.

use std::time::Duration;

use rehook_model::backoff::Backoff;
use rehook_model::pace::BreakerStep;
use rehook_model::{BatchId, Lane, Mode, Time};
use rehook_store::batches::BatchRow;
use rehook_store::queue::{self, QueueEntry};

use crate::base::{HookTransaction, Result};

/// A probe is due at the beginning of time, which puts it first and marks it as one.
const PROBE: Time = Time::from_ms(0);
/// Holding a retry for less than this would spare its destination nothing.
const SHORTEST_HOLD: Duration = Duration::from_secs(5);

/// Where a due retry goes instead of being sent, if its destination is down.
pub(super) fn parked(locked: &HookTransaction<'_, '_>, entry: &QueueEntry) -> Option<QueueEntry> {
    let is_down = entry
        .waits_for
        .as_ref()
        .is_some_and(|destination| locked.pace.is_down(destination));
    let ends_at = entry
        .backoff
        .ends_at
        .filter(|at| at.since(locked.now) > SHORTEST_HOLD)?;
    let is_held = is_down && entry.lane == Lane::Retry && entry.due_at != PROBE;
    is_held.then(|| QueueEntry {
        lane: Lane::Parked,
        due_at: ends_at,
        ..entry.clone()
    })
}

/// Lets the probes and drains that are due go, and gives when the next is.
pub(super) fn probe_and_drain(
    locked: &mut HookTransaction<'_, '_>,
    active: Option<BatchId>,
) -> Result<Time> {
    // A bulk retry sends the waiting runs itself, at the pace that it was given, unless their failures have paused it.
    let is_sending =
        |batch: &BatchRow| batch.request.mode == Mode::Retry && batch.progress.reason.is_none();
    let is_in_hand = active
        .map(|id| locked.batch(id).map(|batch| is_sending(batch)))
        .transpose()?;
    if is_in_hand == Some(true) || !locked.hook.is_enabled() {
        return Ok(Time::NEVER);
    }
    let hook = locked.hook.id();
    let now = locked.now;
    for step in locked.pace.take_due_steps(now) {
        let (BreakerStep::Probe(destination) | BreakerStep::Drain(destination, _)) = &step;
        let size = if let BreakerStep::Drain(_, size) = step {
            size
        } else {
            1
        };
        let held = queue::waiting_for(locked.tx, hook, destination, Lane::Parked, size)?;
        let scheduled = queue::waiting_for(
            locked.tx,
            hook,
            destination,
            Lane::Retry,
            size - held.len() as u32,
        )?;
        if held.is_empty() && scheduled.is_empty() {
            locked.pace.forget(destination);
        }
        let moved: Vec<QueueEntry> = match step {
            BreakerStep::Probe(_) => held
                .into_iter()
                .map(|entry| QueueEntry {
                    lane: Lane::Retry,
                    due_at: PROBE,
                    ..entry
                })
                .collect(),
            BreakerStep::Drain(..) => held
                .into_iter()
                .chain(scheduled)
                .map(|entry| brought_forward(entry, now))
                .collect(),
        };
        queue::put(locked.tx, locked.lock, &moved)?;
    }
    Ok(locked.pace.next_step_at().unwrap_or(Time::NEVER))
}

fn brought_forward(entry: QueueEntry, now: Time) -> QueueEntry {
    let early = entry.lane == Lane::Retry && entry.due_at > now;
    QueueEntry {
        lane: Lane::Retry,
        due_at: now,
        waits_for: None,
        backoff: Backoff {
            early,
            ..entry.backoff
        },
        ..entry
    }
}
