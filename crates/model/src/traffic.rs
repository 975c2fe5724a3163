//! Counts of what happened in a stretch of time, which add up across stretches and nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::api::Interval;

/// A latency is rounded to the nearest step, which is within 4.5% of it.
const STEPS_IN_A_DOUBLING: f64 = 8.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub events: u64,
    pub runs: u64,
    pub failures: u64,
    /// How many took each step's time.
    latencies: BTreeMap<u16, u64>,
}

impl Traffic {
    pub fn add_latency(&mut self, took: Duration) {
        let ms = took.as_millis().max(1) as f64;
        let step = (ms.log2() * STEPS_IN_A_DOUBLING).round();
        *self.latencies.entry(step as u16).or_default() += 1;
    }

    pub fn add(&mut self, other: &Self) {
        self.events += other.events;
        self.runs += other.runs;
        self.failures += other.failures;
        for (step, count) in &other.latencies {
            *self.latencies.entry(*step).or_default() += count;
        }
    }

    fn percentile_ms(&self, percent: u64) -> Option<u64> {
        let rank = (self.latencies.values().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let (step, _) = self.latencies.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        })?;
        Some((f64::from(*step) / STEPS_IN_A_DOUBLING).exp2().round() as u64)
    }

    pub fn interval(&self, from: Time, length: Duration) -> Interval {
        Interval {
            from,
            to: from + length - Duration::from_millis(1),
            events: self.events,
            runs: self.runs,
            failures: self.failures,
            p50_ms: self.percentile_ms(50),
            p99_ms: self.percentile_ms(99),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn percentiles_of_merged_tallies_are_near_those_of_all_the_values() {
        assert_eq!(Traffic::default().percentile_ms(50), None);
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut parts = vec![Traffic::default(); 3];
            let mut all: Vec<u64> = (0..random.random_range(1..400))
                .map(|_| random.random_range(0.0..30.0f64).exp2() as u64)
                .collect();
            for ms in &all {
                parts[random.random_range(0..3)].add_latency(Duration::from_millis(*ms));
            }
            let mut merged = Traffic::default();
            parts.iter().for_each(|part| merged.add(part));
            all.sort_unstable();
            for percent in [50, 99] {
                let exact = all[(all.len() * percent).div_ceil(100) - 1];
                let found = merged.percentile_ms(percent as u64).unwrap();
                let off = found.abs_diff(exact);
                assert!(off as f64 <= exact as f64 * 0.045 + 0.5, "seed {seed}");
            }
        }
    }
}
