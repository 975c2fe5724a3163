//! One script in one QuickJS runtime.
//!
//! The script API has two halves. The libraries in `js/` give it its shape, and call the
//! `natives`, which check arguments and record requests in the `host`.

mod budget;
mod bytecode;
mod convert;
mod draws;
mod execution;
mod failure;
mod host;
mod intrinsics;
mod json;
mod library;
mod logs;
mod natives;
mod scopes;

pub use budget::Budget;
pub use bytecode::Loaded;
pub use execution::Execution;
