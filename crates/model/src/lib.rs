//! Rehook's types and rules, with no I/O.

pub mod api;
pub mod config;
mod digest;
pub mod eligibility;
mod filter;
mod id;
mod named;
pub mod plan;
mod problem;
mod run;
pub mod script;
mod secret;
mod time;
mod units;

pub use digest::digest;
pub use filter::Filter;
pub use id::{
    AuditId, BatchId, EventId, HookId, IdSource, NODE_NUMBERS, NodeId, RunId, SourceId, WorkspaceId,
};
pub use problem::Problem;
pub use run::{Lane, Mode, Origin, RunError, RunStatus};
pub use secret::Secret;
pub use time::{Edge, Time};
pub use units::{Period, Rate, Size};
