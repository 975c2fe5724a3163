//! What this node counts in memory.

pub(crate) mod counters;
pub(crate) mod traffic;
