//! Keeps a write that has taken effect from being sent again in another form.

use std::sync::Arc;

use super::{Execution, OnChange, RequestState};
use crate::RunError;
use crate::journal::entry::Entry;
use crate::journal::{Ask, Description, Key, Outcome, Record};
use crate::script::OpId;

fn is_alike(one: &Ask, other: &Ask) -> bool {
    let actions = one.action.as_ref().zip(other.action.as_ref());
    one.scope == other.scope
        && actions.is_some_and(|(a, b)| a.kind == b.kind && a.request.method == b.request.method)
}

impl Execution {
    /// Finds the earliest write that took effect, that nothing in this pass accounts for, and that passes `test`.
    fn first_unmatched(&self, test: impl Fn(&Entry) -> bool) -> Option<(Key, &Entry)> {
        let effects = self.journal.effects();
        let unmatched =
            effects.filter(|(key, entry)| !self.is_accounted_for(**key, entry) && test(entry));
        unmatched
            .min_by_key(|(_, entry)| entry.issued)
            .map(|(key, entry)| (*key, entry))
    }

    /// Lets a write that new code has moved into, or out of, a step keep its record.
    pub(super) fn adopt_moved_writes(&mut self) {
        if self.is_replaying() {
            return;
        }
        let pending = self.pending.iter();
        let held: Vec<_> = pending
            .filter(|(_, op)| op.state == RequestState::Held)
            .map(|(id, op)| (*id, op.key, op.ask.clone()))
            .collect();
        for (id, to, ask) in held {
            if let Some((from, _)) = self.first_unmatched(|entry| entry.ask.content == ask.content)
            {
                self.record(Record::Adopted {
                    from,
                    to,
                    scope: ask.scope.clone(),
                });
                self.enqueue(id, to, ask);
            }
        }
    }

    /// Returns the earlier write that request `id` is a changed form of, if any. Fails if that change is not allowed.
    pub(super) fn check_change(
        &mut self,
        id: OpId,
    ) -> Result<Option<Arc<Description>>, Box<RunError>> {
        let Some(op) = self.pending.get(&id).filter(|op| op.ask.class.writes()) else {
            return Ok(None);
        };
        let aim = op.ask.action.as_ref().map(|action| action.aim);
        let version = self.journal.begin.version;
        // Unchanged code skips a write only if a setting or an unrecorded value has changed. So a
        // similar write that appears instead is taken to be the same write with a new address.
        let is_readdressed = |entry: &Entry| {
            entry.is_expected && is_alike(&entry.ask, &op.ask) && self.entry(op.key).is_none()
        };
        let original = match op.state {
            RequestState::Held => {
                let same_target = |entry: &Entry| entry.aim() == aim;
                self.first_unmatched(|entry| same_target(entry) && !entry.changeable)
                    .or_else(|| self.first_unmatched(|it| same_target(it) || is_readdressed(it)))
            }
            // Older code caught this failure and then made the same write with success.
            RequestState::Cleared if !self.entry(op.key).is_some_and(Entry::took_effect) => self
                .first_unmatched(|entry| {
                    entry.ask.content == op.ask.content && entry.sender.version != version
                }),
            _ => None,
        };
        let Some((key, entry)) = original else {
            return Ok(None);
        };
        if !entry.changeable && self.policy.on_change == OnChange::Stop {
            let label = entry.label();
            let message = match entry.aim() == aim {
                true => format!(
                    "{label} was already sent with other content, and was not sent again; rehearse to see the difference, \
                     then retry with allowChanged (--allow-changed) to send it"
                ),
                false => format!(
                    "{label} was already sent, and the same code now addresses it elsewhere, so it was not sent again; \
                     if a setting has changed, put it back and retry, or retry as it is to send to the new address"
                ),
            };
            return Err(RunError::new("action_changed", message).into());
        }
        let replaced = entry.ask.action.clone();
        self.matched.insert(key);
        Ok(replaced)
    }

    /// Returns the completed writes that nothing in this pass accounts for.
    pub fn dropped_writes(&self) -> Vec<(&Ask, &Outcome)> {
        let mut dropped: Vec<&Entry> = (self.journal.effects())
            .filter(|(key, entry)| entry.is_completed() && !self.is_accounted_for(**key, entry))
            .map(|(_, entry)| entry)
            .collect();
        dropped.sort_by_key(|entry| entry.issued);
        dropped
            .into_iter()
            .filter_map(|entry| Some((&entry.ask, entry.outcome.as_ref()?)))
            .collect()
    }

    /// Returns an error if a write's outcome is unknown and the write may not be sent again without consent.
    /// A write whose failure the script caught counts only with `even_if_caught`, and only if no anchor follows it.
    pub fn unknown_write(&self, even_if_caught: bool) -> Option<RunError> {
        let entries = self.journal.effects().map(|(_, entry)| entry);
        let all = self.journal.known.entries.values();
        let anchors = all.filter(|entry| entry.is_anchor());
        let last_effect = anchors.map(|entry| entry.issued).max();
        let is_settled = |entry: &Entry| {
            entry.survived
                && (!even_if_caught || entry.delivered.is_some_and(|at| Some(at) < last_effect))
        };
        let entry = entries
            .filter(|entry| {
                entry.is_unknown()
                    && !entry.may_be_resent(self.policy.safe_to_rerun)
                    && !is_settled(entry)
            })
            .min_by_key(|entry| entry.issued)?;
        let cause = match entry.failure() {
            Some(failure) => failure.message.clone(),
            None => format!("the server stopped while sending {}", entry.label()),
        };
        let message = format!(
            "{cause}, so it may or may not have taken effect; check, and retry the run to send it again"
        );
        Some(RunError::new(RunError::OUTCOME_UNKNOWN, message))
    }
}
