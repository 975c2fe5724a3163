//! The one rule for whether a chain may be replayed or retried, alone or in a batch.

use crate::named::named_enum;
use crate::plan::Plan;
use crate::{Mode, Origin, RunId, RunStatus, Time};

named_enum! {
    /// Why a run is not replayed or retried.
    Refusal, "a skip reason" {
        NotFinished = 0 "not_finished",
        EventUnavailable = 1 "event_unavailable",
        EventExpired = 2 "event_expired",
        CalledRun = 3 "called_run",
        AlreadyReplayed = 4 "already_replayed",
        Superseded = 5 "superseded",
        OutcomeUnknown = 6 "outcome_unknown",
        /// Retry only: the run is neither failed nor awaiting a retry.
        NotRetryable = 7 "not_retryable",
        /// The run is a live test.
        TestRun = 8 "test_run",
        /// Batches only: the chain changed after the preview.
        Changed = 9 "changed",
        HookDisabled = 10 "hook_disabled",
        HookDeleted = 11 "hook_deleted",
        PlanExcludesReplay = 12 "plan_excludes_replay",
        ActionLimitReached = 13 "action_limit_reached",
        /// First runs only.
        SourceDisabled = 14 "source_disabled",
        /// First runs only.
        AccountDisabled = 15 "account_disabled",
    }
}

/// The state of a chain, which is that of its latest run.
#[derive(Debug, Clone, Copy)]
pub struct ChainState {
    pub id: RunId,
    pub status: RunStatus,
    pub origin: Origin,
    pub parent: Option<RunId>,
    pub updated_at: Time,
    pub erased: bool,
    /// An earlier replay in the chain succeeded.
    pub recovered: bool,
    pub outcome_unknown: bool,
    /// Only a batch needs this looked up.
    pub superseded: bool,
}

/// What holds for every run of one hook.
#[derive(Debug, Clone, Copy)]
pub struct Gate {
    pub enabled: bool,
    pub deleted: bool,
    pub plan: Plan,
    pub limit_reached: bool,
    /// When a script hook was restored from a backup, which knows nothing of later retries and replays.
    pub restored_at: Option<Time>,
    pub now: Time,
}

/// Who is asking.
#[derive(Debug, Clone, Copy)]
pub enum Asker<'a> {
    /// Someone who named this run of the chain.
    Person {
        named: RunId,
        force: bool,
    },
    Batch {
        include: &'a [Refusal],
        as_of: Time,
    },
}

fn refuse_if(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Err(refusal) } else { Ok(()) }
}

impl Gate {
    pub fn check(&self, mode: Mode) -> Result<(), Refusal> {
        let is_excluded = mode == Mode::Replay && !self.plan.replay;
        refuse_if(is_excluded, Refusal::PlanExcludesReplay)?;
        refuse_if(self.deleted, Refusal::HookDeleted)?;
        refuse_if(!self.enabled, Refusal::HookDisabled)?;
        refuse_if(self.limit_reached, Refusal::ActionLimitReached)
    }

    /// Returns the finish time before which runs are too old for `mode`.
    pub fn oldest(&self, mode: Mode) -> Time {
        match mode {
            Mode::Replay => self.now - self.plan.replay_window.0,
            Mode::Retry => self.now - self.plan.retention.0,
        }
    }
}

