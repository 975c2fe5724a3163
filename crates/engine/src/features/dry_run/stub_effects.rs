//! Stands in for the outside world in a dry run, and reports what it was asked to do.

use std::collections::HashMap;

use rehook_model::api::{ActionStatus, Change, RehearsalOutcome, RehearsedAction, RehearsedRun};
use rehook_model::journal::{Execution, History, Key, Outcome, Permit, action_view, to_json};
use rehook_model::script::OpId;
use rehook_model::{RunError, RunId, Time};

use super::diff;
use crate::runtime::actions::action::Action;
use crate::runtime::execute::effects::{Effects, Permitted, Stop};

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
        let mut actions: Vec<_> = self
            .asked
            .iter()
            .filter_map(|op| self.action(&execution, *op, now))
            .collect();
        let (output, error) = match stop {
            Stop::Returned(output) => (output.as_deref().map(to_json), None),
            Stop::Failed(error, _) | Stop::Closed(_, error) => (None, Some(error)),
            Stop::Suspended(_) | Stop::Abandoned => (
                None,
                Some(RunError::new("internal_error", "the rehearsal was cut off")),
            ),
        };
        let outcome = match &error {
            None => RehearsalOutcome::Passes,
            Some(_)
                if actions
                    .iter()
                    .any(|it| it.action.status == ActionStatus::NotSent) =>
            {
                RehearsalOutcome::Unknown
            }
            Some(_) => RehearsalOutcome::Fails,
        };
        // Code that stopped short may well have gone on to make them.
        let dropped = execution
            .dropped_writes()
            .into_iter()
            .filter(|_| error.is_none() || lists_unreached);
        let dropped = dropped.filter_map(|(ask, outcome)| action_view(ask, Some(outcome), 1, now));
        actions.extend(dropped.map(|action| RehearsedAction {
            change: Change::Dropped,
            diff: None,
            failed_before: None,
            action,
        }));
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
            let action = action_view(ask, Some(outcome), 1, now)?;
            return Some(RehearsedAction {
                // The journal also gives again a failure that the script caught.
                change: match action.status {
                    ActionStatus::Completed => Change::Same,
                    _ => Change::New,
                },
                diff: None,
                failed_before: None,
                action: rehook_model::api::Action {
                    reused: true,
                    ..action
                },
            });
        };
        let mut action = action_view(ask, Some(outcome).filter(|_| self.is_sent(permit)), 1, now)?;
        if !self.is_sent(permit) {
            action.status = ActionStatus::NotSent;
        }
        let diff = permit
            .replaces
            .as_ref()
            .map(|sent| diff::between(&sent.request, &action.request));
        Some(RehearsedAction {
            change: if diff.is_some() {
                Change::Changed
            } else {
                Change::New
            },
            failed_before: (self.failed_writes.get(&permit.key).cloned())
                .filter(|_| diff.is_none()),
            diff,
            action,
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
