//! Ingest, dispatch, actions, replay and batches: all of Rehook's behaviour.
//!
//! | Module | Job |
//! |---|---|
//! | `catalog` | What is deployed, and changing it |
//! | `ingest` | Verifies and stores events with their first runs; quarantines the rest |
//! | `poller` | Asks APIs for new items, and makes events of them |
//! | `reconcile` | Compares providers' records with what arrived, and recovers the gaps |
//! | `ledger` | Every later change to a hook's runs, under that hook's lock |
//! | `dispatch` | One task for each hook: stores what has ended, and claims what is due |
//! | `attempt` | One attempt of a forward or a script |
//! | `chains`, `batch` | Replay, retry and cancel, of one run or of many |
//! | `recovery` | A whole outage in one request, and its receipt |
//! | `rehearsal` | The script runner with nothing sent |
//! | `alerts` | Notices what needs a person, and tells them |
//! | `retention`, `erasure` | Removing data: when it is old, and on request |
//! | `access` | Workspaces, tokens, roles and plans |
//! | `log` | Reading runs and events |
//! | `stats` | Events, failures and latency over time |
//! | `backup` | Backups, restores, and the move to PostgreSQL |
//! | `metrics`, `readiness` | What an operator's tools ask of a node |

mod access;
mod alerts;
mod attempt;
pub mod backup;
mod batch;
mod catalog;
mod chains;
mod clock;
mod dispatch;
mod engine;
mod erasure;
mod error;
mod fairness;
mod ingest;
mod ledger;
mod log;
mod metrics;
mod poller;
mod readiness;
mod reconcile;
mod recovery;
mod rehearsal;
mod retention;
mod start;
mod stats;
mod vault;

pub use access::{Access, Caller, SESSION_LIFE, pass_of};
pub use batch::BatchCommand;
pub use catalog::check;
pub use clock::Clock;
pub use engine::{Engine, Options};
pub use error::{Error, Result};
pub use ingest::{Accepted, LARGEST_BODY};
pub use log::Archive;
pub use metrics::ConnectionCounts;
pub use rehook_store::Database;
