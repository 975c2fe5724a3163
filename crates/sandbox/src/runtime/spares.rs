//! The slots that wait for a run. There are few, and only while runs keep coming.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::heap;
use super::image::Pattern;
use super::library::Mentions;
use super::slot::Slot;

/// Each takes about 200 KB.
const AT_MOST: usize = 256;
/// With this many spares, none of them fitting, a new slot takes the place of the oldest.
const OF_OTHER_KINDS: usize = 64;
const UNUSED_AT_MOST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Spares {
    /// With the time when each is to go, the earliest first.
    slots: Mutex<VecDeque<(Instant, Box<Slot>)>>,
    patterns: Mutex<HashMap<Mentions, Weak<Pattern>>>,
}

impl Spares {
    /// Takes the latest slot that fits, which is the likeliest to be in the processor's cache.
    pub(super) fn take(&self, mentions: &Mentions) -> rquickjs::Result<Box<Slot>> {
        let mut slots = self.slots.lock();
        let fitting = slots.iter().rposition(|(_, it)| it.mentions == *mentions);
        if let Some((_, slot)) = fitting.and_then(|at| slots.remove(at)) {
            return Ok(slot);
        }
        let is_crowded = slots.len() >= OF_OTHER_KINDS;
        let oldest = slots.pop_front_if(|_| is_crowded);
        drop(slots);
        drop(oldest);
        self.build(mentions)
    }

    fn build(&self, mentions: &Mentions) -> rquickjs::Result<Box<Slot>> {
        let pattern = self.patterns.lock().get(mentions).and_then(Weak::upgrade);
        let slot = Slot::build(mentions, pattern)?;
        let mut patterns = self.patterns.lock();
        patterns.retain(|_, pattern| pattern.strong_count() > 0);
        patterns.insert(mentions.clone(), Arc::downgrade(slot.pattern()));
        Ok(Box::new(slot))
    }

    pub(super) fn put(&self, mut slot: Box<Slot>) {
        slot.vacate();
        let mut slots = self.slots.lock();
        slots.push_back((Instant::now() + UNUSED_AT_MOST, slot));
        let is_full = slots.len() > AT_MOST;
        let oldest = slots.pop_front_if(|_| is_full);
        drop(slots);
        drop(oldest);
    }

    /// Frees the slots that have waited too long, and tells how soon to do so again.
    pub fn expire(&self) -> Option<Duration> {
        let now = Instant::now();
        let mut slots = self.slots.lock();
        let expired = slots.partition_point(|(until, _)| *until <= now);
        slots.drain(..expired);
        let left = slots.len();
        if expired > left {
            heap::trim();
        }
        slots.front().map(|(until, _)| *until - now)
    }
}
