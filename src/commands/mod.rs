//! One module for each command, and one for each kind of argument that several take.

pub mod alerts;
pub mod audit;
pub mod batch;
mod bulk;
pub mod deploy;
pub mod dev;
pub mod erase;
pub mod errors;
mod filter;
pub mod hooks;
pub mod init;
pub mod inspect;
pub mod list;
mod payload;
pub mod reconcile;
pub mod recover;
pub mod rehearse;
pub mod replay;
pub mod retry;
pub mod send;
pub mod serve;
pub mod sources;
mod subject;
pub mod tail;
pub mod test;
pub mod trigger;
