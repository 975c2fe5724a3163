//! The journal: what a chain has done, and so what a retry must not do again.
//!
//! It is a list of [`Record`]s that only grows. [`Journal`] folds them into what is known, and
//! [`Execution`] plays one pass of a script against that, deciding for each request whether it is
//! answered from the record or done live. [`History`] folds the same records for people to read.
//!
//! Three rules make retries safe:
//!
//! 1. A write's [`Record::Issued`] is on disk before the write is sent, and so is every record before it.
//! 2. The *horizon* is the moment when the last completed or unknown write, or completed step, was
//!    issued. All that the script had seen by then may have shaped that write, so it is given again,
//!    in the same order. All that it saw later is forgotten, apart from completed writes and steps.
//! 3. A write that matches nothing is not sent while a completed one to the same target is unmatched.

mod entry;
mod execution;
mod fold;
mod history;
mod inherit;
mod record;

pub use self::execution::{Execution, OnChange, Permit, Policy};
pub use self::fold::Journal;
pub use self::history::{History, action_view, shown_text, to_json};
pub use self::record::*;
