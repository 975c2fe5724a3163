//! Whether this node should be sent work, and if not, why.
//!
//! Anyone may ask, so a cause names nothing that is stored, and all who ask within a second share one write.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rehook_model::Problem;
use rehook_store::vitals;
use tokio::time::{Instant, timeout_at};

use crate::base::metrics::counters::{Counters, LONGEST_CYCLE};
use crate::base::{Db, Result};

const PROBE_EVERY: Duration = Duration::from_secs(1);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
/// A nearly full disk may take the probe's few bytes and no delivery, so a failed delivery counts for this long.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(5);
const LEAST_FREE_BYTES: u64 = 1 << 20;

type Probe = Shared<BoxFuture<'static, Result<(), Problem>>>;

pub struct Readiness {
    db: Db,
    counters: Arc<Counters>,
    database_file: Option<PathBuf>,
    is_leaving: AtomicBool,
    /// The latest probe, and when it began.
    probe: Mutex<Option<(Instant, Probe)>>,
}

fn red(code: &str, detail: impl Into<String>) -> Problem {
    Problem::new(503, code, detail)
}

fn takes_no_writes() -> Problem {
    let detail = "the database takes no writes: it may be unreachable, full or read-only; the server's log has its error";
    red("store_unwritable", detail)
}

impl Readiness {
    pub(crate) fn new(db: Db, counters: Arc<Counters>, database_file: Option<PathBuf>) -> Self {
        Self {
            db,
            counters,
            database_file,
            is_leaving: AtomicBool::new(false),
            probe: Mutex::default(),
        }
    }

    /// Turns readiness red for good. All else goes on until the shutdown.
    pub fn announce_shutdown(&self) {
        self.is_leaving.store(true, Ordering::Relaxed);
    }

    pub async fn check(&self) -> Result<(), Problem> {
        if self.is_leaving.load(Ordering::Relaxed) {
            return Err(red("shutting_down", "this node is shutting down"));
        }
        let (began, probe) = self.latest_probe();
        let no_answer = |_| {
            let waited = began.elapsed().as_secs();
            let detail = format!("the database has not finished a write in {waited} s");
            red("store_stuck", detail)
        };
        (timeout_at(began + PROBE_PATIENCE, probe).await).map_err(no_answer)??;
        if self.counters.has_intake_failed(FAILURE_COUNTS_FOR) {
            return Err(takes_no_writes());
        }
        let hooks = self.counters.stuck_hooks(self.db.now());
        if hooks == 0 {
            return Ok(());
        }
        let detail = format!(
            "for over {} s, {hooks} of the hooks could not store results or claim runs; see the server's log",
            LONGEST_CYCLE.as_secs()
        );
        Err(red("dispatch_stuck", detail))
    }

    /// Begins no probe while one is under way, however long that takes.
    fn latest_probe(&self) -> (Instant, Probe) {
        let mut latest = self.probe.lock();
        latest.take_if(|(began, probe)| {
            began.elapsed() > PROBE_EVERY && probe.clone().now_or_never().is_some()
        });
        let begin = || {
            let task = tokio::spawn(probe(self.db.clone(), self.database_file.clone()));
            let outcome = task.map(|ended| ended.unwrap_or_else(|_| Err(takes_no_writes())));
            (Instant::now(), outcome.boxed().shared())
        };
        latest.get_or_insert_with(begin).clone()
    }
}

async fn probe(db: Db, database_file: Option<PathBuf>) -> Result<(), Problem> {
    if free_disk(database_file.as_deref()).is_some_and(|free| free < LEAST_FREE_BYTES) {
        let detail = "the disk that holds the database is full; make room on it";
        return Err(red("disk_full", detail));
    }
    let node = db.node.id;
    match (db.store.write(move |tx| vitals::touch(tx, node))).await {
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

/// Gives the free bytes on the disk that holds the SQLite file.
pub(super) fn free_disk(database_file: Option<&Path>) -> Option<u64> {
    let disk = rustix::fs::statvfs(database_file?).ok()?;
    // Some network file systems report no size at all.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}
