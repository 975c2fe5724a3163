//! Removes personal data on request.

use crate::Engine;

pub(crate) fn start(_: &Engine) {}
