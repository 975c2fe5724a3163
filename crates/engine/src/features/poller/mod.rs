//! Asks APIs for new items, and makes events of them.

pub(crate) mod job;
pub(crate) mod poll;
pub(crate) mod state;
