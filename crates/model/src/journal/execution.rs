//! One pass of a script against the journal.
//!
//! Each time the script waits, the runner [admits](Execution::admit) its requests, stores the
//! [records](Execution::take_records) and then does what [`permits`](Execution::permits) allows,
//! [settles](Execution::settle) what has finished, and [delivers](Execution::deliver) one answer.

mod guard;
mod permits;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use self::permits::Permit;
use super::entry::{Entry, Position};
use super::{Ask, Begin, Class, Failure, Issued, Journal, Key, Outcome, Record};
use crate::script::{Answer, OpId, Scope};
use crate::{Time, digest};

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub safe_to_rerun: bool,
    pub on_change: OnChange,
    /// The salt makes idempotency keys differ from those of other installations.
    pub salt: u128,
}

/// What to do about a changed write that nobody has allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnChange {
    Stop,
    /// Rehearsals send nothing, so they report the change and carry on.
    Report,
}

#[derive(Debug, Clone, PartialEq)]
enum RequestState {
    /// The request is a write that matches no entry. It waits until all recorded answers have been delivered,
    /// because only then is it certain which completed writes are unmatched.
    Held,
    Cleared,
    Resumed,
    InFlight,
    /// The answer awaits delivery. `rank` orders the answers that have no recorded position.
    Ready {
        answer: Answer,
        rank: Position,
    },
}

#[derive(Debug)]
struct Pending {
    key: Key,
    ask: Ask,
    /// When an earlier pass was given this request's answer, if that must be repeated in order.
    recorded_at: Option<Position>,
    state: RequestState,
}

#[derive(Debug)]
pub struct Execution {
    journal: Journal,
    policy: Policy,
    unsaved: Vec<Record>,
    pending: BTreeMap<OpId, Pending>,
    keys: HashMap<OpId, Key>,
    occurrences: HashMap<u128, u32>,
    /// The entries that a request of this pass accounts for.
    matched: HashSet<Key>,
    /// The steps whose recorded value was used. That accounts for every entry inside them.
    skipped_steps: HashSet<String>,
    is_retracing: bool,
}

fn step_ask(scope: Scope) -> Ask {
    Ask {
        scope,
        class: Class::Step,
        content: 0,
        action: None,
    }
}

fn key_of(ask: &Ask, occurrence: u32) -> Key {
    digest(&[
        ask.scope.as_str().as_bytes(),
        &ask.content.to_be_bytes(),
        &occurrence.to_be_bytes(),
    ])
}

impl Execution {
    pub fn begin(journal: Journal, begin: Begin, policy: Policy) -> Self {
        let is_retracing =
            journal.has_begun(begin.run, begin.attempt) && !journal.known.entries.is_empty();
        let mut execution = Self {
            is_retracing,
            journal,
            policy,
            unsaved: Vec::new(),
            pending: BTreeMap::new(),
            keys: HashMap::new(),
            occurrences: HashMap::new(),
            matched: HashSet::new(),
            skipped_steps: HashSet::new(),
        };
        execution.record(Record::Begin(begin));
        execution
    }

    /// Starts the script from the top again, within the same attempt. Nothing may be in flight.
    pub fn restart(mut self, at: Time) -> Self {
        let begin = Begin {
            at,
            ..self.journal.begin
        };
        let mut next = Self::begin(self.journal, begin, self.policy);
        self.unsaved.append(&mut next.unsaved);
        Self {
            unsaved: self.unsaved,
            ..next
        }
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Whether a crash now would lose the result of a write or a step.
    pub fn has_unsaved_results(&self) -> bool {
        let matters = |entry: &Entry| entry.ask.class.writes() || entry.ask.class == Class::Step;
        self.unsaved.iter().any(|record| match record {
            Record::Settled { key, .. } => self.entry(*key).is_some_and(matters),
            _ => false,
        })
    }

    /// Whether the script is repeating what this attempt did before a sleep, a call or a crash.
    /// The lines that it logs meanwhile are in the log already.
    pub fn is_retracing(&self) -> bool {
        self.is_retracing
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn record(&mut self, record: Record) {
        self.journal.apply(&record);
        self.unsaved.push(record);
    }

    /// Returns the records made since the last call. The caller must store them in order.
    pub fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.unsaved)
    }

    fn entry(&self, key: Key) -> Option<&Entry> {
        self.journal.known.entries.get(&key)
    }

    /// Registers a request that the script is waiting on.
    pub fn admit(&mut self, id: OpId, ask: Ask) {
        let first = key_of(&ask, 0);
        let count = self.occurrences.entry(first).or_default();
        let key = match *count {
            0 => first,
            occurrence => key_of(&ask, occurrence),
        };
        *count += 1;
        self.enqueue(id, key, ask);
    }

    fn enqueue(&mut self, id: OpId, key: Key, ask: Ask) {
        self.matched.insert(key);
        self.keys.insert(id, key);
        let entry = self.entry(key);
        let recorded_at = entry.and_then(|entry| entry.delivered);
        let state = match entry {
            Some(entry) if !entry.is_retired() => self.state_of(entry),
            _ if ask.class.writes() => RequestState::Held,
            _ => RequestState::Cleared,
        };
        let completed_write = entry.filter(|it| it.ask.class.writes() && it.is_completed());
        if completed_write.is_some_and(|it| it.sender.run != self.journal.begin.run) {
            self.record(Record::Reused { key });
        }
        let op = Pending {
            key,
            ask,
            recorded_at,
            state,
        };
        self.pending.insert(id, op);
    }

