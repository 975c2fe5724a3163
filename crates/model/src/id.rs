//! Ids: 63-bit numbers that sort by creation time, shown with a prefix such as `run_`.
//!
//! From the top: 42 bits of milliseconds since 2025, 10 bits that tell nodes apart, and an 11-bit
//! counter. An id thus needs no trip to the database, and a range of times is a range of ids.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering};

use utoipa::ToSchema;

use crate::Time;
use crate::named::serde_as_string;

const EPOCH_MS: i64 = 1_735_689_600_000;
const COUNTER_BITS: u32 = 11;
const NODE_BITS: u32 = 10;
const TIME_SHIFT: u32 = COUNTER_BITS + NODE_BITS;
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGITS: usize = 13;

/// How many nodes can make ids at once.
pub const NODE_NUMBERS: i64 = 1 << NODE_BITS;

/// Makes ids that rise, even when the clock steps back.
#[derive(Debug)]
pub struct IdSource {
    node: AtomicI64,
    /// The time and counter of the last id.
    last: AtomicI64,
}

impl IdSource {
    pub fn new(node: i64) -> Self {
        Self {
            node: AtomicI64::new(node % NODE_NUMBERS),
            last: AtomicI64::new(0),
        }
    }

    /// Changes the node number of later ids. It skips a millisecond, so that ids still rise if the new number is lower.
    pub fn renumber(&self, node: i64) {
        self.last.fetch_add(1 << COUNTER_BITS, Ordering::Relaxed);
        self.node.store(node % NODE_NUMBERS, Ordering::Relaxed);
    }

    pub fn next<T: From<i64>>(&self, now: Time) -> T {
        self.last
            .fetch_max(since_epoch(now) << COUNTER_BITS, Ordering::Relaxed);
        let tick = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        let counter = tick & ((1 << COUNTER_BITS) - 1);
        let node = self.node.load(Ordering::Relaxed);
        T::from((tick >> COUNTER_BITS) << TIME_SHIFT | node << COUNTER_BITS | counter)
    }
}

fn since_epoch(time: Time) -> i64 {
    time.ms()
        .saturating_sub(EPOCH_MS)
        .clamp(0, i64::MAX >> TIME_SHIFT)
}

fn decode(digits: &str) -> Option<i64> {
    if digits.len() != DIGITS {
        return None;
    }
    digits.bytes().try_fold(0i64, |number, digit| {
        let value = ALPHABET.iter().position(|each| *each == digit)?;
        number.checked_mul(32)?.checked_add(value as i64)
    })
}

macro_rules! public_id {
    ($name:ident, $prefix:literal, $what:literal) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(pub i64);

        impl $name {
            pub fn created_at(self) -> Time {
                Time::from_ms((self.0 >> TIME_SHIFT) + EPOCH_MS)
            }

            /// No id made at or after `time` is lower than this.
            pub fn first_at(time: Time) -> Self {
                Self(since_epoch(time) << TIME_SHIFT)
            }
        }

        impl From<i64> for $name {
            fn from(number: i64) -> Self {
                Self(number)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let digit = |index: usize| ALPHABET[(self.0 >> (5 * index) & 31) as usize];
                let mut text = String::from($prefix);
                text.extend((0..DIGITS).rev().map(digit).map(char::from));
                f.pad(&text)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let lowercase = text.trim().to_ascii_lowercase();
                let number = lowercase.strip_prefix($prefix).and_then(decode);
                number.map(Self).ok_or_else(|| {
                    format!(
                        "{text:?} is not {} id, which is {} and {DIGITS} letters or digits",
                        $what, $prefix
                    )
                })
            }
        }

        serde_as_string!($name);
    };
}

public_id!(EventId, "evt_", "an event");
public_id!(RunId, "run_", "a run");
public_id!(BatchId, "bat_", "a batch");
public_id!(QuarantineId, "qua_", "a quarantine");
public_id!(ReconciliationId, "rec_", "a reconciliation");
public_id!(RecoveryId, "rcv_", "a recovery");
public_id!(AlertId, "alt_", "an alert");
public_id!(AuditId, "aud_", "an audit");
public_id!(TokenId, "tok_", "a token");
public_id!(ErasureId, "era_", "an erasure");

macro_rules! internal_id {
    ($($name:ident),+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub i64);

        impl From<i64> for $name {
            fn from(number: i64) -> Self {
                Self(number)
            }
        }
    )+};
}

internal_id!(WorkspaceId, SourceId, HookId, NodeId);

impl WorkspaceId {
    pub const DEFAULT: Self = Self(1);
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time::from_ms(1_800_000_000_000);

    #[test]
    fn ids_rise_when_the_counter_overflows_and_the_clock_steps_back() {
        let source = IdSource::new(7);
        let mut ids: Vec<RunId> = (0..5_000).map(|_| source.next(NOW)).collect();
        ids.push(source.next(Time::from_ms(NOW.ms() - 60_000)));
        assert!(ids.is_sorted_by(|a, b| a < b && a.to_string() < b.to_string()));
    }

    #[test]
    fn an_id_tells_its_time_and_reads_back_in_any_case() {
        let id: EventId = IdSource::new(1023).next(NOW);
        assert_eq!(id.created_at(), NOW);
        assert!(
            EventId::first_at(NOW) <= id && id < EventId::first_at(Time::from_ms(NOW.ms() + 1))
        );
        assert_eq!(id.to_string().to_uppercase().parse(), Ok(id));
    }

    #[test]
    fn other_text_is_not_an_id() {
        for text in [
            "evt_1NG8Du2eZvKYlo2CUI79vXWy",
            "evt_zzzzzzzzzzzzz",
            "run_0000000000001",
            "",
        ] {
            assert!(text.parse::<EventId>().is_err(), "{text}");
        }
    }
}
