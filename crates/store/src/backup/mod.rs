//! Whole databases: into a backup, out of one, and from SQLite to PostgreSQL.
//!
//! A backup is a SQLite file with the store's own schema, whichever database it came from. All of
//! this blocks, and must not run on an async thread.

mod file;
pub(crate) mod marks;
mod progress;
mod restored;
mod snapshot;
mod tables;
mod unfinished;
mod write;

pub use self::progress::{Progress, Stage};
pub use self::restored::{note_deploy, note_restore, restored_at};
pub use self::snapshot::Snapshot;
pub use self::tables::Contents;
pub use self::unfinished::{Unfinished, unfinished};
pub use self::write::{Written, write};
