//! The numbers that stand for states in columns, by name.
//!
//! A statement writes `status = {FAILED}`. The number has to be in its text, and not a parameter, for a partial
//! index to be used. `sql!` fills the names in at compile time, and `format!` captures them as it does any constant.

use rehook_model::event::Carries;
use rehook_model::{Lane, Origin, RunStatus};

use crate::queue::WaitReason;

macro_rules! codes {
    ($($name:ident = $value:expr,)+) => {
        $(pub(crate) const $name: i64 = $value as i64;)+
        const CODES: &[(&str, i64)] = &[$((concat!("{", stringify!($name), "}"), $name)),+];
    };
}

codes! {
    PENDING = RunStatus::Pending,
    RUNNING = RunStatus::Running,
    SCHEDULED_RETRY = RunStatus::ScheduledRetry,
    // Every status from this one up is that of a finished run.
    FINISHED = RunStatus::Succeeded,
    SUCCEEDED = RunStatus::Succeeded,
    FAILED = RunStatus::Failed,
    CANCELLED = RunStatus::Cancelled,
    UNPROCESSED = RunStatus::Unprocessed,
    WEBHOOK = Origin::Webhook,
    RECONCILED = Origin::Reconciled,
    CALLED = Origin::Called,
    TEST = Origin::Test,
    LIVE = Lane::Live,
    RETRY = Lane::Retry,
    BATCH = Lane::Batch,
    PARKED = Lane::Parked,
    NOT_WAITING = WaitReason::None,
    WOKEN = WaitReason::Woken,
    ASLEEP = WaitReason::Asleep,
    BLOCKED = WaitReason::Blocked,
    OCCURRENCE = Carries::Occurrence,
    WHOLE_STATE = Carries::WholeState,
    DELETION = Carries::Deletion,
    // These are the values of `events.removed`.
    EXPIRED = 0,
    ERASED = 1,
}

/// Replaces each name in `sql` with its digit, padded with spaces. An unknown name fails the build.
pub(crate) const fn filled_in<const N: usize>(sql: &str) -> [u8; N] {
    let sql = sql.as_bytes();
    let mut filled = [b' '; N];
    let mut at = 0;
    while at < N {
        let (byte, width) = match sql[at] {
            b'{' => code_at(sql.split_at(at).1),
            byte => (byte, 1),
        };
        filled[at] = byte;
        at += width;
    }
    filled
}

/// Returns the digit of the name that `sql` begins with, and the name's length.
const fn code_at(sql: &[u8]) -> (u8, usize) {
    let mut index = 0;
    loop {
        let (name, code) = CODES[index];
        if let Some((start, _)) = sql.split_at_checked(name.len())
            && start.eq_ignore_ascii_case(name.as_bytes())
        {
            assert!(code < 10);
            return (b'0' + code as u8, name.len());
        }
        index += 1;
    }
}
