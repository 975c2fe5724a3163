//! The time that expiry goes by. Removal cannot be undone, so it does not follow a leap of the system's clock at once.
//!
//! A long stop looks the same as a leap, and only delays removal.

use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::Time;
use rehook_store::retention::clock::Reading;

use crate::base::clock::Clock;

const LONGEST_STEP: Duration = Duration::from_hours(24);
/// Long enough for someone to notice, after a weekend.
const DOUBTED_FOR: Duration = Duration::from_hours(3 * 24);

#[derive(Debug)]
pub(crate) struct ExpiryClock {
    clock: Clock,
    last: Mutex<Reading>,
}

impl ExpiryClock {
    pub fn new(clock: Clock, last: Reading) -> Self {
        let last = Mutex::new(last);
        Self { clock, last }
    }

    /// Must be asked more often than [`LONGEST_STEP`].
    pub fn now(&self) -> Time {
        let mut last = self.last.lock();
        let next = after(*last, self.clock.system_time());
        if next.doubted > last.doubted {
            tracing::warn!(
                from = %last.at,
                to = %next.at,
                "over a day has gone by unseen, which retention will not count for up to 3 days; \
                 if the system's clock is wrong, correct it and restart"
            );
        }
        *last = next;
        self.clock.at(next.at - next.doubted)
    }

    pub fn last_reading(&self) -> Reading {
        *self.last.lock()
    }
}

fn after(last: Reading, at: Time) -> Reading {
    let step = at.since(last.at);
    let taken_back = last.at.since(at);
    let mut doubted = last.doubted.saturating_sub(taken_back);
    let mut until = last.until.min(at + DOUBTED_FOR);
    if at >= until {
        doubted = Duration::ZERO;
    }
    if step > LONGEST_STEP {
        // If each step renewed the doubt, a server that runs every other day would never count a stop.
        if doubted.is_zero() {
            until = at + DOUBTED_FOR;
        }
        doubted += step;
    }
    Reading { at, doubted, until }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hour that expiry goes by, after the clock has shown each of these.
    fn believed<const N: usize>(hours: [u64; N]) -> [u64; N] {
        let start = Time::default();
        let mut last = Reading::first(start);
        hours.map(|hour| {
            last = after(last, start + Duration::from_hours(hour));
            (last.at - last.doubted).since(start).as_secs() / 3_600
        })
    }

    #[test]
    fn a_leap_counts_only_after_three_days() {
        let shown = [10, 9_000, 9_024, 9_048, 9_071, 9_072];
        assert_eq!(believed(shown), [10, 10, 34, 58, 81, 9_072]);
    }

    #[test]
    fn a_leap_that_is_corrected_never_counts() {
        assert_eq!(believed([10, 9_000, 9_001, 11, 12]), [10, 10, 11, 11, 12]);
    }

    #[test]
    fn a_server_that_runs_every_other_day_keeps_up() {
        assert_eq!(believed([48, 96, 144, 192, 240]), [0, 0, 96, 96, 192]);
    }

    #[test]
    fn a_server_that_runs_once_a_week_stays_one_week_behind() {
        assert_eq!(believed([168, 336, 504]), [0, 168, 336]);
    }
}
