//! The time, which tests and the demo can move on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use rehook_model::Time;
use tokio::sync::Notify;

/// Timers do not follow the wall clock when it is set, so a long sleep looks at it again this often.
const LONGEST_NAP: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct Clock(Arc<Offset>);

#[derive(Debug, Default)]
struct Offset {
    ms: AtomicU64,
    behind: Duration,
    leapt_ms: AtomicU64,
    moved: Notify,
}

impl Clock {
    pub fn system() -> Self {
        Self(Arc::default())
    }

    /// Starts in the past. It never goes back, and [`catch_up`](Self::catch_up) brings it to the present.
    pub fn behind(by: Duration) -> Self {
        Self(Arc::new(Offset {
            behind: by,
            ..Offset::default()
        }))
    }

    pub fn catch_up(&self) {
        let behind = self.0.behind.as_millis() as u64;
        self.0.ms.fetch_max(behind, Ordering::Relaxed);
        self.0.moved.notify_waiters();
    }

    pub fn now(&self) -> Time {
        self.at(self.system_time())
    }

    pub(crate) fn system_time(&self) -> Time {
        let real = SystemTime::now()
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Time::default() + real + Duration::from_millis(self.0.leapt_ms.load(Ordering::Relaxed))
    }

    /// What this clock shows when the system's shows `system_time`.
    pub(crate) fn at(&self, system_time: Time) -> Time {
        system_time + Duration::from_millis(self.0.ms.load(Ordering::Relaxed)) - self.0.behind
    }

    /// As if the system's clock were set ahead, with no time going by.
    pub fn leap(&self, by: Duration) {
        let by = by.as_millis() as u64;
        self.0.leapt_ms.fetch_add(by, Ordering::Relaxed);
        self.0.moved.notify_waiters();
    }

    pub fn advance(&self, by: Duration) {
        self.0
            .ms
            .fetch_add(by.as_millis() as u64, Ordering::Relaxed);
        self.0.moved.notify_waiters();
    }

    pub(crate) async fn sleep_until(&self, at: Time) {
        loop {
            let moved = self.0.moved.notified();
            let left = at.since(self.now());
            if left.is_zero() {
                return;
            }
            drop(tokio::time::timeout(left.min(LONGEST_NAP), moved).await);
        }
    }
}
