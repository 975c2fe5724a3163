//! What the journal knows about one request. The parent module defines the terms and the states.

use super::{Ask, Begin, Class, Failure, FailureKind, Outcome};

/// The number of a record, counted from the start of the journal.
pub(super) type Position = u64;

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub ask: Ask,
    pub issued: Position,
    /// The attempt that last issued the request.
    pub sender: Begin,
    pub idempotency: Option<u128>,
    pub child: Option<i64>,
    pub outcome: Option<Outcome>,
    /// When the script was given the answer. A new pass clears this if it is past the horizon.
    pub delivered: Option<Position>,
    /// The script was given the outcome and did not fail because of it.
    pub survived: bool,
    /// An earlier send of this write had an unknown outcome. It may have taken effect even if a later send
    /// fails, so the write's content, and any key that the script drew for it, must not change.
    pub was_unknown: bool,
    /// A person has allowed this write, of unknown outcome, to be sent again.
    pub released: bool,
    /// A person has allowed other content to be sent to this write's target.
    pub changeable: bool,
    /// The script should make this request again, because nothing has happened that would change its path.
    pub is_expected: bool,
    /// The entry is a completed step whose function must be called again.
    pub reenter: bool,
}

impl Entry {
    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref()?.failure.as_ref()
    }

    fn failed_with(&self, kind: FailureKind) -> bool {
        self.failure().is_some_and(|failure| failure.kind == kind)
    }

    pub fn is_completed(&self) -> bool {
        self.outcome.is_some() && self.failure().is_none()
    }

    pub fn was_refused(&self) -> bool {
        self.failed_with(FailureKind::Refused)
    }

    /// Whether this is a write that got no answer, or an answer that does not say whether it took effect.
    pub fn is_unknown(&self) -> bool {
        let is_open = self.outcome.is_none() || self.failed_with(FailureKind::Unknown);
        matches!(self.ask.class, Class::Write { .. }) && is_open
    }

    /// Whether this is a write that took effect, or may have.
    pub fn took_effect(&self) -> bool {
        match self.ask.class {
            Class::Write { .. } => self.is_completed() || self.is_unknown() || self.was_unknown,
            Class::Call => self.child.is_some() || self.is_completed(),
            _ => false,
        }
    }

    pub fn is_completed_step(&self) -> bool {
        self.ask.class == Class::Step && self.is_completed()
    }

    /// Whether the entry is an anchor: it is never forgotten, and the horizon is no earlier than its issue.
    pub fn is_anchor(&self) -> bool {
        self.took_effect()
            || self.is_completed_step()
            || matches!(self.ask.class, Class::Sleep { .. })
    }

    /// Whether this is a write that failed past the horizon. Such an entry is kept only for its idempotency key.
    pub fn is_retired(&self) -> bool {
        self.ask.class.writes() && !self.took_effect() && self.delivered.is_none()
    }

    pub fn was_sent_by(&self, attempt: &Begin) -> bool {
        (self.sender.run, self.sender.attempt) == (attempt.run, attempt.attempt)
    }

    /// Whether the script carried on from this outcome, and the outcome is before the horizon or in this pass.
    pub fn is_built_on(&self) -> bool {
        self.survived && self.delivered.is_some()
    }

    pub fn may_be_resent(&self, safe_to_rerun: bool) -> bool {
        safe_to_rerun || self.released || self.ask.class == Class::Write { repeatable: true }
    }

    pub fn aim(&self) -> Option<u128> {
        self.ask.action.as_ref().map(|action| action.aim)
    }

    /// Describes the write for people, as in `POST https://wms.example.com/shipments`.
    pub fn label(&self) -> String {
        let Some(action) = &self.ask.action else {
            return String::new();
        };
        let url = action.request.url.split('?').next().unwrap_or_default();
        format!("{} {url}", action.request.method)
    }
}
