//! Rehook's types and rules, with no I/O.

pub mod api;
pub mod backoff;
pub mod batch;
pub mod config;
mod digest;
pub mod eligibility;
pub mod event;
mod fair_queue;
mod filter;
pub mod header;
mod id;
pub mod journal;
pub mod mask;
mod named;
pub mod pace;
pub mod plan;
mod problem;
mod run;
pub mod script;
mod secret;
pub mod stored;
mod time;
pub mod traffic;
pub mod typography;
mod units;

pub use digest::digest;
pub use fair_queue::FairQueue;
pub use filter::Filter;
pub use id::{
    AlertId, AuditId, BatchId, ErasureId, EventId, HookId, IdSource, NODE_NUMBERS, NodeId,
    QuarantineId, ReconciliationId, RecoveryId, RunId, SourceId, TokenId, WorkspaceId,
};
pub use problem::Problem;
pub use run::{Lane, Mode, Origin, RunError, RunStatus};
pub use secret::Secret;
pub use time::{Edge, Time};
pub use units::{Period, Rate, Size};
