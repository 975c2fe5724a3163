//! What expiry last saw of the system's clock, kept so that a leap across a restart is noticed.

use std::time::Duration;

use rehook_model::Time;

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx, nodes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub at: Time,
    /// How much of the time before `at` does not count until `until`.
    pub doubted: Duration,
    pub until: Time,
}

impl Reading {
    pub fn first(at: Time) -> Self {
        Self {
            at,
            doubted: Duration::ZERO,
            until: at,
        }
    }

    fn rows(self) -> [(&'static str, i64); 3] {
        [
            ("clock.at", self.at.ms()),
            ("clock.doubted", self.doubted.as_millis() as i64),
            ("clock.until", self.until.ms()),
        ]
    }
}

/// Returns the stored reading. A database that has none gets `now`.
pub fn last_reading(tx: &mut Tx<'_>, now: Time) -> Result<Reading> {
    let rows = Reading::first(now).rows();
    let [at, doubted, until] = rows.map(|(name, value)| nodes::agree_on(tx, name, value));
    Ok(Reading {
        at: Time::from_ms(at?),
        doubted: Duration::from_millis(doubted?.unsigned_abs()),
        until: Time::from_ms(until?),
    })
}

pub fn save_reading(tx: &mut Tx<'_>, reading: Reading) -> Result<()> {
    let save = sql!("UPDATE meta SET value = ?2 WHERE name = ?1");
    for (name, value) in reading.rows() {
        tx.write(save, &params![name, value])?;
    }
    Ok(())
}
