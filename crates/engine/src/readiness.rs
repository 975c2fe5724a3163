//! Whether this node should be sent work, and if not, why.
//!
//! Anyone may ask, so a cause names nothing that is stored, and all who ask within a second share one write.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rehook_model::{HookId, Problem, Time};
use rehook_store::vitals;
use tokio::time::{Instant, timeout_at};

use crate::Engine;

const PROBE_EVERY: Duration = Duration::from_secs(1);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
/// A nearly full disk may take the probe's few bytes and no delivery, so a failed delivery counts for this long.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(5);
const LEAST_FREE_BYTES: u64 = 1 << 20;
/// Well over the time in which a dead node's locks are released.
const LONGEST_TURN: Duration = Duration::from_secs(15);

type Probe = Shared<BoxFuture<'static, Result<(), Problem>>>;

#[derive(Default)]
pub(crate) struct Readiness {
    is_leaving: AtomicBool,
    /// The latest, and when it began.
    probe: Mutex<Option<(Instant, Probe)>>,
    intake_failed_at: Mutex<Option<Instant>>,
    /// Since when each hook has been trying to take a turn.
    turning: Mutex<HashMap<HookId, Time>>,
}

impl Readiness {
    pub fn intake_ended(&self, has_failed: bool) {
        *self.intake_failed_at.lock() = has_failed.then(Instant::now);
    }

    pub fn turn_began(&self, hook: HookId, now: Time) {
        self.turning.lock().entry(hook).or_insert(now);
    }

    pub fn turn_committed(&self, hook: HookId) {
        self.turning.lock().remove(&hook);
    }

    pub fn stuck_hooks(&self, now: Time) -> usize {
        let is_stuck = |since: &&Time| now.since(**since) > LONGEST_TURN;
        self.turning.lock().values().filter(is_stuck).count()
    }
}

fn red(code: &str, detail: impl Into<String>) -> Problem {
    Problem::new(503, code, detail)
}

fn takes_no_writes() -> Problem {
    let detail = "the database takes no writes: it may be unreachable, full or read-only; the server's log has its error";
    red("store_unwritable", detail)
}

impl Engine {
    /// Turns readiness red for good. All else goes on until [`shutdown`](Self::shutdown).
    pub fn announce_shutdown(&self) {
        (self.core.readiness.is_leaving).store(true, Ordering::Relaxed);
    }

    pub async fn check_ready(&self) -> Result<(), Problem> {
        let (core, readiness) = (&self.core, &self.core.readiness);
        if readiness.is_leaving.load(Ordering::Relaxed) || core.stopping.is_cancelled() {
            return Err(red("shutting_down", "this node is shutting down"));
        }
        let (began, probe) = self.latest_probe();
        let no_answer = |_| {
            let waited = began.elapsed().as_secs();
            let detail = format!("the database has not finished a write in {waited} s");
            red("store_stuck", detail)
        };
        (timeout_at(began + PROBE_PATIENCE, probe).await).map_err(no_answer)??;
        let failed_at = *readiness.intake_failed_at.lock();
        if failed_at.is_some_and(|at| at.elapsed() < FAILURE_COUNTS_FOR) {
            return Err(takes_no_writes());
        }
        match readiness.stuck_hooks(self.now()) {
            0 => Ok(()),
            hooks => Err(red(
                "dispatch_stuck",
                format!(
                    "for over {} s, {hooks} of the hooks could not store results or claim runs; see the server's log",
                    LONGEST_TURN.as_secs()
                ),
            )),
        }
    }

    /// Begins no probe while one is under way, however long that takes.
    fn latest_probe(&self) -> (Instant, Probe) {
        let mut latest = self.core.readiness.probe.lock();
        latest.take_if(|(began, probe)| {
            began.elapsed() > PROBE_EVERY && probe.clone().now_or_never().is_some()
        });
        let begin = || {
            let task = tokio::spawn(self.clone().probe());
            let outcome = task.map(|ended| ended.unwrap_or_else(|_| Err(takes_no_writes())));
            (Instant::now(), outcome.boxed().shared())
        };
        latest.get_or_insert_with(begin).clone()
    }

    async fn probe(self) -> Result<(), Problem> {
        if (self.free_disk()).is_some_and(|free| free < LEAST_FREE_BYTES) {
            let detail = "the disk that holds the database is full; make room on it";
            return Err(red("disk_full", detail));
        }
        let node = self.core.node;
        match (self.core.store.write(move |tx| vitals::touch(tx, node))).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(red(
                "dispatch_stuck",
                "this node's lease has run out, and it runs nothing until it has renewed it",
            )),
            Err(error) => {
                tracing::warn!(%error, "not ready: the database takes no writes");
                Err(takes_no_writes())
            }
        }
    }

    /// In bytes, on the disk that holds the SQLite file.
    pub(crate) fn free_disk(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.core.database_file.as_ref()?).ok()?;
        // Some network file systems report no size at all.
        (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}
