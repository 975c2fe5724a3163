//! Our estimate of a shop's rate budget, so that requests wait here instead of being throttled there.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug)]
pub(super) struct Bucket {
    size: f64,
    per_second: f64,
    /// The level is negative while requests are waiting for points that have yet to be restored.
    level: f64,
    at: Instant,
    /// The cost of the requests that have been let through and not yet answered.
    promised: f64,
}

impl Bucket {
    pub fn new(size: f64, per_second: f64, now: Instant) -> Self {
        Self {
            size,
            per_second,
            level: size,
            at: now,
            promised: 0.0,
        }
    }

    pub fn size(&self) -> f64 {
        self.size
    }

    pub fn per_second(&self) -> f64 {
        self.per_second
    }

    /// How long until the bucket holds `cost`.
    pub fn wait_for(&mut self, cost: f64, now: Instant) -> Duration {
        let restored = now.duration_since(self.at).as_secs_f64() * self.per_second;
        self.level = (self.level + restored).min(self.size);
        self.at = now;
        Duration::try_from_secs_f64((cost.min(self.size) - self.level) / self.per_second)
            .unwrap_or_default()
    }

    pub fn promise(&mut self, cost: f64) {
        self.level -= cost;
        self.promised += cost;
    }

    /// Notes that a request for which `cost` was promised has ended.
    pub fn settle(&mut self, cost: f64) {
        self.promised = (self.promised - cost).max(0.0);
    }

    /// Adopts Shopify's own figures, which also reflect the app's other requests.
    pub fn observe(&mut self, size: f64, available: f64, per_second: f64, now: Instant) {
        if size > 0.0 && per_second > 0.0 {
            *self = Self {
                size,
                per_second,
                level: available - self.promised,
                at: now,
                promised: self.promised,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_queue_for_points_as_they_are_restored() {
        let now = Instant::now();
        let mut bucket = Bucket::new(1_000.0, 100.0, now);
        bucket.observe(1_000.0, 50.0, 100.0, now);
        let mut next = || {
            let wait = bucket.wait_for(50.0, now);
            bucket.promise(50.0);
            wait.as_millis()
        };
        assert_eq!([next(), next(), next()], [0, 500, 1_000]);
    }
}
