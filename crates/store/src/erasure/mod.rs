//! Erasure: its jobs, finding what they cover, removing it, and remembering that it is gone.

pub mod jobs;
pub mod removal;
pub mod search;
pub mod tombstones;
