//! Compiles and runs scripts in worker processes that have no network and no database.
//!
//! The server holds a [`Sandbox`], and talks to each execution through a [`Session`], in the
//! lockstep that [`rehook_model::script`] describes. A *turn* is all that a script does between two
//! answers.
//!
//! | Module | Process | Job |
//! |---|---|---|
//! | `pool` | server | Starts workers, and routes messages to and from them |
//! | `compile` | both | Follows imports in the server; parses in a worker of its own |
//! | `worker` | worker | Executes turns, and keeps one run from holding up the rest |
//! | `runtime` | worker | One QuickJS runtime, with the script API that `js/` completes |

mod compile;
mod limits;
mod pool;
mod runtime;
mod source_map;
mod wire;
mod worker;

pub use pool::{Lost, Sandbox, Script, Session};
pub use worker::worker_main;

/// A process that has this first argument must call [`worker_main`].
pub const WORKER_ARG: &str = "__script-worker";

/// The script API's TypeScript declarations, which a project gets as `rehook.d.ts`.
pub const TYPE_DECLARATIONS: &str = include_str!("../types/rehook.d.ts");
