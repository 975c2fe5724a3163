//! How a batch proceeds: how many runs it sends at once, when it pauses itself, and its tally.

use serde::{Deserialize, Serialize};

use crate::api::{BatchState, Repeat, Skipped, Tally};
use crate::eligibility::Refusal;
use crate::pace::Throttle;
use crate::{RunStatus, Time};

const FIRST_WINDOW: u64 = 4;
/// With [`RECENT`], this makes a batch pause within 100 runs of the first failure.
const WIDEST_WINDOW: u32 = 64;
const RECENT: u32 = 60;
const FEWEST_TO_JUDGE: u32 = 20;

/// All that changes while a batch runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BatchProgress {
    pub state: BatchState,
    pub reason: Option<String>,
    pub message: Option<String>,
    #[serde(with = "crate::stored")]
    pub tally: Tally,
    pub skipped: Skipped,
    /// Until all members are listed: the id of the last run that was looked at.
    pub listing_after: Option<i64>,
    /// It can exceed the total: a run that was executing at the preview and then came to await a retry
    /// looks like one that the preview counted and that has since made another attempt.
    pub listed: u64,
    pub throttle: Throttle,
    pub ended_at: Option<Time>,
    /// A bit for each recent first attempt, set if it failed.
    recent: u64,
    judged: u32,
}

impl BatchProgress {
    pub fn new(total: u64) -> Self {
        Self {
            state: BatchState::Running,
            reason: None,
            message: None,
            tally: Tally {
                queued: total,
                ..Tally::default()
            },
            skipped: Skipped::new(),
            listing_after: Some(0),
            listed: 0,
            throttle: Throttle::default(),
            ended_at: None,
            recent: 0,
            judged: 0,
        }
    }

    /// Returns how many more runs the batch may send, given how many are `executing`.
    pub fn room(&self, executing: u32, pause_on_failures: bool) -> u32 {
        let tally = &self.tally;
        let tried = tally.succeeded + tally.failed + tally.retrying + tally.dropped;
        let (proven, widest) = match pause_on_failures {
            true => (tally.succeeded, WIDEST_WINDOW),
            false => (tried, u32::MAX),
        };
        let window = FIRST_WINDOW + proven;
        let room = window.saturating_sub(tally.running).min(tally.queued);
        room.min(widest.saturating_sub(executing).into()) as u32
    }

    pub fn sent(&mut self) {
        self.tally.queued -= 1;
        self.tally.running += 1;
    }

    pub fn skip(&mut self, reason: Refusal, count: u64) {
        let count = count.min(self.tally.queued);
        if count > 0 {
            self.tally.queued -= count;
            self.tally.skipped += count;
            *self.skipped.entry(reason).or_default() += count;
        }
    }

    /// Follows one of its runs to `status`, from `retrying` or else from `running`.
    pub fn follow(&mut self, was_retrying: bool, status: RunStatus) {
        let tally = &mut self.tally;
        match status {
            RunStatus::Pending | RunStatus::Running | RunStatus::Waiting => return,
            RunStatus::ScheduledRetry => tally.retrying += 1,
            RunStatus::Succeeded => tally.succeeded += 1,
            RunStatus::Failed | RunStatus::Unprocessed => tally.failed += 1,
            RunStatus::Cancelled => tally.dropped += 1,
        }
        let from = match was_retrying {
            true => &mut tally.retrying,
            false => &mut tally.running,
        };
        *from = from.saturating_sub(1);
        if !was_retrying && status != RunStatus::Cancelled {
            let failed = u64::from(status != RunStatus::Succeeded);
            self.recent = (self.recent << 1 | failed) & ((1 << RECENT) - 1);
            self.judged = (self.judged + 1).min(RECENT);
        }
    }

    /// Pauses the batch if most of its recent runs have failed. `message` is given how many, of how many.
    pub fn pause_if_failing(&mut self, message: impl FnOnce(u32, u32) -> String) {
        let failures = self.recent.count_ones();
        let is_failing = self.judged >= FEWEST_TO_JUDGE && failures * 2 > self.judged;
        if is_failing && self.state == BatchState::Running && self.tally.queued > 0 {
            self.state = BatchState::Paused;
            self.reason = Some("runs_failing".to_owned());
            self.message = Some(message(failures, self.judged));
        }
    }

    fn enter(&mut self, state: BatchState) {
        self.state = state;
        self.reason = None;
        self.message = None;
    }

    pub fn resume(&mut self) {
        self.enter(BatchState::Running);
        self.recent = 0;
        self.judged = 0;
    }

    /// Ends the batch at a person's request, and drops the runs that it has not sent.
    pub fn cancel(&mut self, now: Time) {
        self.enter(BatchState::Cancelled);
        self.tally.dropped += std::mem::take(&mut self.tally.queued);
        self.ended_at = Some(now);
    }

    /// Ends the batch because its hook or its plan no longer allows it.
    pub fn stop(&mut self, reason: Refusal, message: &str, now: Time) {
        self.cancel(now);
        self.state = BatchState::Stopped;
        self.reason = Some(reason.as_str().to_owned());
        self.message = Some(message.to_owned());
    }

    pub fn complete_if_done(&mut self, now: Time) {
        if self.state.is_active() && self.tally.queued + self.tally.running == 0 {
            self.enter(BatchState::Completed);
            self.ended_at = Some(now);
        }
    }
}

impl Tally {
    /// Returns how far the batch has come: the runs that it has tried or skipped.
    pub fn handled(&self) -> u64 {
        self.succeeded + self.failed + self.retrying + self.skipped
    }
}

/// Adds a run's completed writes to its chain's. A replay does the same ones again, so the larger count holds.
pub fn merge_writes(chain: &mut Vec<Repeat>, run: Vec<Repeat>) {
    for write in run {
        let is_same = |it: &&mut Repeat| it.kind == write.kind && it.target == write.target;
        match chain.iter_mut().find(is_same) {
            Some(known) => known.count = known.count.max(write.count),
            None => chain.push(write),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Runs a batch of 2,000 whose runs fail from `breaks_at` on, and returns how many it sent.
    fn sent_before_pausing(seed: u64, breaks_at: u64) -> u64 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut progress = BatchProgress::new(2_000);
        let mut sent = 0;
        let mut finished = 0;
        while progress.state == BatchState::Running {
            for _ in 0..progress.room(progress.tally.running as u32, true) {
                progress.sent();
                sent += 1;
            }
            for _ in 0..random.random_range(0..=progress.tally.running) {
                let status = match finished < breaks_at {
                    true => RunStatus::Succeeded,
                    false => RunStatus::Failed,
                };
                progress.follow(false, status);
                finished += 1;
            }
            progress.pause_if_failing(|_, _| "broken".to_owned());
            progress.complete_if_done(Time::default());
            let tally = &progress.tally;
            let others = tally.running + tally.queued + tally.dropped;
            assert_eq!(tally.handled() + others, 2_000);
        }
        sent
    }

    #[test]
    fn a_batch_pauses_within_100_runs_of_the_first_failure() {
        for seed in 0..50 {
            for breaks_at in [0, 7, 500] {
                let sent = sent_before_pausing(seed, breaks_at);
                assert!(sent <= breaks_at + 100, "seed {seed}");
            }
            assert_eq!(sent_before_pausing(seed, 2_000), 2_000);
        }
    }
}
