//! The outside world, which knows what it was really sent and holds the journal to its promises.

use std::collections::{HashMap, HashSet};

use rehook_model::journal::{Failure, FailureKind, Outcome};
use rehook_model::script::Scope;

use crate::script::{Script, Write};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    /// Also while the result is not on disk, since a crash would lose it.
    Unknown,
    Completed,
    Failed,
}

#[derive(Debug)]
struct Sent {
    write: Write,
    body: u64,
    scope: Scope,
    fate: Fate,
    /// Some sending of it may have taken effect.
    may_have_landed: bool,
    /// A person has asked for it to be sent again.
    is_released: bool,
}

#[derive(Debug, Default)]
pub struct World {
    /// The script wrote between a failure and dying of it, so a retry that does not fail may write otherwise.
    pub has_cause_to_change: bool,
    /// By idempotency key.
    writes: HashMap<u128, Sent>,
    unsaved: Vec<(u128, Fate)>,
    /// The completed writes that the present pass has been told of.
    claimed: HashSet<u128>,
}

impl World {
    pub fn receive(&mut self, script: &Script, write: Write, body: u64, scope: &Scope, key: u128) {
        let mut may_have_landed = false;
        if let Some(before) = self.writes.get(&key) {
            assert_ne!(
                before.fate,
                Fate::Completed,
                "{write:?} has the key of a completed write"
            );
            let is_allowed = before.fate == Fate::Failed || write.repeatable || before.is_released;
            assert!(
                is_allowed,
                "{write:?}, of unknown outcome, was resent unasked"
            );
            may_have_landed = before.may_have_landed || before.fate == Fate::Unknown;
            let is_same = (before.write, before.body) == (write, body);
            assert!(
                is_same || !may_have_landed,
                "{write:?} changed after it may have taken effect"
            );
            assert_eq!(
                before.write.target, write.target,
                "two targets were given one key"
            );
        }
        let others = || {
            self.writes
                .iter()
                .filter(|(other, sent)| **other != key && sent.write == write)
                .map(|(_, sent)| sent)
        };
        let landed = others()
            .filter(|sent| sent.fate != Fate::Failed || sent.may_have_landed)
            .count();
        assert!(
            landed < script.count(|it| *it == write),
            "{write:?} was sent twice"
        );
        // Failed writes to one target, whose bodies have moved on, can be told apart by their order alone.
        if script.count(|it| it.target == write.target) == 1 && !self.has_cause_to_change {
            assert!(
                others().all(|sent| sent.scope != *scope),
                "{write:?} got a new key"
            );
        }
        let scope = scope.clone();
        self.writes.insert(
            key,
            Sent {
                write,
                body,
                scope,
                fate: Fate::Unknown,
                may_have_landed,
                is_released: false,
            },
        );
    }

    /// The reply to a write that succeeds names it by its key.
    pub fn reply(&mut self, key: u128, failure: Option<FailureKind>) -> Outcome {
        let fate = match failure {
            None => Fate::Completed,
            Some(FailureKind::Unknown) => Fate::Unknown,
            Some(_) => Fate::Failed,
        };
        self.unsaved.push((key, fate));
        outcome(key, failure)
    }

    /// The script was told that `write` succeeded, with this reply.
    pub fn confirm(&mut self, write: Write, body: u64, reply: &str) {
        let key = reply.parse().expect("a reply is a key");
        let sent = &self.writes[&key];
        assert_eq!(
            (sent.write, sent.body),
            (write, body),
            "a write was skipped for another"
        );
        assert!(
            self.claimed.insert(key),
            "{write:?} was skipped for an identical one"
        );
    }

    pub fn results_stored(&mut self) {
        for (key, fate) in self.unsaved.drain(..) {
            self.writes.entry(key).and_modify(|sent| sent.fate = fate);
        }
    }

    pub fn results_lost(&mut self) {
        self.unsaved.clear();
    }

    pub fn pass_begins(&mut self) {
        self.claimed.clear();
    }

    pub fn release_unknown(&mut self) {
        self.writes
            .values_mut()
            .for_each(|sent| sent.is_released = true);
    }

    pub fn has_unknown(&self) -> bool {
        self.writes.values().any(|sent| sent.fate == Fate::Unknown)
    }
}

pub fn outcome(value: u128, failure: Option<FailureKind>) -> Outcome {
    match failure {
        None => Outcome::value(Some(value.to_string())),
        Some(kind) => Failure::new(kind, "failed", format!("{kind:?}")).into(),
    }
}
