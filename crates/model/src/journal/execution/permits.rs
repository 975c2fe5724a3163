//! Lets the requests that the journal cannot answer go live, each write with its idempotency key.

use std::sync::Arc;

use super::{Execution, Stage};
use crate::journal::{Ask, Class, Description, Issued, Key, Record};
use crate::script::OpId;
use crate::{RunError, Time, digest};

/// How many of one run's actions are in flight at once; the rest wait their turn.
const MOST_IN_FLIGHT: usize = 64;

/// Leave to do something live.
#[derive(Debug, Clone)]
pub struct Permit {
    pub id: OpId,
    pub key: Key,
    pub class: Class,
    pub idempotency: Option<u128>,
    /// The run that this call started before.
    pub child: Option<i64>,
    /// A sleep or call that is under way already, and only needs waiting for.
    pub resumed: bool,
    /// The completed write that this one differs from.
    pub replaces: Option<Arc<Description>>,
}

impl Execution {
    /// What may be done live now. A write may be sent only once the records are on disk.
    /// An error ends the attempt, with none of these issued.
    pub fn permits(&mut self, now: Time) -> Result<Vec<Permit>, Box<RunError>> {
        self.adopt_moved_writes();
        let is_replaying = self.is_replaying();
        let in_flight = self
            .pending
            .values()
            .filter(|op| op.stage == Stage::InFlight && is_sent(op.ask.class));
        let mut room = MOST_IN_FLIGHT.saturating_sub(in_flight.count());
        let mut starting = Vec::new();
        for (id, op) in &self.pending {
            let may_start = matches!(op.stage, Stage::Cleared | Stage::Resumed)
                || (op.stage == Stage::Held && !is_replaying);
            if may_start && (room > 0 || !is_sent(op.ask.class)) {
                room -= usize::from(is_sent(op.ask.class));
                starting.push(*id);
            }
        }
        let replaced = starting
            .iter()
            .map(|id| self.check_change(*id))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(starting
            .into_iter()
            .zip(replaced)
            .filter_map(|(id, replaces)| self.issue(id, replaces, now))
            .collect())
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.pending.values().any(|op| op.place.is_some())
    }

    fn issue(&mut self, id: OpId, replaces: Option<Arc<Description>>, at: Time) -> Option<Permit> {
        let op = self.pending.get_mut(&id)?;
        let resumed = std::mem::replace(&mut op.stage, Stage::InFlight) == Stage::Resumed;
        let (key, ask) = (op.key, op.ask.clone());
        if !resumed {
            let idempotency = ask.class.writes().then(|| self.idempotency_for(key, &ask));
            self.record(Record::Issued(Issued {
                key,
                at,
                ask,
                idempotency,
            }));
        }
        let entry = self.entry(key)?;
        Some(Permit {
            id,
            key,
            class: entry.ask.class,
            idempotency: entry.idempotency,
            child: entry.child,
            resumed,
            replaces,
        })
    }

    /// A write that is tried again keeps its key, even if the clock or a random number in it has moved on.
    fn idempotency_for(&self, key: Key, ask: &Ask) -> u128 {
        let aim = ask.action.as_ref().map(|action| action.aim);
        let failed_before = || {
            let entries = self.journal.known.entries.iter();
            let unclaimed =
                entries.filter(|(key, entry)| entry.is_retired() && !self.matched.contains(*key));
            let alike = unclaimed
                .map(|(_, entry)| entry)
                .filter(|entry| entry.ask.scope == ask.scope && entry.aim() == aim);
            alike.min_by_key(|entry| entry.issued)
        };
        self.entry(key)
            .or_else(failed_before)
            .and_then(|entry| entry.idempotency)
            .unwrap_or_else(|| {
                let (run, position) = (self.journal.begin.run, self.journal.position);
                digest(&[
                    &self.policy.salt.to_be_bytes(),
                    &run.to_be_bytes(),
                    &position.to_be_bytes(),
                ])
            })
    }
}

fn is_sent(class: Class) -> bool {
    matches!(class, Class::Read | Class::Write { .. } | Class::Unrecorded)
}
