//! What executes a hook's code. It holds no rules: the runner and the journal decide what is done.

use std::future::Future;

use rehook_model::script::{Answer, OpId, Start, Turn};
use rehook_sandbox::{Lost, Sandbox, Script};

use crate::base::Result;

pub(crate) trait Executor: Sync {
    /// Starts the code from the top. Dropping the session stops it.
    fn start(&self, start: Start) -> impl Session;
}

/// One pass of the code, which works in lockstep with the runner.
pub(crate) trait Session: Send {
    /// Waits until the code can do nothing more, and gives what it did since the last answer.
    fn next_turn(&mut self) -> impl Future<Output = Result<Turn, Lost>> + Send;

    fn give(&mut self, id: OpId, answer: Answer);
}

/// Runs a script in this node's worker processes.
pub(crate) struct Sandboxed<'a>(pub &'a Sandbox, pub &'a Script);

impl Executor for Sandboxed<'_> {
    fn start(&self, start: Start) -> impl Session {
        self.0.start(self.1, start)
    }
}

impl Session for rehook_sandbox::Session {
    fn next_turn(&mut self) -> impl Future<Output = Result<Turn, Lost>> + Send {
        self.turn()
    }

    fn give(&mut self, id: OpId, answer: Answer) {
        self.answer(id, answer);
    }
}