impl ChainState {
    /// Whether the chain itself allows `mode`. The [`Gate`] has its own check.
    pub fn check(&self, mode: Mode, asker: Asker<'_>, gate: &Gate) -> Result<(), Refusal> {
        let is_batch = matches!(asker, Asker::Batch { .. });
        let is_retry = mode == Mode::Retry;
        refuse_if(self.erased, Refusal::EventUnavailable)?;
        let needs_parent = self.parent.is_some() && (is_batch || !is_retry);
        refuse_if(needs_parent, Refusal::CalledRun)?;
        refuse_if(self.origin == Origin::Test, Refusal::TestRun)?;
        if let Asker::Person { named, force } = asker {
            refuse_if(named != self.id && !force, Refusal::AlreadyReplayed)?;
        }
        let awaits_retry = self.status == RunStatus::ScheduledRetry;
        let is_idle = self.status.is_finished() || (is_retry && awaits_retry);
        refuse_if(!is_idle, Refusal::NotFinished)?;
        let is_expired = self.status.is_finished() && self.updated_at < gate.oldest(mode);
        refuse_if(is_expired, Refusal::EventExpired)?;
        if let Asker::Batch { include, as_of } = asker {
            let unless_included =
                |condition, refusal| refuse_if(condition && !include.contains(&refusal), refusal);
            unless_included(self.is_recovered(), Refusal::AlreadyReplayed)?;
            unless_included(self.superseded, Refusal::Superseded)?;
            let may_have_been_sent =
                matches!(self.status, RunStatus::Failed | RunStatus::Unprocessed)
                    && gate.restored_at.is_some_and(|at| self.updated_at <= at);
            let is_unknown = self.outcome_unknown || may_have_been_sent;
            unless_included(is_unknown, Refusal::OutcomeUnknown)?;
            // One more automatic attempt that failed leaves a run as the preview saw it.
            refuse_if(self.updated_at > as_of && !awaits_retry, Refusal::Changed)?;
        }
        let is_retryable = awaits_retry || self.status == RunStatus::Failed;
        refuse_if(is_retry && !is_retryable, Refusal::NotRetryable)
    }

    /// Whether a replay in the chain has succeeded.
    pub fn is_recovered(&self) -> bool {
        self.recovered || (self.origin == Origin::Replayed && self.status == RunStatus::Succeeded)
    }
}

impl Refusal {
    /// Whether a batch's `include` can name it.
    pub fn can_be_included(self) -> bool {
        matches!(
            self,
            Self::AlreadyReplayed | Self::Superseded | Self::OutcomeUnknown
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Period;
    use crate::plan::PlanConfig;

    const NOW: Time = Time::from_ms(1_800_000_000_000);
    const FAILED: ChainState = ChainState {
        id: RunId(2),
        status: RunStatus::Failed,
        origin: Origin::Webhook,
        parent: None,
        updated_at: NOW,
        erased: false,
        recovered: false,
        outcome_unknown: false,
        superseded: false,
    };
    const PERSON: Asker = Asker::Person {
        named: RunId(2),
        force: false,
    };
    const BATCH: Asker = Asker::Batch {
        include: &[],
        as_of: NOW,
    };

    fn refusal(run: ChainState, mode: Mode, asker: Asker) -> Option<Refusal> {
        let plan = Plan::from(&PlanConfig {
            replay_window: Some(Period::days(7)),
            ..PlanConfig::default()
        });
        let gate = Gate {
            enabled: true,
            deleted: false,
            plan,
            limit_reached: false,
            restored_at: None,
            now: NOW,
        };
        run.check(mode, asker, &gate).err()
    }

    #[test]
    fn only_a_batch_skips_what_a_person_may_decide_on() {
        for reason in [
            Refusal::AlreadyReplayed,
            Refusal::Superseded,
            Refusal::OutcomeUnknown,
        ] {
            let run = ChainState {
                recovered: reason == Refusal::AlreadyReplayed,
                superseded: reason == Refusal::Superseded,
                outcome_unknown: reason == Refusal::OutcomeUnknown,
                ..FAILED
            };
            let including = Asker::Batch {
                include: &[reason],
                as_of: NOW,
            };
            assert_eq!(refusal(run, Mode::Replay, PERSON), None);
            assert_eq!(refusal(run, Mode::Replay, BATCH), Some(reason));
            assert_eq!(refusal(run, Mode::Replay, including), None);
        }
    }

    #[test]
    fn force_never_gives_a_chain_two_unfinished_runs() {
        let forced = Asker::Person {
            named: RunId(1),
            force: true,
        };
        assert_eq!(refusal(FAILED, Mode::Replay, forced), None);
        let pending = ChainState {
            status: RunStatus::Pending,
            ..FAILED
        };
        let refused = refusal(pending, Mode::Replay, forced);
        assert_eq!(refused, Some(Refusal::NotFinished));
    }

    #[test]
    fn the_replay_window_does_not_limit_retries() {
        let old = ChainState {
            updated_at: NOW - Period::days(8).0,
            ..FAILED
        };
        let refused = refusal(old, Mode::Replay, PERSON);
        assert_eq!(refused, Some(Refusal::EventExpired));
        assert_eq!(refusal(old, Mode::Retry, PERSON), None);
    }
}
