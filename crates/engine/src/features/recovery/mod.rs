//! A whole outage in one request. The job goes through `sources` (release the quarantines, and reconcile), `resend` (replay
//! and retry, in batches) and `receipt` (account for every event of the window).

pub(crate) mod job;
pub(crate) mod receipt;
pub(crate) mod recoveries;
pub(crate) mod recovering;
pub(crate) mod resend;
pub(crate) mod sources;
