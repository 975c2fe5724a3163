//! Events, failures and latency over time. Each node counts in memory, and adds to the store every few seconds.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::traffic::Traffic;
use rehook_model::{RunId, Time, WorkspaceId};
use rehook_store::{Store, Tx, traffic};
use tokio::sync::RwLock;

use crate::base::error::Result;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
/// Each length of stored stretch, and how long it is kept.
const KEPT: [(Duration, Duration); 2] = [
    (MINUTE, Duration::from_hours(25)),
    (HOUR, Duration::from_hours(31 * 24)),
];

type Minutes = BTreeMap<Time, Traffic>;

#[derive(Default)]
pub(crate) struct TrafficCounter {
    unsaved: Mutex<BTreeMap<WorkspaceId, Minutes>>,
    /// Held while counts are on their way to the store, so that a reader sees each exactly once.
    saving: RwLock<()>,
}

/// The start of the stretch of `length` that `at` is in.
pub(crate) fn stretch_of(at: Time, length: Duration) -> Time {
    Time::from_ms(at.ms() - at.ms().rem_euclid(length.as_millis() as i64))
}

impl TrafficCounter {
    fn change(&self, workspace: WorkspaceId, at: Time, change: impl FnOnce(&mut Traffic)) {
        let mut unsaved = self.unsaved.lock();
        let minutes = unsaved.entry(workspace).or_default();
        change(minutes.entry(stretch_of(at, MINUTE)).or_default());
    }

    pub fn count_event(&self, workspace: WorkspaceId, received_at: Time) {
        self.change(workspace, received_at, |counts| counts.events += 1);
    }

    /// Counts a run's first attempt. A run counts where it was created, so that `from` and `to` find the runs behind a figure.
    pub fn count_run(
        &self,
        workspace: WorkspaceId,
        run: RunId,
        has_failed: bool,
        latency: Option<Duration>,
    ) {
        self.change(workspace, run.created_at(), |counts| {
            counts.runs += 1;
            counts.failures += u64::from(has_failed);
            latency
                .into_iter()
                .for_each(|took| counts.add_latency(took));
        });
    }

    /// Adds the counts to the stored ones. It writes nothing if nothing has been counted.
    pub async fn save(&self, to: &Store, now: Time) {
        let _saving = self.saving.write().await;
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        if unsaved.is_empty() {
            return;
        }
        let copy = unsaved.clone();
        let saved = to.write(move |tx| {
            (copy.iter()).try_for_each(|(workspace, minutes)| store(tx, *workspace, minutes, now))
        });
        if let Err(error) = saved.await {
            tracing::warn!(%error, "cannot store the latest statistics; they are kept for the next try");
            for (workspace, minutes) in unsaved {
                for (at, counts) in minutes {
                    self.change(workspace, at, |sum| sum.add(&counts));
                }
            }
        }
    }

    /// Gives the counts since `from`, stored or not, in stretches no longer than `length`.
    pub async fn since(
        &self,
        store: &Store,
        workspace: WorkspaceId,
        length: Duration,
        from: Time,
    ) -> Result<Vec<(Time, Traffic)>> {
        let stored = if length < HOUR { MINUTE } else { HOUR };
        let _not_saving = self.saving.read().await;
        let read = store.read(move |tx| traffic::since(tx, workspace, stored, from));
        let mut counted = read.await?;
        counted.extend(
            self.unsaved
                .lock()
                .get(&workspace)
                .cloned()
                .unwrap_or_default(),
        );
        Ok(counted)
    }
}

fn store(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    minutes: &Minutes,
    now: Time,
) -> rehook_store::Result<()> {
    for (length, kept) in KEPT {
        let mut added = BTreeMap::<Time, Traffic>::new();
        for (at, counts) in minutes.range(now - kept..) {
            added
                .entry(stretch_of(*at, length))
                .or_default()
                .add(counts);
        }
        traffic::remove_before(tx, workspace, length, now - kept)?;
        traffic::add(tx, workspace, length, &added)?;
    }
    Ok(())
}
