//! The leaky bucket of query cost.

use std::time::Instant;

use serde_json::{Value, json};

pub(crate) struct Budget {
    pub size: f64,
    per_second: f64,
    level: f64,
    at: Instant,
}

impl Budget {
    pub fn new(size: f64, per_second: f64) -> Self {
        Self {
            size,
            per_second,
            level: size,
            at: Instant::now(),
        }
    }

    pub fn available(&mut self) -> f64 {
        let now = Instant::now();
        let restored = now.duration_since(self.at).as_secs_f64() * self.per_second;
        self.level = (self.level + restored).min(self.size);
        self.at = now;
        self.level
    }

    pub fn spend(&mut self, points: f64) {
        self.level = (self.available() - points).max(0.0);
    }

    /// A reply's `extensions.cost`.
    pub fn report(&self, requested: u64, actual: Option<u64>) -> Value {
        json!({
            "requestedQueryCost": requested,
            "actualQueryCost": actual,
            "throttleStatus": {
                "maximumAvailable": self.size,
                "currentlyAvailable": self.level.floor(),
                "restoreRate": self.per_second,
            },
        })
    }
}
