//! Making runs, moving them on, and finding them.

pub(crate) mod first_runs;
pub(crate) mod hook_transaction;
pub(crate) mod lookup;
pub(crate) mod transition;
pub(crate) mod view;
