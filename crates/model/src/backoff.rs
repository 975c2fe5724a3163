//! The retry schedule: when a failed run is tried again.

use std::time::Duration;

use crate::config::HookConfig;
use crate::journal::{Failure, FailureKind};
use crate::{Period, Time};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

/// The default delays, in seconds. They add up to 7 days.
const CURVE: [u64; 26] = [
    2,
    5,
    13,
    40,
    MINUTE,
    3 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    25 * MINUTE,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    5 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    12 * HOUR,
    24 * HOUR,
];
const LONGEST_THROTTLE: Duration = Duration::from_secs(24 * HOUR);
const LONGEST_RETRY_AFTER: Duration = Period::days(7).0;

/// A run's progress through its retry schedule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Backoff {
    /// The number of delays that the run has used.
    pub spent: u32,
    /// When the last delay would end, as estimated at the first failure.
    pub ends_at: Option<Time>,
    /// When the current series of rate-limited attempts began.
    pub throttled_since: Option<Time>,
    /// Whether the attempt was brought forward because its destination recovered. Such an attempt uses no delay.
    pub early: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NextAttempt {
    pub at: Time,
    pub backoff: Backoff,
    /// The next attempt may be brought forward if this destination recovers.
    pub waits_for: Option<String>,
}

/// `jitter`, from 0 to 1, moves a default delay by up to a tenth either way.
fn delay(hook: &HookConfig, index: u32, jitter: f64) -> Option<Duration> {
    match &hook.retry {
        Some(delays) => delays.get(index as usize).map(|delay| delay.0),
        None => CURVE
            .get(index as usize)
            .map(|seconds| Duration::from_secs(*seconds).mul_f64(0.9 + jitter / 5.0)),
    }
}

impl Backoff {
    /// Schedules the attempt that follows `failure`. Returns `None` if the run is not to be retried.
    pub fn after(
        self,
        failure: &Failure,
        hook: &HookConfig,
        now: Time,
        jitter: f64,
    ) -> Option<NextAttempt> {
        let asked = failure
            .retry_after_ms
            .map(|ms| Duration::from_millis(ms).min(LONGEST_RETRY_AFTER));
        match failure.kind {
            FailureKind::Refused => None,
            FailureKind::RateLimited if !hook.rate_limit_handling => None,
            FailureKind::RateLimited => self.after_throttle(asked, now, jitter),
            FailureKind::Unavailable | FailureKind::Unknown => {
                let index = self.spent.saturating_sub(self.early.into());
                let wait = delay(hook, index, jitter)?.max(asked.unwrap_or_default());
                let rest = || {
                    (index + 1..)
                        .map_while(|later| delay(hook, later, 0.5))
                        .sum::<Duration>()
                };
                let ends_at = Some(self.ends_at.unwrap_or_else(|| now + wait + rest()));
                let may_start_early = asked.is_none() && !self.early;
                let waits_for = failure.down.as_ref().filter(|_| may_start_early);
                Some(NextAttempt {
                    at: now + wait,
                    backoff: Self {
                        spent: index + 1,
                        ends_at,
                        throttled_since: None,
                        early: false,
                    },
                    // If an early attempt fails too, the fault may be the run's own, so it waits out the whole delay.
                    waits_for: waits_for.cloned(),
                })
            }
        }
    }

    fn after_throttle(
        self,
        asked: Option<Duration>,
        now: Time,
        jitter: f64,
    ) -> Option<NextAttempt> {
        let since = self.throttled_since.unwrap_or(now);
        let so_far = now.since(since);
        let guess = || {
            so_far
                .clamp(Duration::from_secs(1), Duration::from_secs(10 * MINUTE))
                .mul_f64(1.0 + jitter / 2.0)
        };
        let wait = asked.unwrap_or_else(guess).max(Duration::from_millis(100));
        (so_far + wait <= LONGEST_THROTTLE).then(|| NextAttempt {
            at: now + wait,
            backoff: Self {
                throttled_since: Some(since),
                ..self
            },
            waits_for: None,
        })
    }

    /// Makes the next attempt the last, for a run that was held back until its schedule ended.
    pub fn exhausted(self) -> Self {
        Self {
            spent: u32::MAX - 1,
            early: false,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::from_ms(1_800_000_000_000);

    /// The times of all retries of a run that always fails in this way.
    fn retries(failure: &Failure, hook: &HookConfig, jitter: f64) -> Vec<Duration> {
        let first = Backoff::default().after(failure, hook, START, jitter);
        let attempts = std::iter::successors(first, |last| {
            last.backoff.after(failure, hook, last.at, jitter)
        });
        attempts.map(|attempt| attempt.at.since(START)).collect()
    }

    fn failure(kind: FailureKind, retry_after_ms: Option<u64>) -> Failure {
        Failure {
            retry_after_ms,
            ..Failure::new(kind, "x", "x")
        }
    }

    #[test]
    fn the_curve_starts_in_seconds_and_ends_after_seven_days() {
        let down = failure(FailureKind::Unavailable, None);
        let times = retries(&down, &HookConfig::default(), 0.5);
        assert_eq!(
            (times[0], times[25]),
            (Duration::from_secs(2), Period::days(7).0)
        );
        for (jitter, hours) in [(0.0, 151), (1.0, 184)] {
            let times = retries(&down, &HookConfig::default(), jitter);
            assert_eq!(times.last().unwrap().as_secs() / HOUR, hours);
        }
    }

    #[test]
    fn retry_after_lengthens_a_delay_and_never_shortens_one() {
        let hook = HookConfig {
            retry: Some(vec![Period::seconds(1), Period::seconds(60)]),
            ..HookConfig::default()
        };
        let times = retries(&failure(FailureKind::Unavailable, Some(5_000)), &hook, 0.0);
        assert_eq!(times, [Duration::from_secs(5), Duration::from_secs(65)]);
    }

    #[test]
    fn rate_limits_spend_no_delay_and_end_after_a_day() {
        let hook = HookConfig {
            retry: Some(Vec::new()),
            ..HookConfig::default()
        };
        let limited = failure(FailureKind::RateLimited, Some(3_600_000));
        assert_eq!(retries(&limited, &hook, 0.0).len(), 24);
        let unhandled = HookConfig {
            rate_limit_handling: false,
            ..hook
        };
        assert_eq!(retries(&limited, &unhandled, 0.0), []);
    }

    #[test]
    fn an_early_attempt_spends_no_delay_and_happens_once() {
        let down = Failure {
            down: Some("http://app".to_owned()),
            ..failure(FailureKind::Unavailable, None)
        };
        let early = Backoff {
            spent: 3,
            early: true,
            ..Backoff::default()
        };
        let next = early
            .after(&down, &HookConfig::default(), START, 0.5)
            .unwrap();
        assert_eq!((next.backoff.spent, next.waits_for), (3, None));
    }
}
