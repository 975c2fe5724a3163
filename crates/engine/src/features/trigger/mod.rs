//! Starting a chain on request, through the API or the Tester.

pub(crate) mod input;
pub(crate) mod start;
