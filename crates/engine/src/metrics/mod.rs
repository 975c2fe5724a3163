//! What this node counts, for Prometheus. Counts are kept by id, so no sender can add a series.

mod exposition;
mod sample;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use rehook_model::{HookId, Problem, RunStatus, SourceId};

use self::sample::Samples;
use crate::attempt::Ending;
use crate::ledger::Verdict;
use crate::{Accepted, Engine};

const REPORT_EVERY: Duration = Duration::from_secs(10);
/// In seconds.
const BUCKETS: [f64; 12] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0,
];

const DELIVERY_RESULTS: [&str; 7] = [
    "stored",
    "duplicate",
    "handshake",
    "invalid_signature",
    "bad_request",
    "overloaded",
    "unavailable",
];
const ATTEMPT_OUTCOMES: [&str; 7] = [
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

pub(crate) struct Metrics {
    deliveries: Mutex<HashMap<(SourceId, &'static str), u64>>,
    attempts: Mutex<HashMap<(HookId, &'static str), u64>>,
    misaddressed: Counter,
    answer_time: Histogram,
    pub commit_time: Histogram,
    connections: ConnectionCounts,
    /// The deliveries answered with 503 that the log has not been told of.
    unreported: AtomicU64,
    samples: Samples,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            deliveries: Mutex::default(),
            attempts: Mutex::default(),
            misaddressed: Counter::default(),
            answer_time: Histogram::new(BUCKETS),
            commit_time: Histogram::new(BUCKETS),
            connections: ConnectionCounts::default(),
            unreported: AtomicU64::new(0),
            samples: Samples::default(),
        }
    }
}

impl Metrics {
    pub fn count_ending(&self, hook: &crate::catalog::Hook, ending: &Ending) {
        let (outcome, error) = match &ending.change.verdict {
            Verdict::Succeeded => (RunStatus::Succeeded.as_str(), None),
            Verdict::Closed(status, error) => (status.as_str(), Some(error)),
            Verdict::Retry(error, _) => (RunStatus::ScheduledRetry.as_str(), Some(error)),
            Verdict::Suspended(_) => (RunStatus::Waiting.as_str(), None),
            Verdict::Released => ("interrupted", None),
        };
        let key: (HookId, _) = (hook.id(), outcome);
        *self.attempts.lock().entry(key).or_default() += 1;
        // An error's message can quote a payload, so only its code is logged.
        tracing::debug!(
            hook = hook.row.name,
            run = %ending.lease.run,
            attempt = ending.change.attempt,
            outcome,
            code = error.map(|error| error.code.as_str()),
            "an attempt has ended"
        );
    }
}

/// One line for all the refusals of a while, as a line for each would add to the overload.
pub(crate) async fn report_refusals(engine: Engine) {
    let metrics = &engine.core.metrics;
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

impl Engine {
    pub fn connection_counts(&self) -> ConnectionCounts {
        self.core.metrics.connections.clone()
    }

    /// Counts the answer to a delivery, which has no `source` if its address names none.
    pub fn count_delivery(
        &self,
        source: Option<SourceId>,
        answer: Result<&Accepted, &Problem>,
        took: Duration,
    ) {
        let metrics = &self.core.metrics;
        let Some(source) = source else {
            metrics.misaddressed.inc();
            return;
        };
        let (result, event) = match answer {
            Ok(Accepted::Event(received)) if received.duplicate => ("duplicate", Some(received.id)),
            Ok(Accepted::Event(received)) => ("stored", Some(received.id)),
            Ok(Accepted::Handshake { .. }) => ("handshake", None),
            Err(problem) if problem.status == 401 => ("invalid_signature", None),
            Err(problem) if problem.status < 500 => ("bad_request", None),
            Err(problem) => {
                metrics.unreported.fetch_add(1, Ordering::Relaxed);
                match problem.code.as_str() {
                    "overloaded" => ("overloaded", None),
                    _ => ("unavailable", None),
                }
            }
        };
        let key = (source, result);
        *metrics.deliveries.lock().entry(key).or_default() += 1;
        metrics.answer_time.observe(took.as_secs_f64());
        tracing::debug!(
            source = (self.core.catalog().source(Some(source))).map(|it| it.row.name.as_str()),
            event = event.map(tracing::field::display),
            result,
            ms = took.as_millis() as u64,
            "a delivery was answered"
        );
    }
}
