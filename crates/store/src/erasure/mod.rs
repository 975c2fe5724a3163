//! Erasure: finding what it covers, removing it, and remembering that it is gone.

pub mod removal;
pub mod search;
pub mod tombstones;
