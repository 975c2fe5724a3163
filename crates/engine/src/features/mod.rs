//! What users ask for. A feature's *handle* holds only what it needs, and `web` calls its methods.

pub(crate) mod alerts;
pub(crate) mod auth;
pub mod backup;
pub(crate) mod batch;
pub(crate) mod chains;
pub(crate) mod dry_run;
pub(crate) mod erasure;
pub(crate) mod manage;
pub(crate) mod monitoring;
pub(crate) mod poller;
pub(crate) mod queries;
pub(crate) mod receive;
pub(crate) mod reconcile;
pub(crate) mod recovery;
pub(crate) mod recovery_state;
pub(crate) mod retention;
pub(crate) mod scrubbing;
pub(crate) mod tokens;
pub(crate) mod trigger;
pub(crate) mod workspaces;
