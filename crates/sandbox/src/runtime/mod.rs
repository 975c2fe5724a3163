//! Executes one script in one QuickJS runtime.
//!
//! The script API has two halves. The libraries in `js/` give it its shape. They call the
//! `natives`, which check arguments and record requests in the `host`. Runtimes are reused, and
//! `pooled` explains how each run still starts from the same heap.

mod budget;
mod bytecode;
mod convert;
mod draws;
mod execution;
mod failure;
mod heap;
mod host;
mod image;
mod intrinsics;
mod json;
mod library;
mod logs;
mod natives;
mod pool;
mod pooled;
mod program;
mod scopes;

pub use budget::Budget;
pub use execution::Execution;
pub use pool::RuntimePool;
pub use program::CachedProgram;
