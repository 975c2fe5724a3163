//! A recovery's stored state, which erasure, retention and a restore also change.

use rehook_model::api::{
    Batch, BatchState, HookRecovery, JobState, Obstacle, Recovery, Skipped, Unknown,
};
use rehook_model::{BatchId, Mode, RunId, Time, stored_as_is};
use rehook_store::{Tx, recoveries};
use rehook_wording::batch::scrubbed;
use serde::{Deserialize, Serialize};

use crate::base::Hook;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RecoveryState {
    #[serde(with = "rehook_model::stored")]
    pub recovery: Recovery,
    pub actor: String,
    pub cancelled_by: Option<String>,
    /// The sources whose reconciliation has ended, or was refused.
    pub reconciled: Vec<String>,
    #[serde(with = "rehook_model::stored")]
    pub unknown: Vec<Unknown>,
    pub hooks: Vec<HookProgress>,
}

stored_as_is!(RecoveryState);

impl RecoveryState {
    pub fn new(recovery: Recovery, actor: String) -> Self {
        Self {
            recovery,
            actor,
            cancelled_by: None,
            reconciled: Vec::new(),
            unknown: Vec::new(),
            hooks: Vec::new(),
        }
    }

    pub fn into_view(self) -> Recovery {
        let mut view = self.recovery;
        let hooks = self.hooks.into_iter().filter_map(HookProgress::view);
        view.hooks = hooks.collect();
        view
    }

    pub fn end(&mut self, failure: Option<String>, now: Time) {
        let recovery = &mut self.recovery;
        recovery.state = match failure {
            Some(_) => JobState::Failed,
            None => JobState::Completed,
        };
        recovery.step = None;
        recovery.error = failure;
        recovery.ended_at = Some(now);
    }

    pub fn save(&self, tx: &mut Tx<'_>) -> rehook_store::Result<()> {
        recoveries::save(tx, self.recovery.id, self, self.recovery.step.is_some())
    }
}

/// How far a recovery has got with one hook's runs, and what has stood in its way.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HookProgress {
    #[serde(with = "rehook_model::stored")]
    pub done: HookRecovery,
    /// The modes that are not through yet, in order.
    pub modes: Vec<Mode>,
    /// The last run of the last slice.
    pub after: RunId,
    /// Later runs are left alone, the recovery's own replays among them.
    pub ceiling: RunId,
    /// The batch that is sending the last slice.
    pub sending: Option<BatchId>,
    /// What that batch has sent so far.
    sent: u64,
    /// Which of the obstacles ended the sending. Slices after it are only counted.
    pub halted_by: Option<usize>,
    /// Since when all that its batch has left has been in line behind other runs.
    pub held_since: Option<Time>,
}

impl HookProgress {
    pub fn new(hook: &Hook, ceiling: RunId) -> Self {
        Self {
            done: HookRecovery {
                hook: hook.row.name.clone(),
                ..HookRecovery::default()
            },
            modes: match hook.config.ordered {
                // A replay joins the back of the line, where it would wait for the retries.
                true => vec![Mode::Retry, Mode::Replay],
                false => vec![Mode::Replay, Mode::Retry],
            },
            after: RunId(0),
            ceiling,
            sending: None,
            sent: 0,
            halted_by: None,
            held_since: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.done.hook
    }

    /// Gives `None` for a hook that had nothing to send or to skip.
    pub fn view(self) -> Option<HookRecovery> {
        let mut done = self.done;
        done.obstacles.retain(|obstacle| obstacle.runs > 0);
        let is_idle = done.replayed + done.retried + done.queued == 0
            && done.skipped.is_empty()
            && done.obstacles.is_empty()
            && done.waiting_for.is_none();
        (!is_idle).then_some(done)
    }

    pub fn failure(&self) -> Option<String> {
        let obstacle = self.done.obstacles.get(self.halted_by?)?;
        Some(format!("hook {}: {}", self.name(), obstacle.message))
    }

    pub fn count_sent(&mut self, mode: Mode, runs: u64) {
        match mode {
            Mode::Replay => self.done.replayed += runs,
            Mode::Retry => self.done.retried += runs,
        }
    }

    pub fn count_skipped(&mut self, skipped: Skipped) {
        for (reason, runs) in skipped {
            *self.done.skipped.entry(reason).or_default() += runs;
        }
    }

    /// Gives the obstacle's index in the list.
    pub fn hold_back(&mut self, code: &str, message: String, runs: u64) -> usize {
        let obstacles = &mut self.done.obstacles;
        let known = obstacles.iter().position(|it| it.code == code);
        let index = known.unwrap_or_else(|| {
            obstacles.push(Obstacle {
                code: code.to_owned(),
                message,
                runs: 0,
            });
            obstacles.len() - 1
        });
        obstacles[index].runs += runs;
        index
    }

    pub fn halt(&mut self, code: &str, message: String, runs: u64) {
        self.halted_by = Some(self.hold_back(code, message, runs));
    }

    /// Takes in the progress of the hook's batch, and gives whether the batch has ended.
    pub fn follow(&mut self, batch: Batch) -> bool {
        let tally = batch.tally;
        let sent = tally.succeeded + tally.failed + tally.retrying + tally.running;
        self.count_sent(batch.mode, sent.saturating_sub(self.sent));
        self.sent = self.sent.max(sent);
        self.done.queued = tally.queued;
        if batch.state.is_active() || batch.finishing {
            return false;
        }
        self.count_skipped(batch.skipped);
        match (batch.state, self.halted_by, batch.reason.zip(batch.message)) {
            (BatchState::Completed, ..) => self.halted_by = None,
            (_, Some(index), _) => self.done.obstacles[index].runs += tally.dropped,
            (_, None, Some((reason, message))) => {
                let message = scrubbed(&message).to_owned();
                self.halt(&reason, message, tally.dropped);
            }
            (_, None, None) if self.held_since.is_some() => {
                let message = "the hook is ordered, and they are behind earlier runs that have yet to succeed";
                self.hold_back("held_in_line", message.to_owned(), tally.dropped);
            }
            (_, None, None) => {
                let message = format!("batch {} was cancelled; recover again to go on", batch.id);
                self.halt("batch_cancelled", message, tally.dropped);
            }
        }
        self.sending = None;
        self.sent = 0;
        self.held_since = None;
        true
    }
}
