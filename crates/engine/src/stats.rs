//! Events, failures and latency over time. Each node counts in memory, and adds to the store every few seconds.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::api::{Range, Stats};
use rehook_model::tally::Tally;
use rehook_model::{Origin, RunStatus, Time, WorkspaceId};
use rehook_store::{Tx, tallies};
use tokio::sync::RwLock;

use crate::attempt::Ending;
use crate::engine::Core;
use crate::ledger::Verdict;
use crate::{Caller, Engine, Result};

const SAVE_EVERY: Duration = Duration::from_secs(5);
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
/// Each length of stored stretch, and how long it is kept.
const KEPT: [(Duration, Duration); 2] = [
    (MINUTE, Duration::from_hours(25)),
    (HOUR, Duration::from_hours(31 * 24)),
];

type Minutes = BTreeMap<Time, Tally>;

#[derive(Default)]
pub(crate) struct Tallies {
    unsaved: Mutex<BTreeMap<WorkspaceId, Minutes>>,
    /// Held while counts are on their way to the store, so that a reader sees each exactly once.
    saving: RwLock<()>,
}

/// The start of the stretch of `length` that `at` is in.
fn start_of(at: Time, length: Duration) -> Time {
    Time::from_ms(at.ms() - at.ms().rem_euclid(length.as_millis() as i64))
}

impl Tallies {
    fn change(&self, workspace: WorkspaceId, at: Time, change: impl FnOnce(&mut Tally)) {
        let mut unsaved = self.unsaved.lock();
        let minutes = unsaved.entry(workspace).or_default();
        change(minutes.entry(start_of(at, MINUTE)).or_default());
    }

    pub fn count_event(&self, workspace: WorkspaceId, received_at: Time) {
        self.change(workspace, received_at, |tally| tally.events += 1);
    }

    /// A run counts where it was created, so that `from` and `to` find the runs behind a figure.
    pub fn count_ending(&self, workspace: WorkspaceId, ending: &Ending, now: Time) {
        let has_failed = match ending.change.verdict {
            _ if ending.change.attempt != 1 || ending.origin == Origin::Test => return,
            Verdict::Succeeded => false,
            Verdict::Retry(..) | Verdict::Closed(RunStatus::Failed, _) => true,
            Verdict::Closed(..) | Verdict::Suspended(_) | Verdict::Released => return,
        };
        let created_at = ending.lease.run.created_at();
        self.change(workspace, created_at, |tally| {
            tally.runs += 1;
            tally.failures += u64::from(has_failed);
            if ending.origin != Origin::Replayed {
                tally.add_latency(now.since(created_at));
            }
        });
    }
}

fn store(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    minutes: &Minutes,
    now: Time,
) -> rehook_store::Result<()> {
    for (length, kept) in KEPT {
        let mut added = BTreeMap::<Time, Tally>::new();
        for (at, tally) in minutes.range(now - kept..) {
            added.entry(start_of(*at, length)).or_default().add(tally);
        }
        tallies::remove_before(tx, workspace, length, now - kept)?;
        tallies::add(tx, workspace, length, &added)?;
    }
    Ok(())
}

/// Writes nothing if nothing has been counted.
pub(crate) async fn save(core: &Core) {
    let _saving = core.tallies.saving.write().await;
    let unsaved = std::mem::take(&mut *core.tallies.unsaved.lock());
    if unsaved.is_empty() {
        return;
    }
    let (copy, now) = (unsaved.clone(), core.clock.now());
    let saved = core.store.write(move |tx| {
        (copy.iter()).try_for_each(|(workspace, minutes)| store(tx, *workspace, minutes, now))
    });
    if let Err(error) = saved.await {
        tracing::warn!(%error, "cannot store the latest statistics; they are kept for the next try");
        for (workspace, minutes) in unsaved {
            for (at, tally) in minutes {
                core.tallies.change(workspace, at, |sum| sum.add(&tally));
            }
        }
    }
}

pub(crate) async fn keep_saving(engine: Engine) {
    loop {
        tokio::time::sleep(SAVE_EVERY).await;
        save(&engine.core).await;
    }
}

impl Engine {
    pub async fn stats(&self, caller: &Caller, range: Range) -> Result<Stats> {
        let (workspace, (count, length)) = (caller.workspace, range.intervals());
        let from = start_of(self.now(), length) - length * (count - 1);
        let stored = if length < HOUR { MINUTE } else { HOUR };
        let counted = {
            let _not_saving = self.core.tallies.saving.read().await;
            let read = self.read(move |_, tx| Ok(tallies::since(tx, workspace, stored, from)?));
            let mut counted = read.await?;
            let unsaved = self.core.tallies.unsaved.lock().get(&workspace).cloned();
            counted.extend(unsaved.unwrap_or_default());
            counted
        };
        let mut sums: BTreeMap<Time, Tally> = (0..count)
            .map(|place| (from + length * place, Tally::default()))
            .collect();
        for (at, tally) in counted {
            if let Some(sum) = sums.get_mut(&start_of(at, length)) {
                sum.add(&tally);
            }
        }
        let mut total = Tally::default();
        sums.values().for_each(|sum| total.add(sum));
        let intervals = sums.iter().map(|(at, sum)| sum.interval(*at, length));
        Ok(Stats {
            range,
            total: total.interval(from, length * count),
            intervals: intervals.collect(),
        })
    }
}
