//! Removes personal data on request. The job `search`es for what its scope covers, and hands it to `removal` a chunk at a time.

pub(crate) mod erasures;
pub(crate) mod job;
pub(crate) mod removal;
pub(crate) mod search;
