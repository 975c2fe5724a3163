//! Builds the parts, starts and stops them, and gives `web` a handle on each feature.

pub(crate) mod engine;
pub(crate) mod parts;
