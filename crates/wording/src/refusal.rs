//! Why a run was not replayed, retried or started.

use easy_ext::ext;
use rehook_model::eligibility::{ChainState, Refusal};
use rehook_model::{Problem, RunStatus};

#[ext(RefusalWords)]
pub impl Refusal {
    fn in_words(self) -> &'static str {
        match self {
            Self::NotFinished => "the run has not finished",
            Self::EventUnavailable => "the event has been erased",
            Self::EventExpired => "the run is past the plan's retention or replay window",
            Self::CalledRun => "another run called it; replay that one",
            Self::AlreadyReplayed => {
                "a replay has succeeded, or another matching run stands for the chain"
            }
            Self::Superseded => "the hook has succeeded on a newer event for the same resource",
            Self::OutcomeUnknown => {
                "a write may or may not have happened; check before sending it again"
            }
            Self::NotRetryable => "the run has not failed; replay it instead",
            Self::TestRun => "the run is a live test; test again instead",
            Self::Changed => "the chain changed after the preview",
            Self::HookDisabled => "the hook is disabled; enable it first",
            Self::HookDeleted => "the hook has been removed; deploy it again first",
            Self::SourceDisabled => {
                "its source was switched off when the event came; replay the run"
            }
            Self::AccountDisabled => {
                "its account was switched off when the event came; replay the run"
            }
            Self::PlanExcludesReplay => {
                "this plan does not include replay; upgrade the plan to replay runs"
            }
            Self::ActionLimitReached => {
                "the plan's action limit has been reached; raise it or upgrade the plan"
            }
        }
    }

    fn problem(self) -> Problem {
        Problem::refused(self.as_str(), self.in_words())
    }
}

#[ext(ChainStateWords)]
pub impl ChainState {
    /// Explains a refusal to the person who asked about this chain.
    fn problem(&self, refusal: Refusal) -> Problem {
        let ChainState { id, status, .. } = self;
        let mut problem = refusal.problem();
        problem.detail = match refusal {
            Refusal::NotFinished if *status == RunStatus::ScheduledRetry => {
                format!("{id} is waiting for its next attempt; retry it to run that attempt now")
            }
            Refusal::NotFinished => format!("{id} is {status}; wait until it has finished"),
            Refusal::NotRetryable => {
                format!("{id} is {status}, and only a failed run can be retried; replay it instead")
            }
            Refusal::AlreadyReplayed => {
                problem.about.latest_run_id = Some(*id);
                let remedy = "use that run, or force a replay";
                format!("the run has been replayed, and {id} is now the latest; {remedy}")
            }
            Refusal::CalledRun => {
                problem.about.parent_run_id = self.parent;
                let parent = self.parent.map(|id| id.to_string()).unwrap_or_default();
                format!("{id} was called by {parent}; replay that run")
            }
            _ => return problem,
        };
        problem
    }
}
