//! Every SQL statement, once, for SQLite and PostgreSQL.
//!
//! Store logic is plain functions over a [`Tx`]. Callers hand closures to a [`Store`], so no
//! transaction spans an await.

pub mod accounts;
pub mod alerts;
pub mod audit;
pub mod backup;
pub mod batches;
pub mod catalog;
mod codes;
mod db;
pub mod erasure;
mod error;
pub mod events;
pub mod facts;
mod fairness;
mod group;
pub mod jobs;
pub mod journal;
pub mod locks;
mod meta;
mod migrations;
pub mod nodes;
pub mod packing;
pub mod quarantine;
pub mod queue;
pub mod reconciliations;
pub mod recoveries;
pub mod relay;
pub mod retention;
pub mod runs;
pub mod sessions;
mod store;
pub mod stubs;
pub mod symptoms;
pub mod tokens;
pub mod traffic;
mod tx;
pub mod usage;
mod value;
pub mod vitals;

pub use error::{Error, Result};
pub use group::{Group, Work};
pub use store::{Database, Store};
pub use tx::Tx;
