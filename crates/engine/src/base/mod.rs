//! What every other part stands on: the database, the catalog, storing events, and moving runs on.

pub(crate) mod access;
pub(crate) mod blocking;
pub(crate) mod catalog;
pub(crate) mod clock;
pub(crate) mod db;
pub(crate) mod erasures;
pub(crate) mod error;
pub(crate) mod expiry_clock;
pub(crate) mod ingest;
pub(crate) mod jobs;
pub(crate) mod lease;
pub(crate) mod mail;
pub(crate) mod metrics;
pub(crate) mod permits;
pub(crate) mod runs;
pub(crate) mod scripts;
pub(crate) mod tasks;
pub(crate) mod transaction;
pub(crate) mod vault;
pub(crate) mod wakeups;

// The layers above use these everywhere. The modules of this one name each other directly.
pub(crate) use self::access::audit::audit;
pub(crate) use self::access::{Access, Caller, CallerDb};
pub(crate) use self::blocking::sized;
pub(crate) use self::catalog::{Catalog, Hook, Settings, Source, Workspace};
pub(crate) use self::clock::Clock;
pub(crate) use self::db::{Db, InTransaction};
pub(crate) use self::error::{Error, Result};
pub(crate) use self::jobs::{Job, JobRunner};
pub(crate) use self::runs::hook_transaction::HookTransaction;
pub(crate) use self::runs::transition::{Transition, Verdict, cancelled, refusal_error};
pub(crate) use self::tasks::{FailureLog, Tasks};
pub(crate) use self::transaction::{Node, Transaction};
