//! Compares a provider's records with the events received, and makes an event of each gap.
//!
//! A reconciliation's job holds only what was asked for. It `plan`s a window for each account and type, and reads those
//! a page at a time. Recovering a gap twice is impossible, so after a crash the job simply begins again.

pub(crate) mod account;
pub(crate) mod gaps;
pub(crate) mod job;
pub(crate) mod order;
pub(crate) mod outcome;
pub(crate) mod plan;
pub(crate) mod reconciliations;
pub(crate) mod schedule;
pub(crate) mod scheduler;
