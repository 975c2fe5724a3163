//! Folds a chain's records into the state that decides what a pass may reuse.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::entry::{Entry, Position};
use super::{Begin, Issued, Key, Record};
use crate::api::Repeat;
use crate::script::{Draws, Scope};

/// The state of a chain after a sequence of records.
#[derive(Debug, Clone, Default)]
pub struct Journal {
    pub(super) position: Position,
    /// The start of the latest pass.
    pub(super) begin: Begin,
    pub(super) known: Known,
    /// What the chain knew before its last full replay, which only `skipCompleted` brings back.
    earlier: Known,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Known {
    pub entries: BTreeMap<Key, Entry>,
    pub draws: Vec<(Position, Draws)>,
    /// The position of the last suspension. Resuming is not a retry, so the horizon is never before this.
    pub floor: Position,
}

impl Journal {
    pub fn fold(records: impl IntoIterator<Item = Record>) -> Self {
        let mut journal = Self::default();
        for record in records {
            journal.apply(&record);
        }
        journal
    }

    pub(super) fn apply(&mut self, record: &Record) {
        self.position += 1;
        let position = self.position;
        match record {
            Record::Begin(begin) => self.start(*begin),
            Record::Draws(draws) => self.known.draws.push((position, draws.clone())),
            Record::Issued(issued) => self.issue(issued),
            Record::Child { key, run } => self.update(key, |entry| entry.child = Some(*run)),
            Record::Settled { key, outcome, .. } => {
                self.update(key, |entry| entry.outcome = Some(outcome.clone()))
            }
            Record::Delivered { key } => self.update(key, |entry| {
                entry.delivered.get_or_insert(position);
                entry.survived = true;
            }),
            Record::Fatal { key } => self.mark_fatal(key),
            Record::Adopted { from, to, scope } => self.adopt(from, *to, scope),
            Record::Suspended => self.known.floor = position,
            Record::Reused { .. }
            | Record::StepFailed { .. }
            | Record::Log(_)
            | Record::End { .. }
            | Record::Forwarded(_) => {}
        }
    }

    fn update(&mut self, key: &Key, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.known.entries.get_mut(key) {
            change(entry);
        }
    }

    /// Notes that the script failed because this request did. A pass in which the request succeeds may take
    /// another path, so the requests made after the failure are no longer expected.
    fn mark_fatal(&mut self, key: &Key) {
        let Some(failed) = self.known.entries.get_mut(key) else {
            return;
        };
        failed.survived = false;
        let seen = failed.delivered.unwrap_or(Position::MAX);
        for entry in self.known.entries.values_mut() {
            entry.is_expected &= entry.issued < seen;
        }
    }

    fn start(&mut self, begin: Begin) {
        self.known.forget_past_horizon();
        if begin.run != self.begin.run {
            self.known
                .inherit(std::mem::take(&mut self.earlier), &mut self.position);
            if begin.consent.skip_completed {
                for entry in self.known.entries.values_mut() {
                    entry.reenter = true;
                }
            } else {
                self.earlier = std::mem::take(&mut self.known);
            }
        }
        // Consent covers the entries that existed when it was given, not what the attempt itself sent before a crash.
        let entries = self.known.entries.values_mut();
        for entry in entries.filter(|entry| !entry.was_sent_by(&begin)) {
            entry.is_expected &= !begin.consent.manual;
            entry.changeable |= begin.consent.allow_changed;
            entry.released |= begin.consent.resend_unknown && !entry.is_built_on();
        }
        self.begin = begin;
    }

    fn issue(&mut self, issued: &Issued) {
        let entries = &mut self.known.entries;
        let before = entries.remove(&issued.key);
        if issued.idempotency.is_some() {
            entries.retain(|_, entry| {
                !(entry.idempotency == issued.idempotency && entry.is_retired())
            });
        }
        let entry = Entry {
            ask: issued.ask.clone(),
            issued: self.position,
            sender: self.begin,
            idempotency: issued.idempotency,
            child: before.as_ref().and_then(|entry| entry.child),
            outcome: None,
            was_unknown: before
                .as_ref()
                .is_some_and(|entry| entry.was_unknown || entry.is_unknown()),
            delivered: before.and_then(|entry| entry.delivered),
            survived: false,
            released: false,
            changeable: false,
            is_expected: true,
            reenter: false,
        };
        entries.insert(issued.key, entry);
    }

