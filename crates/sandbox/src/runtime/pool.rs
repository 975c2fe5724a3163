//! The pool of idle runtimes. It is bounded, and empties itself when runs stop arriving.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::heap;
use super::image::Pattern;
use super::library::RequiredGlobals;
use super::pooled::PooledRuntime;

/// An idle runtime takes about 200 KB.
const MAX_IDLE: usize = 256;
/// If this many runtimes are idle and none has the required globals, a new one replaces the oldest.
const MAX_IDLE_MISMATCHED: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RuntimePool {
    /// The idle runtimes, each with its expiry time, earliest first.
    idle: Mutex<VecDeque<(Instant, Box<PooledRuntime>)>>,
    patterns: Mutex<HashMap<RequiredGlobals, Weak<Pattern>>>,
}

impl RuntimePool {
    /// Takes the matching runtime that was used last, as it is the likeliest to be in the CPU
    /// cache.
    pub(super) fn take(&self, required: &RequiredGlobals) -> rquickjs::Result<Box<PooledRuntime>> {
        let mut idle = self.idle.lock();
        let matching = idle.iter().rposition(|(_, it)| it.required == *required);
        if let Some((_, runtime)) = matching.and_then(|at| idle.remove(at)) {
            return Ok(runtime);
        }
        let is_crowded = idle.len() >= MAX_IDLE_MISMATCHED;
        let oldest = idle.pop_front_if(|_| is_crowded);
        drop(idle);
        drop(oldest);
        self.build(required)
    }

    fn build(&self, required: &RequiredGlobals) -> rquickjs::Result<Box<PooledRuntime>> {
        let pattern = self.patterns.lock().get(required).and_then(Weak::upgrade);
        let runtime = PooledRuntime::build(required, pattern)?;
        let mut patterns = self.patterns.lock();
        patterns.retain(|_, pattern| pattern.strong_count() > 0);
        patterns.insert(required.clone(), Arc::downgrade(runtime.pattern()));
        Ok(Box::new(runtime))
    }

    pub(super) fn put(&self, mut runtime: Box<PooledRuntime>) {
        runtime.end_run();
        let mut idle = self.idle.lock();
        idle.push_back((Instant::now() + IDLE_TIMEOUT, runtime));
        let is_full = idle.len() > MAX_IDLE;
        let oldest = idle.pop_front_if(|_| is_full);
        drop(idle);
        drop(oldest);
    }

    /// Frees the runtimes that have been idle too long, and returns the time until the next expiry.
    pub fn expire(&self) -> Option<Duration> {
        let now = Instant::now();
        let mut idle = self.idle.lock();
        let expired = idle.partition_point(|(until, _)| *until <= now);
        idle.drain(..expired);
        let left = idle.len();
        if expired > left {
            heap::trim();
        }
        idle.front().map(|(until, _)| *until - now)
    }
}
