//! One script in one QuickJS runtime.
//!
//! The script API has two halves. The libraries in `js/` give it its shape, and call the
//! `natives`, which check arguments and record requests in the `host`. A `slot` holds the runtime,
//! and puts its `heap` back from an `image` for each run.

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
mod scopes;
mod slot;
mod spares;

pub use budget::Budget;
pub use bytecode::Loaded;
pub use execution::Execution;
pub use spares::Spares;
