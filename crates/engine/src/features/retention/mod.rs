//! Removes what has outlived its plan, in steps too short to hold up a delivery.

pub(crate) mod pace;
pub(crate) mod pruning;
pub(crate) mod step;
pub(crate) mod sweep;
pub(crate) mod upkeep;
