//! Retries whose destination is down: held, probed one at a time, and drained when it is back.

use std::time::Duration;

use rehook_model::backoff::Backoff;
use rehook_model::pace::Chore;
use rehook_model::{BatchId, Lane, Mode, Time};
use rehook_store::batches::BatchRow;
use rehook_store::queue::{self, Rest, Ticket};

use crate::Result;
use crate::ledger::Ledger;

/// A probe is due at the beginning of time, which puts it first and marks it as one.
const PROBE: Time = Time::from_ms(0);
/// Holding a retry for less than this would spare its destination nothing.
const SHORTEST_HOLD: Duration = Duration::from_secs(5);

/// Where a due retry goes instead of being sent, if its destination is down.
pub(super) fn parked(ledger: &Ledger<'_, '_>, ticket: &Ticket) -> Option<Ticket> {
    let is_down = ticket
        .waits_for
        .as_ref()
        .is_some_and(|destination| ledger.pace.is_down(destination));
    let ends_at = ticket
        .backoff
        .ends_at
        .filter(|at| at.since(ledger.now) > SHORTEST_HOLD)?;
    let is_held = is_down && ticket.lane == Lane::Retry && ticket.due_at != PROBE;
    is_held.then(|| Ticket {
        lane: Lane::Parked,
        due_at: ends_at,
        ..ticket.clone()
    })
}

/// Gives when there will be more to do.
pub(super) fn do_chores(ledger: &mut Ledger<'_, '_>, active: Option<BatchId>) -> Result<Time> {
    // A bulk retry sends the waiting runs itself, at the pace that it was given, unless their failures have paused it.
    let is_sending =
        |batch: &BatchRow| batch.request.mode == Mode::Retry && batch.course.reason.is_none();
    let is_in_hand = active
        .map(|id| ledger.batch(id).map(|batch| is_sending(batch)))
        .transpose()?;
    if is_in_hand == Some(true) || !ledger.hook.is_enabled() {
        return Ok(Time::NEVER);
    }
    let (hook, now) = (ledger.hook.id(), ledger.now);
    for chore in ledger.pace.take_chores(now) {
        let (Chore::Probe(destination) | Chore::Drain(destination, _)) = &chore;
        let size = if let Chore::Drain(_, size) = chore {
            size
        } else {
            1
        };
        let held = queue::waiting_for(ledger.tx, hook, destination, Lane::Parked, size)?;
        let scheduled = queue::waiting_for(
            ledger.tx,
            hook,
            destination,
            Lane::Retry,
            size - held.len() as u32,
        )?;
        if held.is_empty() && scheduled.is_empty() {
            ledger.pace.forget(destination);
        }
        let moved: Vec<Ticket> = match chore {
            Chore::Probe(_) => held
                .into_iter()
                .map(|ticket| Ticket {
                    lane: Lane::Retry,
                    due_at: PROBE,
                    ..ticket
                })
                .collect(),
            Chore::Drain(..) => held
                .into_iter()
                .chain(scheduled)
                .map(|ticket| brought_forward(ticket, now))
                .collect(),
        };
        queue::put(ledger.tx, moved.iter().map(|ticket| (ticket, Rest::No)))?;
    }
    Ok(ledger.pace.next_chore_at().unwrap_or(Time::NEVER))
}

fn brought_forward(ticket: Ticket, now: Time) -> Ticket {
    let early = ticket.lane == Lane::Retry && ticket.due_at > now;
    Ticket {
        lane: Lane::Retry,
        due_at: now,
        waits_for: None,
        backoff: Backoff {
            early,
            ..ticket.backoff
        },
        ..ticket
    }
}
