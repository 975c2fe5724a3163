//! Lets the requests that the journal cannot answer go live, each write with its idempotency key.

use std::sync::Arc;

use super::{Execution, RequestState};
use crate::journal::{Ask, Class, Description, Issued, Key, Record};
use crate::script::OpId;
use crate::{RunError, Time, digest};

/// At most this many of a run's actions are in flight at once. The rest wait.
const MOST_IN_FLIGHT: usize = 64;

/// Permission to carry out one request live.
#[derive(Debug, Clone)]
pub struct Permit {
    pub id: OpId,
    pub key: Key,
    pub class: Class,
    pub idempotency: Option<u128>,
    /// The run that this call has already started.
    pub child: Option<i64>,
    /// The request is a sleep or a call that is already under way, so the runner only waits for it.
    pub resumed: bool,
    /// The completed write that this one differs from.
    pub replaces: Option<Arc<Description>>,
}

impl Execution {
    /// Issues the requests that may go live now. A write may be sent only once the records are on disk.
    /// An error ends the attempt, and none of the requests is issued.
    pub fn permits(&mut self, now: Time) -> Result<Vec<Permit>, Box<RunError>> {
        self.adopt_moved_writes();
        let is_replaying = self.is_replaying();
        let in_flight = self
            .pending
            .values()
            .filter(|op| op.state == RequestState::InFlight && is_sent(op.ask.class));
        let mut room = MOST_IN_FLIGHT.saturating_sub(in_flight.count());
        let mut starting = Vec::new();
        for (id, op) in &self.pending {
            let may_start = matches!(op.state, RequestState::Cleared | RequestState::Resumed)
                || (op.state == RequestState::Held && !is_replaying);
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
        self.pending.values().any(|op| op.recorded_at.is_some())
    }

    fn issue(&mut self, id: OpId, replaces: Option<Arc<Description>>, at: Time) -> Option<Permit> {
        let op = self.pending.get_mut(&id)?;
        let resumed =
            std::mem::replace(&mut op.state, RequestState::InFlight) == RequestState::Resumed;
        let key = op.key;
        let ask = op.ask.clone();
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
                digest(&[
                    &self.policy.salt.to_be_bytes(),
                    &self.journal.begin.run.to_be_bytes(),
                    &self.journal.position.to_be_bytes(),
                ])
            })
    }
}

fn is_sent(class: Class) -> bool {
    matches!(class, Class::Read | Class::Write { .. } | Class::Unrecorded)
}
