//! What is known about one request.

use super::{Ask, Begin, Class, FailureKind, Outcome};

/// A record's place in the fold.
pub(super) type Position = u64;

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub ask: Ask,
    pub issued: Position,
    /// The attempt that last sent it.
    pub sender: Begin,
    pub idempotency: Option<u128>,
    pub child: Option<i64>,
    pub outcome: Option<Outcome>,
    /// Its place in the order of answers. It loses this if that place is past the horizon.
    pub delivered: Option<Position>,
    /// The script was given this outcome and carried on.
    pub survived: bool,
    /// An earlier sending of this write had no known outcome. A later one that fails does not
    /// undo that, so its content, and any key that the script drew for it, must stay as they were.
    pub was_unknown: bool,
    /// A person has allowed this write, of unknown outcome, to be sent again.
    pub released: bool,
    /// A person has allowed other content to be sent to this write's target.
    pub changeable: bool,
    /// Nothing has happened since that would give the script a reason not to ask for it again.
    pub is_expected: bool,
    /// A completed step whose function is to be called again.
    pub reenter: bool,
}

impl Entry {
    pub fn is_completed(&self) -> bool {
        self.outcome
            .as_ref()
            .is_some_and(|outcome| outcome.failure.is_none())
    }

    pub fn was_refused(&self) -> bool {
        let failure = self.outcome.as_ref().and_then(|it| it.failure.as_ref());
        failure.is_some_and(|failure| failure.kind == FailureKind::Refused)
    }

    /// A write that was sent and never answered, or whose answer leaves it open.
    pub fn is_unknown(&self) -> bool {
        let is_open = |outcome: &Outcome| {
            outcome
                .failure
                .as_ref()
                .is_some_and(|it| it.kind == FailureKind::Unknown)
        };
        matches!(self.ask.class, Class::Write { .. }) && self.outcome.as_ref().is_none_or(is_open)
    }

    /// A write that has, or may have, changed the world.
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

    /// It is never forgotten, and the horizon is no earlier than its issue.
    pub fn is_anchor(&self) -> bool {
        self.took_effect()
            || self.is_completed_step()
            || matches!(self.ask.class, Class::Sleep { .. })
    }

    /// A write that failed past the horizon. It is kept only for its idempotency key.
    pub fn is_retired(&self) -> bool {
        self.ask.class.writes() && !self.took_effect() && self.delivered.is_none()
    }

    pub fn was_sent_by(&self, attempt: &Begin) -> bool {
        (self.sender.run, self.sender.attempt) == (attempt.run, attempt.attempt)
    }

    /// The script caught its failure, and a later write rests on that.
    pub fn is_built_on(&self) -> bool {
        self.survived && self.delivered.is_some()
    }

    pub fn may_be_resent(&self, safe_to_rerun: bool) -> bool {
        safe_to_rerun || self.released || self.ask.class == Class::Write { repeatable: true }
    }

    pub fn aim(&self) -> Option<u128> {
        self.ask.action.as_ref().map(|action| action.aim)
    }

    /// The write as people know it, such as `POST https://wms.example.com/shipments`.
    pub fn label(&self) -> String {
        let Some(action) = &self.ask.action else {
            return String::new();
        };
        let url = action.request.url.split('?').next().unwrap_or_default();
        format!("{} {url}", action.request.method)
    }
}
