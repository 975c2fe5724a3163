//! How fast a hook's runs may start: its rate, and the destinations that are down.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Rate, Time};

/// A destination is down after this many failures in a row.
const FAILURES_TO_BE_DOWN: u32 = 5;
const FIRST_PROBE: Duration = Duration::from_secs(1);
const SLOWEST_PROBE: Duration = Duration::from_secs(30);
const DRAIN_EVERY: Duration = Duration::from_millis(100);
const FIRST_DRAIN: u32 = 5;
const LARGEST_DRAIN: u32 = 200;
const MOST_DESTINATIONS: usize = 100;
/// A late wake-up may catch up on this much, so that a high rate is reached with a coarse timer.
const CATCH_UP_US: i64 = 20_000;

/// Spaces starts evenly.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Throttle {
    next_us: i64,
}

impl Throttle {
    fn first_free(self, rate: Rate, now: Time) -> i64 {
        let now_us = now.ms() * 1_000;
        let is_idle = self.next_us < now_us - CATCH_UP_US;
        // The cap forgets a wait that a slower rate left behind.
        match is_idle {
            true => now_us,
            false => self.next_us.min(now_us.saturating_add(rate.interval_us())),
        }
    }

    /// Returns how many runs may start now.
    pub fn room(self, rate: Option<Rate>, now: Time) -> u32 {
        let Some(rate) = rate else { return u32::MAX };
        match now.ms() * 1_000 - self.first_free(rate, now) {
            ..0 => 0,
            ahead => (ahead / rate.interval_us() + 1) as u32,
        }
    }

    pub fn spend(&mut self, rate: Option<Rate>, starts: usize, now: Time) {
        if let Some(rate) = rate.filter(|_| starts > 0) {
            let spent = rate.interval_us().saturating_mul(starts as i64);
            self.next_us = self.first_free(rate, now).saturating_add(spent);
        }
    }

    /// Returns when the next run may start.
    pub fn opens_at(self, rate: Option<Rate>, now: Time) -> Time {
        let Some(rate) = rate else { return now };
        Time::from_ms(self.first_free(rate, now).saturating_add(999) / 1_000)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Health {
    Failing { failures: u32 },
    Down { since: Time, probe_at: Time },
    Draining { size: u32, drain_at: Time },
}

/// What a destination's circuit breaker does next.
#[derive(Debug, Clone, PartialEq)]
pub enum BreakerStep {
    /// Let one held retry through.
    Probe(String),
    /// Bring this many retries forward.
    Drain(String, u32),
}

/// A hook's throttle, and the circuit breaker of each destination that is failing. It is stored in the hook's
/// row, so that all nodes share it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub throttle: Throttle,
    destinations: BTreeMap<String, Health>,
}

impl Pace {
    pub fn failed(&mut self, destination: &str, now: Time) {
        let failures = match self.destinations.get(destination) {
            Some(Health::Down { .. }) => return,
            Some(Health::Failing { failures }) => failures + 1,
            // A relapse: whatever is still held must not be forgotten.
            Some(Health::Draining { .. }) => FAILURES_TO_BE_DOWN,
            None => 1,
        };
        if self.destinations.len() >= MOST_DESTINATIONS && failures == 1 {
            self.destinations
                .retain(|_, health| !matches!(health, Health::Failing { .. }));
            if self.destinations.len() >= MOST_DESTINATIONS {
                return;
            }
        }
        let health = match failures {
            FAILURES_TO_BE_DOWN.. => Health::Down {
                since: now,
                probe_at: now + FIRST_PROBE,
            },
            _ => Health::Failing { failures },
        };
        self.destinations.insert(destination.to_owned(), health);
    }

    pub fn reached(&mut self, destination: &str, now: Time) {
        match self.destinations.get_mut(destination) {
            Some(Health::Failing { .. }) => drop(self.destinations.remove(destination)),
            Some(health @ Health::Down { .. }) => {
                *health = Health::Draining {
                    size: FIRST_DRAIN,
                    drain_at: now,
                }
            }
            Some(Health::Draining { .. }) | None => {}
        }
    }

    pub fn is_down(&self, destination: &str) -> bool {
        let health = self.destinations.get(destination);
        matches!(health, Some(Health::Down { .. }))
    }

    /// Returns the probes and drains that are due, and schedules each for its next time.
    pub fn take_due_steps(&mut self, now: Time) -> Vec<BreakerStep> {
        let due = |(destination, health): (&String, &mut Health)| match health {
            Health::Down { since, probe_at } if *probe_at <= now => {
                *probe_at = now + (now.since(*since) / 10).clamp(FIRST_PROBE, SLOWEST_PROBE);
                Some(BreakerStep::Probe(destination.clone()))
            }
            Health::Draining { size, drain_at } if *drain_at <= now => {
                let step = BreakerStep::Drain(destination.clone(), *size);
                *size = (*size + size.div_ceil(5)).min(LARGEST_DRAIN);
                *drain_at = now + DRAIN_EVERY;
                Some(step)
            }
            _ => None,
        };
        self.destinations.iter_mut().filter_map(due).collect()
    }

    /// Returns the destinations that are failing, down or being drained.
    pub fn destinations(&self) -> Vec<String> {
        self.destinations.keys().cloned().collect()
    }

    /// Forgets a destination that no retry waits for any more.
    pub fn forget(&mut self, destination: &str) {
        self.destinations.remove(destination);
    }

    pub fn next_step_at(&self) -> Option<Time> {
        let at = |health: &Health| match health {
            Health::Failing { .. } => None,
            Health::Down { probe_at: at, .. } | Health::Draining { drain_at: at, .. } => Some(*at),
        };
        self.destinations.values().filter_map(at).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(ms: i64) -> Time {
        Time::from_ms(1_800_000_000_000 + ms)
    }

    #[test]
    fn a_throttle_keeps_its_rate_whatever_the_timer() {
        for (per_second, every_ms) in [(10, 1), (10, 7), (5_000, 3)] {
            let rate = Some(Rate::per_second(f64::from(per_second)));
            let mut throttle = Throttle::default();
            let mut started = 0;
            for now in (0..10_000).step_by(every_ms).map(at) {
                let room = throttle.room(rate, now);
                throttle.spend(rate, room as usize, now);
                started += room;
            }
            let expected = per_second * 99 / 10..=per_second * 10;
            assert!(expected.contains(&started), "{started} at {per_second}/s");
        }
    }

    #[test]
    fn a_success_between_failures_keeps_a_destination_up() {
        let mut pace = Pace::default();
        for _ in 0..3 {
            (0..4).for_each(|_| pace.failed("app", at(0)));
            pace.reached("app", at(0));
        }
        assert_eq!(pace, Pace::default());
    }

    #[test]
    fn a_destination_that_is_down_is_probed_and_then_drained() {
        let mut pace = Pace::default();
        let probe = BreakerStep::Probe("app".into());
        let drain = |size| BreakerStep::Drain("app".into(), size);
        (0..5).for_each(|_| pace.failed("app", at(0)));
        assert_eq!(pace.take_due_steps(at(999)), []);
        assert_eq!(pace.take_due_steps(at(1_000)), [probe]);
        pace.reached("app", at(1_010));
        assert_eq!(pace.take_due_steps(at(1_010)), [drain(5)]);
        assert_eq!(pace.take_due_steps(at(1_110)), [drain(6)]);
    }
}
