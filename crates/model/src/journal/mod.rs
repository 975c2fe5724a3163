//! The journal: what a chain has done, and so what a retry must not do again.
//!
//! The journal is an append-only list of [`Record`]s. [`Journal`] folds them into one entry for each
//! request. [`Execution`] plays a script against those entries, and decides for each request whether
//! it is answered from the journal or done live. [`History`] folds the same records for people to
//! read. None of them does any I/O: the engine's runner stores the records and sends the requests.
//!
//! # Terms
//!
//! - A *run* is one hook's handling of one event or call. A *chain* is a run and all its replays.
//! - An *attempt* is one try at a run. A retry is a new attempt of the same run.
//! - A *pass* is one execution of the script from the top, and starts with [`Record::Begin`]. An
//!   attempt has a further pass after each suspension (for a sleep or a call) and after each crash.
//! - A *request* ([`Ask`]) is anything that the script waits for. [`Class`] lists the kinds.
//! - A *scope* is the path of the steps that enclose a request. It is empty outside any step.
//! - A [`Key`] identifies a request across passes. It is a digest of the scope, the content, and the
//!   number of identical requests before it in the pass. A request *matches* the entry with its key.
//! - A *write* is a request that may change something outside the run, which includes a call to
//!   another hook. Its *idempotency key* is sent with it, and stays the same when it is retried.
//! - A *draw* is a clock reading or a random number that the script was given.
//! - An *anchor* is a write that took effect or may have, a completed step, or a sleep.
//! - The *horizon* is the position at which the last anchor was issued, or that of the last
//!   suspension if that is later.
//! - [`Consent`] is what a person allowed when starting an attempt: to send a write of unknown outcome
//!   again, to send a changed write, or to inherit the chain's completed writes. A run that does not
//!   inherit them is a *full replay*. It starts with no entries, and the earlier ones are set aside
//!   for a later run that does.
//!
//! # Invariants
//!
//! 1. A write's [`Record::Issued`] is on disk before the write is sent, and so is every record before
//!    it. A crash can therefore lose a write's outcome, but never the fact that it may have been sent.
//! 2. Every answer and draw before the horizon may have shaped an anchor, so each later pass is given
//!    them again, in the same order. What came after the horizon is forgotten when a pass begins,
//!    except for anchors and for what happened inside a completed step.
//! 3. A write that matches no entry is not sent while a write to the same target has taken effect and
//!    is unmatched, unless a person has allowed it. It would be that write again in a changed form.
//!
//! # The states of an entry
//!
//! ```text
//!                       +--> completed
//! Issued --> pending ---+--> unknown (writes only)
//!                       +--> failed --> retired (writes only)
//! ```
//!
//! - A *pending* entry has no outcome until [`Record::Settled`] gives it one. A later pass resumes a
//!   pending sleep, or a call whose child this run has started. A write that a crash left pending
//!   counts as unknown. Any other pending request is issued again.
//! - A *completed* entry answers its request in every later pass. It is forgotten if it is past the
//!   horizon and is no anchor, so a read after the last write is made afresh.
//! - An *unknown* write may have taken effect. It is sent again only if it is repeatable, the hook is
//!   `safe_to_rerun`, or a person has consented. Otherwise [`Execution::unknown_write`] fails the run.
//!   It remains an anchor even if a later send fails.
//! - A *failed* entry is issued again, with two exceptions. If the script caught the failure
//!   ([`Record::Delivered`] with no [`Record::Fatal`]) before the horizon, it is given that failure
//!   again, and the same holds for an unknown write. And a call whose child failed for good is tried
//!   again only in an attempt that a person started.
//! - A *retired* write is one that failed past the horizon. It answers nothing, and is kept only so
//!   that the next write to its target in its scope gets the same idempotency key. Any other entry
//!   that failed past the horizon is forgotten.
//!
//! Issuing a request again makes its entry pending again.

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
