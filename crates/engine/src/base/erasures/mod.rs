//! Erasures as ingest needs to know them: asking for one, and keeping out what has been erased.

pub(crate) mod redaction;
pub(crate) mod scope;
pub(crate) mod state;
