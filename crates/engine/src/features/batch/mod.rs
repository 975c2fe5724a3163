//! Bulk replay and bulk retry. A batch goes through these modules in order:
//!
//! 1. `survey` counts the chains that a filter selects, for the preview.
//! 2. `batches` stores the batch that a person then starts, and takes their commands.
//! 3. `listing` is the job that stores its members, a chunk at a time.
//! 4. `feed` starts the next members whenever the hook's dispatcher has slots to spare.
//! 5. `listing` clears away the members that a cancelled or stopped batch never sent.
//!
//! Its tally follows its runs in the hook's transaction, as they end.

pub(crate) mod batches;
pub(crate) mod feed;
pub(crate) mod listing;
pub(crate) mod survey;
