//! Learns how long each source is usually quiet, by following the events as they are stored.
//!
//! That costs ingest nothing, where an index of events by source would cost each delivery a write.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rehook_model::{EventId, SourceId, Time, stored_as_is};
use rehook_store::symptoms;
use serde::{Deserialize, Serialize};

use super::sign::{DAY, HOUR};
use crate::base::{Db, Result};

const FEWEST_DELIVERIES: u64 = 20;
const WEEK_MS: i64 = 7 * 86_400_000;
/// Ids are made before their commit, so the newest events may yet get older neighbours.
const LAG: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 5_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Baseline {
    deliveries: u64,
    first_at: Time,
    last: Option<EventId>,
    /// The longest gap that ended in the week of the last delivery, and in the week with deliveries before that.
    longest_gaps: [Duration; 2],
}

stored_as_is!(Baseline);

impl Baseline {
    fn record(&mut self, event: EventId) {
        let at = event.created_at();
        match self.last.replace(event).map(EventId::created_at) {
            None => self.first_at = at,
            Some(before) => {
                if at.ms() / WEEK_MS != before.ms() / WEEK_MS {
                    self.longest_gaps = [Duration::ZERO, self.longest_gaps[0]];
                }
                self.longest_gaps[0] = self.longest_gaps[0].max(at.since(before));
            }
        }
        self.deliveries += 1;
    }

    fn silent_since(&self, now: Time) -> Option<Time> {
        let last = self.last?.created_at();
        // Until it has been through a night, its gaps say nothing of how long those are.
        let is_young = last.since(self.first_at) < DAY;
        let usual = self.longest_gaps[0].max(self.longest_gaps[1]);
        let patience = (usual * 2).max(if is_young { DAY } else { HOUR });
        (self.deliveries >= FEWEST_DELIVERIES && now.since(last) > patience).then_some(last)
    }
}

#[derive(Clone)]
pub(super) struct Baselines {
    by_source: HashMap<SourceId, Baseline>,
    followed_to: EventId,
    /// Every delivery before this has been recorded.
    known_until: Time,
}

impl Baselines {
    pub async fn load(db: &Db) -> Result<Self> {
        let stored = db.store.read(symptoms::baselines::<Baseline>).await?;
        let lasts = stored.iter().filter_map(|(_, it)| it.last);
        Ok(Self {
            followed_to: lasts.max().unwrap_or(EventId(0)),
            by_source: stored.into_iter().collect(),
            known_until: Time::default(),
        })
    }

    /// Records the deliveries since the last call, and stores what has changed.
    pub async fn follow(&mut self, db: &Db, now: Time) -> Result<()> {
        let store = &db.store;
        let until = EventId::first_at(now - LAG);
        let mut changed = HashSet::new();
        loop {
            let after = self.followed_to;
            let arrivals = store.read(move |tx| symptoms::arrivals(tx, after, AT_ONCE));
            let mut arrivals = arrivals.await?;
            arrivals.retain(|(event, _)| *event < until);
            for (event, source) in &arrivals {
                self.followed_to = *event;
                if let Some(source) = source {
                    self.by_source.entry(*source).or_default().record(*event);
                    changed.insert(*source);
                }
            }
            if arrivals.len() < AT_ONCE {
                break;
            }
        }
        self.known_until = now - LAG;
        if changed.is_empty() {
            return Ok(());
        }
        let mut baselines = self.by_source.clone();
        baselines.retain(|source, _| changed.contains(source));
        let saved = store.write(move |tx| {
            let mut each = baselines.iter();
            each.try_for_each(|(source, baseline)| symptoms::save_baseline(tx, *source, baseline))
        });
        Ok(saved.await?)
    }

    /// The time of the source's last delivery, if that is unusually long ago.
    pub fn silent_since(&self, source: SourceId) -> Option<Time> {
        self.by_source.get(&source)?.silent_since(self.known_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::from_ms(1_800_000_000_000);

    /// With a delivery at each of these hours.
    fn baseline(hours: impl Iterator<Item = u32>) -> Baseline {
        let mut baseline = Baseline::default();
        hours.for_each(|hour| baseline.record(EventId::first_at(START + HOUR * hour)));
        baseline
    }

    fn is_silent(baseline: &Baseline, hour: u32) -> bool {
        baseline.silent_since(START + HOUR * hour).is_some()
    }

    #[test]
    fn a_night_is_no_silence_for_a_source_that_rests_at_night() {
        let office = baseline((0..96).filter(|hour| hour % 24 < 8));
        assert!(!is_silent(&office, 96));
        assert!(is_silent(&office, 120));
    }

    #[test]
    fn an_old_outage_is_forgotten() {
        let steady = baseline((0..10).chain(100..600));
        assert!(!is_silent(&steady, 600));
        assert!(is_silent(&steady, 602));
    }

    #[test]
    fn a_few_deliveries_set_no_expectation() {
        assert!(!is_silent(&baseline(0..5), 10_000));
    }
}
