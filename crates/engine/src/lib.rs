//! Ingest, dispatch, actions, replay and batches: all of Rehook's behaviour.
//!
//! The engine is in four layers. A module uses only its own layer and those below it, and no modules use each other in
//! a circle. `tests/layers.rs` checks both.
//!
//! ```text
//! app        builds the parts, starts and stops them; gives `web` its handles
//! features   recovery > reconcile, batch, receive; poller, dry runs, queries, erasure, retention, alerts, backup, …
//! runtime    dispatch > execute (forward, script) > actions (http, shopify, email, call)
//! base       ingest, runs, catalog, jobs, access, metrics, the database and the clock
//! ```

mod app;
mod base;
#[cfg(test)]
mod encodings;
mod features;
mod runtime;

pub use rehook_store::Database;

pub use self::app::engine::Engine;
pub use self::app::parts::Options;
pub use self::base::access::{Access, Caller};
pub use self::base::clock::Clock;
pub use self::base::error::{Error, Result};
pub use self::base::ingest::event::LARGEST_BODY;
pub use self::base::metrics::counters::ConnectionCounts;
pub use self::features::auth::{SESSION_LIFE, pass_of};
pub use self::features::backup;
pub use self::features::batch::batches::BatchCommand;
pub use self::features::manage::checks::check;
pub use self::features::queries::archive::Archive;
pub use self::features::receive::judge::Accepted;
