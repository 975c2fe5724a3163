//! Which of an event's runs have expired, and how long the others keep it.

use std::collections::HashSet;
use std::time::Duration;

use rehook_model::Time;
use rehook_store::retention::{AgedEvent, AgedRun};

/// How long the record of what has arrived is kept. It is a day more than a reconciliation may reach back, so that one under way is not misled.
pub(super) const RECORDS_KEPT: Duration = Duration::from_secs(91 * 86_400);

/// A batch's end is not announced, so what it holds is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_secs(6 * 3_600);

/// The present, for one plan.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    pub now: Time,
    /// What ended before this has expired.
    pub cutoff: Time,
}

impl Moment {
    /// Keeps an event for a short while.
    pub fn briefly(self) -> Time {
        self.now.min(self.cutoff + LOOK_AGAIN)
    }
}

#[derive(Debug, Default)]
pub(super) struct Fate {
    /// Oldest first. Those of a chain are its first ones.
    pub expired: Vec<AgedRun>,
    pub staying: Vec<AgedRun>,
    /// Nothing more of the event can expire until a retention period after this. `None` if its payload goes now.
    pub kept_since: Option<Time>,
}

/// `caller_since` is set while the event's caller has runs: their journals name the called run,
/// and a retry that found it gone would call it afresh.
pub(super) fn fate(event: &AgedEvent, caller_since: Option<Time>, at: Moment) -> Fate {
    let received = Some(event.id.created_at()).filter(|time| *time >= at.cutoff);
    if let Some(since) = caller_since.or(received) {
        return Fate {
            expired: Vec::new(),
            staying: event.runs.clone(),
            kept_since: Some(since),
        };
    }
    let mut fate = Fate::default();
    let mut held_chains = HashSet::new();
    for run in &event.runs {
        let since = if held_chains.contains(&run.chain) {
            fate.kept_since
        } else if !run.status.is_finished() {
            Some(at.now)
        } else if run.updated_at >= at.cutoff {
            Some(run.updated_at)
        } else {
            run.is_in_batch.then(|| at.briefly())
        };
        match since {
            None => fate.expired.push(*run),
            Some(since) => {
                held_chains.insert(run.chain);
                fate.staying.push(*run);
                fate.kept_since = Some(fate.kept_since.map_or(since, |kept| kept.min(since)));
            }
        }
    }
    fate
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rehook_model::{EventId, HookId, Origin, Period, RunId, RunStatus, WorkspaceId};

    use super::*;

    #[test]
    fn nothing_goes_early_and_nothing_kept_is_due_again_at_once() {
        let mut random = StdRng::seed_from_u64(7);
        let now = Time::from_ms(1_800_000_000_000);
        let cutoff = now - Period::days(30).0;
        let id = EventId::first_at(now - Period::days(60).0);
        for _ in 0..2_000 {
            let runs = (0..random.random_range(0..6)).map(|number| AgedRun {
                id: RunId(number),
                event: id,
                hook: HookId(1),
                chain: RunId(random.random_range(0..2)),
                status: RunStatus::ALL[random.random_range(0..RunStatus::ALL.len())],
                origin: Origin::Webhook,
                updated_at: now - Period::days(random.random_range(0..60)).0,
                is_in_batch: random.random_bool(0.1),
            });
            let event = AgedEvent {
                id,
                workspace: WorkspaceId::DEFAULT,
                can_supersede: false,
                caller: None,
                caller_kept_since: None,
                runs: runs.collect(),
            };
            let fate = fate(&event, None, Moment { now, cutoff });
            for run in &fate.expired {
                assert!(run.status.is_finished() && run.updated_at < cutoff && !run.is_in_batch);
                let precedes = |it: &AgedRun| it.chain == run.chain && it.id < run.id;
                assert!(!fate.staying.iter().any(precedes));
            }
            assert_eq!(fate.expired.len() + fate.staying.len(), event.runs.len());
            assert_eq!(fate.kept_since.is_none(), fate.staying.is_empty());
            assert!(fate.kept_since.is_none_or(|since| since >= cutoff));
        }
    }
}
