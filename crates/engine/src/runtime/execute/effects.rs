//! What differs between a real run and a dry run.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::journal::{Execution, Failure, Outcome, Permit};
use rehook_model::script::OpId;
use rehook_model::{RunError, RunStatus, Time};

use crate::runtime::actions::action::Action;

/// What a script waits for.
#[derive(Clone)]
pub(crate) enum Pending {
    Action(Arc<dyn Action>),
    Timer(Duration),
    Sleep,
}

/// Why a pass ended.
#[derive(Debug)]
pub(crate) enum Stop {
    Returned(Option<String>),
    /// The script failed. The second value is the failure of the action that caused it.
    Failed(RunError, Option<Failure>),
    Closed(RunStatus, RunError),
    Suspended(Time),
    /// This node cannot go on with the attempt.
    Abandoned,
}

/// A request that the journal has permitted.
#[derive(Clone)]
pub(crate) struct Permitted {
    pub permit: Permit,
    pub request: Pending,
    /// It fails with this instead of being done.
    pub refusal: Option<Failure>,
}

pub(crate) trait Effects: Send {
    /// Does what must come before the requests start. It may refuse some, and stop the pass.
    fn clear(
        &mut self,
        execution: &mut Execution,
        requests: &mut [Permitted],
    ) -> impl Future<Output = Option<Stop>> + Send;

    /// Stores the records so far.
    fn save(&mut self, execution: &mut Execution) -> impl Future<Output = Option<Stop>> + Send;

    /// Gives the outcome that stands in for the action, if it is not to be done.
    fn stand_in(&mut self, _: &dyn Action, _: &Permit) -> Option<Outcome> {
        None
    }

    /// In a run that is not real, sleeps end at once, and nothing is saved.
    fn is_real(&self) -> bool;

    /// The script has asked for an action, which may or may not be done live.
    fn asked(&mut self, _: OpId) {}
}