    /// Decides whether a request that has an entry is answered from it, resumed or done again.
    fn state_of(&self, entry: &Entry) -> RequestState {
        let begin = &self.journal.begin;
        let Some(outcome) = &entry.outcome else {
            return match entry.ask.class {
                Class::Sleep { .. } => RequestState::Resumed,
                Class::Call if entry.sender.run == begin.run && entry.child.is_some() => {
                    RequestState::Resumed
                }
                _ => RequestState::Cleared,
            };
        };
        let is_reused = match entry.ask.class {
            Class::Unrecorded => false,
            _ if entry.is_completed() => true,
            Class::Call if entry.child.is_some() && entry.was_refused() => {
                entry.is_built_on() || !begin.consent.manual || entry.was_sent_by(begin)
            }
            _ if entry.is_unknown() => {
                entry.is_built_on() || !entry.may_be_resent(self.policy.safe_to_rerun)
            }
            _ => entry.is_built_on(),
        };
        if is_reused {
            RequestState::Ready {
                answer: outcome.answer.clone(),
                rank: entry.issued,
            }
        } else {
            RequestState::Cleared
        }
    }

    pub fn step_started(&mut self, scope: Scope, at: Time) {
        let ask = step_ask(scope);
        self.record(Record::Issued(Issued {
            key: key_of(&ask, 0),
            at,
            ask,
            idempotency: None,
        }));
    }

    pub fn step_ended(&mut self, id: OpId, scope: Scope, value: Option<String>, at: Time) {
        let ask = step_ask(scope);
        let key = key_of(&ask, 0);
        self.record(Record::Settled {
            key,
            at,
            outcome: Outcome::value(value),
        });
        self.enqueue(id, key, ask);
    }

    /// Answers a completed step with its recorded value.
    pub fn step_result(&mut self, id: OpId, scope: Scope) {
        self.skipped_steps.insert(scope.as_str().to_owned());
        let ask = step_ask(scope);
        self.enqueue(id, key_of(&ask, 0), ask);
    }

    /// Drops a request that the script no longer waits for.
    pub fn withdraw(&mut self, id: OpId) {
        self.pending.remove(&id);
    }

    /// Records the outcome of a request that was permitted.
    pub fn settle(&mut self, id: OpId, outcome: Outcome, at: Time) {
        let Some(op) = self.pending.get_mut(&id) else {
            return;
        };
        let mut stored = outcome.clone();
        if op.ask.class == Class::Unrecorded {
            stored.answer = Answer::Value(None);
        }
        op.state = RequestState::Ready {
            answer: outcome.answer,
            rank: self.journal.position + 1,
        };
        let key = op.key;
        self.record(Record::Settled {
            key,
            at,
            outcome: stored,
        });
    }

    /// Returns the next answer for the script, if it is ready. Answers with a recorded position
    /// come first, in that order.
    pub fn deliver(&mut self) -> Option<(OpId, Answer)> {
        let order = |op: &Pending| match (op.recorded_at, &op.state) {
            (Some(position), _) => Some((0, position)),
            (None, RequestState::Ready { rank, .. }) => Some((1, *rank)),
            (None, _) => None,
        };
        let pending = self.pending.iter();
        let (_, id) = pending
            .filter_map(|(id, op)| Some((order(op)?, *id)))
            .min()?;
        let op = self.pending.get(&id)?;
        let RequestState::Ready { answer, .. } = &op.state else {
            return None;
        };
        let key = op.key;
        let answer = answer.clone();
        self.is_retracing &= op.recorded_at.is_some();
        self.pending.remove(&id);
        if !self.entry(key).is_some_and(Entry::is_built_on) {
            self.record(Record::Delivered { key });
        }
        Some((id, answer))
    }

    /// Notes that the script has returned. The actions that it did not await are still done.
    pub fn script_returned(&mut self) {
        self.pending.retain(|_, op| {
            op.ask.action.is_some()
                && !matches!(op.state, RequestState::Ready { .. } | RequestState::Resumed)
        });
        for op in self.pending.values_mut() {
            op.recorded_at = None;
        }
    }

    /// Notes that the script has stopped. If it stopped because request `cause` failed, this returns that failure.
    /// Nothing more is started, and what is in flight must still be settled.
    pub fn script_stopped(&mut self, cause: Option<OpId>) -> Option<Failure> {
        self.pending
            .retain(|_, op| op.state == RequestState::InFlight);
        let key = *self.keys.get(&cause?)?;
        let failure = self.entry(key)?.failure()?.clone();
        self.record(Record::Fatal { key });
        Some(failure)
    }

    /// Whether any action of this pass, live or recorded, failed.
    pub fn has_failed_actions(&self) -> bool {
        let entries = self.journal.known.entries.iter();
        let mut used = entries.filter(|(key, entry)| self.is_accounted_for(**key, entry));
        used.any(|(_, entry)| entry.failure().is_some())
    }

    fn is_accounted_for(&self, key: Key, entry: &Entry) -> bool {
        let mut steps = entry.ask.scope.enclosing();
        self.matched.contains(&key) || steps.any(|step| self.skipped_steps.contains(step))
    }

    /// Returns request `id` with its outcome, live or recorded. An earlier attempt's failure does
    /// not count if this attempt should have retried the request and did not.
    pub fn answered_action(&self, id: OpId) -> Option<(&Ask, &Outcome)> {
        let entry = self.entry(*self.keys.get(&id)?)?;
        let is_due_again = entry.is_retired()
            || (entry.was_unknown && !entry.is_completed() && entry.delivered.is_none());
        let is_stale = is_due_again && !entry.was_sent_by(&self.journal.begin);
        Some((&entry.ask, entry.outcome.as_ref().filter(|_| !is_stale)?))
    }
}
