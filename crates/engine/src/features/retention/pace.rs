//! Keeps each write of expiry about as short as the wait that writers have anyway.
//!
//! On a quiet server a step takes under a millisecond, so a delivery that meets one hardly notices. On a busy one,
//! where each write waits longer, steps grow with the wait, and so expiry keeps its share of the writer.

use std::time::{Duration, Instant};

use rehook_store::retention;

use crate::base::{Db, InTransaction, Result};

const SHORTEST_STEP: Duration = Duration::from_micros(450);
const LONGEST_STEP: Duration = Duration::from_millis(8);
const FEWEST_ITEMS: usize = 8;
const MOST_ITEMS: usize = 1_000;
/// What a step may give back besides one page for each item.
const SPARE_PAGES: usize = 32;

#[derive(Debug)]
pub(super) struct Pace {
    /// How long a write waits for the writer, smoothed.
    wait: Duration,
    /// How many items the next step should take.
    pub items: usize,
    /// How many pages SQLite's file has been shortened by.
    pub pages: usize,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            wait: Duration::ZERO,
            items: FEWEST_ITEMS,
            pages: 0,
        }
    }

    /// Commits `work` on `size` items, gives back the space that it freed, and pauses.
    pub async fn step(&mut self, db: &Db, size: usize, work: impl InTransaction<()>) -> Result<()> {
        let asked = Instant::now();
        let written = db.write(move |tx| {
            let began = Instant::now();
            work(tx)?;
            let pages = retention::give_back_pages(tx, size + SPARE_PAGES)?;
            Ok((began - asked, began.elapsed(), pages))
        });
        let (waited, took, pages) = written.await?;
        self.pages += pages;
        self.wait = (self.wait * 7 + waited.min(LONGEST_STEP)) / 8;
        // PostgreSQL has several writers, and a step there is mostly round trips.
        let goal = match db.store.is_shared() {
            true => LONGEST_STEP,
            false => self.wait.max(SHORTEST_STEP),
        };
        if took > goal {
            self.items = (self.items * 7 / 8).max(FEWEST_ITEMS);
        } else if size >= self.items {
            self.items = (self.items * 9 / 8).min(MOST_ITEMS);
        }
        // The pause is three times as long as the step held the writer, which also spreads out the checkpoints that its pages cause.
        // The wait for the next step counts toward the pause.
        let held = asked.elapsed().saturating_sub(waited);
        let pause = held.saturating_sub(self.wait * 2) * 3;
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }
}
