//! Stands in for the outside world in a dry run, and reports what it was asked to do.

use std::collections::HashMap;

use rehook_model::api::{
    self, ActionStatus, Change, RehearsalOutcome, RehearsedAction, RehearsedRun,
};
use rehook_model::journal::{Execution, History, Key, Outcome, Permit, action_view, to_json};
use rehook_model::script::OpId;
use rehook_model::{RunError, RunId, Time};

use super::diff;
use crate::runtime::actions::action::Action;
use crate::runtime::execute::effects::{Effects, Permitted, Stop};

/// Reports an action with no diff and no earlier failure.
pub(super) fn with_change(action: api::Action, change: Change) -> RehearsedAction {
    RehearsedAction {
        change,
        diff: None,
        failed_before: None,
        action,
    }
}

/// Effects that change nothing.
pub(super) struct StubEffects {
    live_reads: bool,
    asked: Vec<OpId>,
    permitted: HashMap<OpId, Permit>,
    failed_writes: HashMap<Key, String>,
}

impl StubEffects {
    pub fn new(live_reads: bool, failed_writes: HashMap<Key, String>) -> Self {
        Self {
            live_reads,
            asked: Vec::new(),
            permitted: HashMap::new(),
            failed_writes,
        }
    }

    fn is_sent(&self, permit: &Permit) -> bool {
        self.live_reads && !permit.class.writes()
    }

    pub fn report(
        &self,
        report: RehearsedRun,
        id: RunId,
        stop: Stop,
        mut execution: Execution,
        lists_unreached: bool,
        now: Time,
    ) -> RehearsedRun {
        let history = History::of(id, execution.take_records());
        let action = |op: &OpId| self.action(&execution, *op, now);
        let mut actions: Vec<_> = self.asked.iter().filter_map(action).collect();
        let cut_off = || RunError::new("internal_error", "the rehearsal was cut off");
        let (output, error) = match stop {
            Stop::Returned(output) => (output.as_deref().map(to_json), None),
            Stop::Failed(error, _) | Stop::Closed(_, error) => (None, Some(error)),
            Stop::Suspended(_) | Stop::Abandoned => (None, Some(cut_off())),
        };
        let is_unsent = |it: &RehearsedAction| it.action.status == ActionStatus::NotSent;
        let outcome = match &error {
            None => RehearsalOutcome::Passes,
            Some(_) if actions.iter().any(is_unsent) => RehearsalOutcome::Unknown,
            Some(_) => RehearsalOutcome::Fails,
        };
        // Code that stopped short may well have gone on to make the writes that it did not reach.
        if error.is_none() || lists_unreached {
            for (ask, outcome) in execution.dropped_writes() {
                let action = action_view(ask, Some(outcome), 1, now);
                actions.extend(action.map(|it| with_change(it, Change::Dropped)));
            }
        }
        RehearsedRun {
            outcome,
            error,
            output,
            steps: history.steps,
            actions,
            logs: history.logs,
            ..report
        }
    }

    fn action(&self, execution: &Execution, op: OpId, now: Time) -> Option<RehearsedAction> {
        let (ask, outcome) = execution.answered_action(op)?;
        let Some(permit) = self.permitted.get(&op) else {
            let mut action = action_view(ask, Some(outcome), 1, now)?;
            action.reused = true;
            // The journal also gives again a failure that the script caught.
            return Some(match action.status {
                ActionStatus::Completed => with_change(action, Change::Same),
                _ => with_change(action, Change::New),
            });
        };
        let mut action = action_view(ask, Some(outcome).filter(|_| self.is_sent(permit)), 1, now)?;
        if !self.is_sent(permit) {
            action.status = ActionStatus::NotSent;
        }
        Some(match &permit.replaces {
            Some(sent) => RehearsedAction {
                diff: Some(diff::between(&sent.request, &action.request)),
                ..with_change(action, Change::Changed)
            },
            None => RehearsedAction {
                failed_before: self.failed_writes.get(&permit.key).cloned(),
                ..with_change(action, Change::New)
            },
        })
    }
}

impl Effects for StubEffects {
    async fn clear(&mut self, _: &mut Execution, _: &mut [Permitted]) -> Option<Stop> {
        None
    }

    async fn save(&mut self, _: &mut Execution) -> Option<Stop> {
        None
    }

    fn stand_in(&mut self, action: &dyn Action, permit: &Permit) -> Option<Outcome> {
        self.permitted.insert(permit.id, permit.clone());
        (!self.is_sent(permit)).then(|| action.placeholder())
    }

    fn is_real(&self) -> bool {
        false
    }

    fn asked(&mut self, op: OpId) {
        // A pass that starts again after its worker died asks under the same numbers.
        if !self.asked.contains(&op) {
            self.asked.push(op);
        }
    }
}
