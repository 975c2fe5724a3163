//! The loops that do the removing, on the eldest node.

use std::sync::Arc;
use std::time::Duration;

use rehook_store::{nodes, retention};

use super::pace::Pace;
use super::{pruning, sweep};
use crate::base::expiry_clock::ExpiryClock;
use crate::base::{Db, FailureLog, Result, Tasks};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const REMAINS_EVERY: Duration = Duration::from_secs(3_600);
/// How many pages must have been given back for a checkpoint to be worth it.
const WORTH_A_CHECKPOINT: usize = 128;

#[derive(Debug, Clone, Copy)]
enum Duty {
    Events,
    Pruning,
    /// Pieces of what has expired, in other records and in the files.
    Remains,
}

pub(crate) fn start_retention(db: &Db, expiry: &Arc<ExpiryClock>, tasks: &Tasks) {
    // They run apart, so that the long walk over the deduplication keys never keeps a payload past its time.
    for duty in [Duty::Events, Duty::Pruning, Duty::Remains] {
        tasks.spawn(repeat(db.clone(), expiry.clone(), duty));
    }
}

async fn repeat(db: Db, expiry: Arc<ExpiryClock>, duty: Duty) {
    let mut pace = Pace::new();
    let mut failures = FailureLog::default();
    loop {
        let began = db.now();
        let done = once(&db, &expiry, duty, &mut pace).await;
        failures.note(done, "remove what has expired");
        let pause = match duty {
            Duty::Remains if !failures.is_failing => REMAINS_EVERY,
            _ => LOOK_EVERY,
        };
        db.node.clock.sleep_until(began + pause).await;
    }
}

async fn once(db: &Db, expiry: &Arc<ExpiryClock>, duty: Duty, pace: &mut Pace) -> Result<()> {
    let store = &db.store;
    // Every node follows the clock, as any may become the eldest.
    expiry.now();
    // Two nodes at once would be safe, but would do the same work.
    if store.read(nodes::eldest).await? != Some(db.node.id) {
        return Ok(());
    }
    let pages_before = pace.pages;
    match duty {
        Duty::Events => sweep::catch_up(db, expiry, pace).await?,
        Duty::Pruning => pruning::prune(db, expiry, pace).await?,
        Duty::Remains => {
            let reading = expiry.last_reading();
            let saved = store.write(move |tx| retention::clock::save_reading(tx, reading));
            saved.await?;
            pruning::scrub_errors(db, expiry, pace).await?;
            // A wiped page reaches SQLite's file only when the log is copied. If a read is in the way, the next round does it.
            store.empty_log().await?;
        }
    }
    if pace.pages > pages_before {
        // Large payloads free more than their own step gives back.
        let mut free = store.read(retention::free_pages).await?;
        while free > 0 {
            let before = pace.pages;
            pace.step(db, pace.items, |_| Ok(())).await?;
            free = match pace.pages - before {
                0 => 0,
                given => free.saturating_sub(given),
            };
        }
    } else if pace.pages >= WORTH_A_CHECKPOINT && store.empty_log().await? {
        // The file is cut short only when the log is copied, which a quiet server might not do for days.
        pace.pages = 0;
    }
    Ok(())
}
