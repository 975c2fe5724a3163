//! What this node counts, for Prometheus. Counts are kept by id, so no sender can add a series.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use rehook_model::{HookId, SourceId, Time};
use tokio::time::Instant;

const REPORT_EVERY: Duration = Duration::from_secs(10);
/// Well over the time in which a dead node's locks are released.
pub(crate) const LONGEST_CYCLE: Duration = Duration::from_secs(15);
/// The histograms' bounds, in seconds.
const BUCKETS: [f64; 12] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0,
];

pub(crate) const DELIVERY_RESULTS: [&str; 7] = [
    "stored",
    "duplicate",
    "handshake",
    "invalid_signature",
    "bad_request",
    "overloaded",
    "unavailable",
];
pub(crate) const ATTEMPT_OUTCOMES: [&str; 7] = [
    "succeeded",
    "failed",
    "cancelled",
    "unprocessed",
    "scheduled_retry",
    "waiting",
    "interrupted",
];

/// The listeners' connections, which the web layer counts.
#[derive(Default, Clone)]
pub struct ConnectionCounts {
    pub open: Gauge,
    pub shed: Counter,
}

pub(crate) struct Counters {
    pub deliveries: Mutex<HashMap<(SourceId, &'static str), u64>>,
    pub attempts: Mutex<HashMap<(HookId, &'static str), u64>>,
    pub misaddressed: Counter,
    pub answer_time: Histogram,
    pub commit_time: Histogram,
    pub connections: ConnectionCounts,
    /// The deliveries answered with 503 that the log has not been told of.
    unreported: AtomicU64,
    intake_failed_at: Mutex<Option<Instant>>,
    /// Since when each dispatcher has been trying to commit a cycle.
    cycles: Mutex<HashMap<HookId, Time>>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            deliveries: Mutex::default(),
            attempts: Mutex::default(),
            misaddressed: Counter::default(),
            answer_time: Histogram::new(BUCKETS),
            commit_time: Histogram::new(BUCKETS),
            connections: ConnectionCounts::default(),
            unreported: AtomicU64::new(0),
            intake_failed_at: Mutex::default(),
            cycles: Mutex::default(),
        }
    }
}

impl Counters {
    pub fn count_attempt(&self, hook: HookId, outcome: &'static str) {
        *self.attempts.lock().entry((hook, outcome)).or_default() += 1;
    }

    pub fn count_delivery(&self, source: SourceId, result: &'static str, took: Duration) {
        *self.deliveries.lock().entry((source, result)).or_default() += 1;
        self.answer_time.observe(took.as_secs_f64());
        if matches!(result, "overloaded" | "unavailable") {
            self.unreported.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// `took` is `None` if the group of deliveries could not be stored.
    pub fn intake_ended(&self, took: Option<Duration>) {
        *self.intake_failed_at.lock() = took.is_none().then(Instant::now);
        if let Some(took) = took {
            self.commit_time.observe(took.as_secs_f64());
        }
    }

    pub fn has_intake_failed(&self, within: Duration) -> bool {
        self.intake_failed_at
            .lock()
            .is_some_and(|at| at.elapsed() < within)
    }

    pub fn cycle_began(&self, hook: HookId, now: Time) {
        self.cycles.lock().entry(hook).or_insert(now);
    }

    pub fn cycle_committed(&self, hook: HookId) {
        self.cycles.lock().remove(&hook);
    }

    pub fn stuck_hooks(&self, now: Time) -> usize {
        let is_stuck = |since: &&Time| now.since(**since) > LONGEST_CYCLE;
        self.cycles.lock().values().filter(is_stuck).count()
    }
}

/// Logs one line for all the refusals of a while, as a line for each would add to the overload.
pub(crate) async fn report_refusals(metrics: Arc<Counters>) {
    let mut shed_before = 0;
    loop {
        tokio::time::sleep(REPORT_EVERY).await;
        let seconds = REPORT_EVERY.as_secs();
        let deliveries = metrics.unreported.swap(0, Ordering::Relaxed);
        if deliveries > 0 {
            tracing::warn!(deliveries, seconds, "deliveries were answered with 503");
        }
        let shed = metrics.connections.shed.get();
        let connections = shed - std::mem::replace(&mut shed_before, shed);
        if connections > 0 {
            tracing::warn!(
                connections,
                seconds,
                "idle and slow connections were closed to stay within max_connections"
            );
        }
    }
}
