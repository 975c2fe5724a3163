//! Removes what has outlived its plan, in steps too short to hold up a delivery.

mod leftovers;
mod pace;
mod quotes;
mod rule;
mod shortening;
mod step;
mod sweep;
mod time;

use std::time::Duration;

use rehook_store::{nodes, retention};

use self::pace::Pace;
pub(crate) use self::shortening::shortening_refusal;
pub(crate) use self::time::ExpiryTime;
use crate::{Engine, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const REMAINS_EVERY: Duration = Duration::from_secs(3_600);
/// For what has arrived: a day more than a reconciliation may reach back, so that one under way is not misled.
const RECORDS_KEPT: Duration = Duration::from_secs(91 * 86_400);

/// In pages given back.
const WORTH_A_CHECKPOINT: usize = 128;

#[derive(Debug, Clone, Copy)]
enum Chore {
    Events,
    Leftovers,
    /// Pieces of what has expired, in other records and in the files.
    Remains,
}

pub(crate) fn start(engine: &Engine) {
    // Apart, so that the long walk over the receipts never keeps a payload past its time.
    for chore in [Chore::Events, Chore::Leftovers, Chore::Remains] {
        engine.in_background(repeat(engine.clone(), chore));
    }
}

async fn repeat(engine: Engine, chore: Chore) {
    let (mut pace, mut is_failing) = (Pace::new(), false);
    loop {
        let began = engine.core.clock.now();
        let done = turn(&engine, chore, &mut pace).await;
        if let Err(error) = &done
            && !is_failing
        {
            tracing::warn!(%error, ?chore, "cannot remove what has expired; trying again every few seconds");
        }
        is_failing = done.is_err();
        let pause = match chore {
            Chore::Remains if !is_failing => REMAINS_EVERY,
            _ => LOOK_EVERY,
        };
        engine.core.clock.sleep_until(began + pause).await;
    }
}

async fn turn(engine: &Engine, chore: Chore, pace: &mut Pace) -> Result<()> {
    let store = &engine.core.store;
    // Every node follows the clock, as any may become the eldest.
    engine.core.expiry_time.now();
    // Two nodes at once would be safe, but would do the same work.
    if store.read(nodes::eldest).await? != Some(engine.core.node) {
        return Ok(());
    }
    let pages_before = pace.pages;
    match chore {
        Chore::Events => sweep::catch_up(engine, pace).await?,
        Chore::Leftovers => leftovers::prune(engine, pace).await?,
        Chore::Remains => {
            let reading = engine.core.expiry_time.last_reading();
            let saved = store.write(move |tx| retention::clock::save_reading(tx, reading));
            saved.await?;
            quotes::remove(engine, pace).await?;
            // A wiped page reaches SQLite's file only when the log is copied. If a read is in the way, the next turn does it.
            store.empty_log().await?;
        }
    }
    if pace.pages > pages_before {
        // Large payloads free more than their own step gives back.
        let mut free = store.read(retention::free_pages).await?;
        while free > 0 {
            let before = pace.pages;
            pace.step(engine, pace.items(), |_, _| Ok(())).await?;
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
