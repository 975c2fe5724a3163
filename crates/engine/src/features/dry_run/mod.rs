//! Running code on events with nothing sent: rehearsals, forecasts and the Tester.

pub(crate) mod diff;
pub(crate) mod dry_runs;
pub(crate) mod player;
pub(crate) mod rehearsal;
pub(crate) mod stub_effects;
