//! Removes what has outlived its plan.

use crate::Engine;

pub(crate) fn start(_: &Engine) {}
