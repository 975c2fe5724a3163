//! Runs what is due. Each hook has a *dispatcher*, a task of its own, so that none waits for another.
//!
//! A dispatcher works in *cycles*. Each is one transaction under the hook's lock, which stores the results of the
//! attempts that have ended, and claims due runs into the slots that are then free.

pub(crate) mod breaker;
pub(crate) mod claim;
pub(crate) mod cycle;
pub(crate) mod dispatcher;
pub(crate) mod run_stream;
pub(crate) mod supervisor;
