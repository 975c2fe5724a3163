//! Finding and removing what has outlived its plan.

pub mod clock;
mod holds;
pub mod pruning;
mod removal;
pub mod sweep;

pub use self::holds::{
    AgedEvent, AgedRun, callers, has_run, lock_and_load, lock_event, superseding,
};
pub use self::removal::{
    free_pages, give_back_pages, hand_down_journal, keep, remember_runs, remove_payloads,
    remove_records, remove_runs,
};
