//! One pass of a script against the journal.
//!
//! After each turn of the script, the runner [admits](Execution::admit) its requests, does what
//! [`permits`](Execution::permits) allows once the [records](Execution::take_records) are on disk,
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
    /// Makes idempotency keys differ from those of other installations.
    pub salt: u128,
}

/// What to do about a changed write that nobody has allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnChange {
    Stop,
    /// For rehearsals, which send nothing.
    Report,
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    /// A write that matches nothing. It waits until the recorded answers are through, since only
    /// then is it certain which completed writes are unmatched.
    Held,
    Cleared,
    Resumed,
    InFlight,
    /// `rank` orders the answers that have no recorded place.
    Ready {
        answer: Answer,
        rank: Position,
    },
}

#[derive(Debug)]
struct Pending {
    key: Key,
    ask: Ask,
    /// Its place in the recorded order of answers.
    place: Option<Position>,
    stage: Stage,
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
    /// The steps that were answered whole, which accounts for all inside them.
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
        self.unsaved.iter().any(|record| matches!(record, Record::Settled { key, .. } if self.entry(*key).is_some_and(matters)))
    }

    /// Whether the script is going over ground that this attempt covered before a sleep, a call or
    /// a crash. What it logs there is in the log already.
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

    /// The records made since the last call, to be stored in order.
    pub fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.unsaved)
    }

    fn entry(&self, key: Key) -> Option<&Entry> {
        self.journal.known.entries.get(&key)
    }

    /// Takes a request that needs an answer.
    pub fn admit(&mut self, id: OpId, ask: Ask) {
        let first = key_of(&ask, 0);
        let count = self.occurrences.entry(first).or_default();
        let key = if *count == 0 {
            first
        } else {
            key_of(&ask, *count)
        };
        *count += 1;
        self.enqueue(id, key, ask);
    }

    fn enqueue(&mut self, id: OpId, key: Key, ask: Ask) {
        self.matched.insert(key);
        self.keys.insert(id, key);
        let entry = self.entry(key);
        let place = entry.and_then(|entry| entry.delivered);
        let stage = match entry {
            Some(entry) if !entry.is_retired() => self.stage_of(entry),
            _ if ask.class.writes() => Stage::Held,
            _ => Stage::Cleared,
        };
        if entry.is_some_and(|it| {
            it.ask.class.writes() && it.is_completed() && it.sender.run != self.journal.begin.run
        }) {
            self.record(Record::Reused { key });
        }
        self.pending.insert(
            id,
            Pending {
                key,
                ask,
                place,
                stage,
            },
        );
    }

    /// What to do about a request that the journal knows.
    fn stage_of(&self, entry: &Entry) -> Stage {
        let begin = &self.journal.begin;
        let Some(outcome) = &entry.outcome else {
            return match entry.ask.class {
                Class::Sleep { .. } => Stage::Resumed,
                Class::Call if entry.sender.run == begin.run && entry.child.is_some() => {
                    Stage::Resumed
                }
                _ => Stage::Cleared,
            };
        };
        let stands = match entry.ask.class {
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
        if stands {
            Stage::Ready {
                answer: outcome.answer.clone(),
                rank: entry.issued,
            }
        } else {
            Stage::Cleared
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

    /// The script wants the value of a completed step.
    pub fn step_result(&mut self, id: OpId, scope: Scope) {
        self.skipped_steps.insert(scope.as_str().to_owned());
        let ask = step_ask(scope);
        self.enqueue(id, key_of(&ask, 0), ask);
    }

    /// Drops a request that the script no longer waits for.
    pub fn withdraw(&mut self, id: OpId) {
        self.pending.remove(&id);
    }

    /// Takes the result of something that was permitted.
    pub fn settle(&mut self, id: OpId, outcome: Outcome, at: Time) {
        let Some(op) = self.pending.get_mut(&id) else {
            return;
        };
        let mut stored = outcome.clone();
        if op.ask.class == Class::Unrecorded {
            stored.answer = Answer::Value(None);
        }
        op.stage = Stage::Ready {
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

    /// The next answer for the script, if it is ready: first those with a recorded place, in that order.
    pub fn deliver(&mut self) -> Option<(OpId, Answer)> {
        let order = |op: &Pending| match (op.place, &op.stage) {
            (Some(place), _) => Some((0, place)),
            (None, Stage::Ready { rank, .. }) => Some((1, *rank)),
            (None, _) => None,
        };
        let (_, id) = self
            .pending
            .iter()
            .filter_map(|(id, op)| Some((order(op)?, *id)))
            .min()?;
        let op = self.pending.get(&id)?;
        let Stage::Ready { answer, .. } = &op.stage else {
            return None;
        };
        let (key, answer) = (op.key, answer.clone());
        self.is_retracing &= op.place.is_some();
        self.pending.remove(&id);
        if !self.entry(key).is_some_and(Entry::is_built_on) {
            self.record(Record::Delivered { key });
        }
        Some((id, answer))
    }

    /// The script has returned. The actions that it did not wait for are still done.
    pub fn script_returned(&mut self) {
        self.pending.retain(|_, op| {
            op.ask.action.is_some() && !matches!(op.stage, Stage::Ready { .. } | Stage::Resumed)
        });
        self.pending.values_mut().for_each(|op| op.place = None);
    }

    /// The script has stopped, perhaps of the failure of `cause`, which this gives back.
    /// Nothing more is started, and what is in flight must still be settled.
    pub fn script_stopped(&mut self, cause: Option<OpId>) -> Option<Failure> {
        self.pending.retain(|_, op| op.stage == Stage::InFlight);
        let key = *self.keys.get(&cause?)?;
        let failure = self.entry(key)?.outcome.as_ref()?.failure.clone()?;
        self.record(Record::Fatal { key });
        Some(failure)
    }

    /// Whether any action of this pass, live or recorded, failed.
    pub fn has_failed_actions(&self) -> bool {
        let entries = self.journal.known.entries.iter();
        let mut used = entries.filter(|(key, entry)| self.is_accounted_for(**key, entry));
        used.any(|(_, entry)| {
            entry
                .outcome
                .as_ref()
                .is_some_and(|outcome| outcome.failure.is_some())
        })
    }

    fn is_accounted_for(&self, key: Key, entry: &Entry) -> bool {
        self.matched.contains(&key)
            || entry
                .ask
                .scope
                .enclosing()
                .any(|step| self.skipped_steps.contains(step))
    }

    /// Request `id` with its outcome, live or recorded. A failure that was to be tried again, and was not, is none.
    pub fn answered_action(&self, id: OpId) -> Option<(&Ask, &Outcome)> {
        let entry = self.entry(*self.keys.get(&id)?)?;
        let is_due_again = entry.is_retired()
            || (entry.was_unknown && !entry.is_completed() && entry.delivered.is_none());
        let is_stale = is_due_again && !entry.was_sent_by(&self.journal.begin);
        Some((&entry.ask, entry.outcome.as_ref().filter(|_| !is_stale)?))
    }
}
