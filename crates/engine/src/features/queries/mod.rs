//! Reading runs and events.

pub(crate) mod archive;
pub(crate) mod events;
pub(crate) mod runs;
pub(crate) mod signatures;