    /// Moves a write to a new key. The old key is removed, or one send would answer two requests.
    fn adopt(&mut self, from: &Key, to: Key, scope: &Scope) {
        if let Some(mut entry) = self.known.entries.remove(from) {
            entry.issued = self.position;
            entry.delivered = None;
            entry.ask.scope = scope.clone();
            self.known.entries.insert(to, entry);
        }
    }

    pub fn has_begun(&self, run: i64, attempt: u32) -> bool {
        (self.begin.run, self.begin.attempt) == (run, attempt)
    }

    /// Returns the version of the code that `run` must keep using, which it must once a write has taken effect.
    pub fn pinned_version(&self, run: i64) -> Option<i64> {
        let has_written = self.effects().next().is_some();
        (self.begin.run == run && has_written).then_some(self.begin.version)
    }

    /// The writes that have, or may have, taken effect.
    pub(super) fn effects(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        let entries = self.known.entries.iter();
        entries.filter(|(_, entry)| entry.took_effect())
    }

    /// The completed writes, counted by target.
    pub fn completed_writes(&self) -> Vec<Repeat> {
        let mut counts = BTreeMap::new();
        for (_, entry) in self.effects().filter(|(_, entry)| entry.is_completed()) {
            if let Some(action) = &entry.ask.action {
                *counts.entry((action.kind, &action.target)).or_default() += 1;
            }
        }
        counts
            .into_iter()
            .map(|((kind, target), count)| Repeat {
                kind,
                target: target.clone(),
                count,
            })
            .collect()
    }

    /// The writes that are known to have failed, each with its error.
    pub fn failed_writes(&self) -> HashMap<Key, String> {
        let entries = self.known.entries.iter();
        let writes = entries.filter(|(_, entry)| entry.ask.class.writes() && !entry.is_unknown());
        writes
            .filter_map(|(key, entry)| Some((*key, entry.failure()?.message.clone())))
            .collect()
    }

    /// Returns the steps that are answered with their recorded value, without calling their function.
    pub fn completed_steps(&self) -> Vec<Scope> {
        let entries = self.known.entries.values();
        let steps = entries.filter(|entry| entry.is_completed_step() && !entry.reenter);
        steps.map(|entry| entry.ask.scope.clone()).collect()
    }

    /// The clock readings and random numbers to give out again.
    pub fn draws(&self) -> Vec<Draws> {
        let draws = self.known.draws.iter();
        draws.map(|(_, draws)| draws.clone()).collect()
    }
}

impl Known {
    fn forget_past_horizon(&mut self) {
        let anchors = self.entries.values().filter(|entry| entry.is_anchor());
        let horizon = anchors
            .map(|entry| entry.issued)
            .fold(self.floor, Position::max);
        // All that happened inside a completed step is kept: its value depends on that, and
        // `skipCompleted` runs it again.
        let entries = self.entries.values();
        let steps: HashSet<String> = entries
            .filter(|entry| entry.is_completed_step())
            .map(|entry| entry.ask.scope.as_str().to_owned())
            .collect();
        let is_in_step = |scope: &Scope| scope.enclosing().any(|step| steps.contains(step));

        self.draws
            .retain(|(position, draws)| *position < horizon || is_in_step(&draws.scope));
        self.entries.retain(|_, entry| {
            let scope = &entry.ask.scope;
            let is_inside = match entry.ask.class {
                super::Class::Step | super::Class::Sleep { .. } => scope
                    .enclosing()
                    .any(|step| step != scope.as_str() && steps.contains(step)),
                _ => is_in_step(scope),
            };
            entry.delivered = entry
                .delivered
                .filter(|position| *position < horizon || is_inside);
            entry.delivered.is_some() || entry.is_anchor() || entry.ask.class.writes()
        });
    }
}
