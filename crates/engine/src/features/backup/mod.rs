//! Backups, restores, and the move to PostgreSQL. None needs a server, and all block.

pub(crate) mod copy;
pub(crate) mod hold;

pub use rehook_store::backup::{Progress, Stage};

pub use self::copy::{Moved, Restored, Taken, move_to_postgres, restore, take};
pub use self::hold::{Held, HeldHook};
