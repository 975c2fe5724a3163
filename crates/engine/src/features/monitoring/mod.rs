//! What an operator's tools ask of a node: its readiness, its metrics, and the traffic over time.

pub(crate) mod exposition;
pub(crate) mod readiness;
pub(crate) mod sample;
pub(crate) mod stats;
