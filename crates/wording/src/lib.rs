//! How Rehook's types read to people, in errors, terminals and pages alike.

pub mod batch;
pub mod diff;
mod filter;
pub mod recovery;
mod refusal;
pub mod rehearsal;
pub mod text;

/// The traits that add wording to the model's types.
pub mod prelude {
    pub use crate::filter::FilterWords as _;
    pub use crate::recovery::{
        HookRecoveryWords as _, ObstacleWords as _, OutcomesWords as _, ReceiptWords as _,
        RecoveryWords as _, UnknownWords as _,
    };
    pub use crate::refusal::{ChainStateWords as _, RefusalWords as _};
    pub use crate::rehearsal::{
        ChangeWords as _, RehearsalWords as _, RehearsedRunWords as _, RepeatWords as _,
    };
}
