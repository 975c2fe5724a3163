//! Keeps a write that has taken effect from being sent again in another form.

use std::sync::Arc;

use super::{Execution, OnChange, Stage};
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
    /// The earliest write that took effect, that nothing in this pass accounts for, and that passes `test`.
    fn first_unmatched(&self, test: impl Fn(&Entry) -> bool) -> Option<(Key, &Entry)> {
        let unmatched = self
            .journal
            .effects()
            .filter(|(key, entry)| !self.is_accounted_for(**key, entry) && test(entry));
        unmatched
            .min_by_key(|(_, entry)| entry.issued)
            .map(|(key, entry)| (*key, entry))
    }

    /// Lets a write that new code has moved into, or out of, a step keep its record.
    pub(super) fn adopt_moved_writes(&mut self) {
        if self.is_replaying() {
            return;
        }
        let held = self
            .pending
            .iter()
            .filter(|(_, op)| op.stage == Stage::Held);
        for (id, to, ask) in held
            .map(|(id, op)| (*id, op.key, op.ask.clone()))
            .collect::<Vec<_>>()
        {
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

    /// Gives the completed write that request `id` is a changed form of, or an error if that is not allowed.
    pub(super) fn check_change(
        &mut self,
        id: OpId,
    ) -> Result<Option<Arc<Description>>, Box<RunError>> {
        let Some(op) = self.pending.get(&id).filter(|op| op.ask.class.writes()) else {
            return Ok(None);
        };
        let aim = op.ask.action.as_ref().map(|action| action.aim);
        let version = self.journal.begin.version;
        // The same code passes a write by only if a setting, or a value that is not recorded, has
        // changed. A write like it that turns up in its place is then that one, readdressed.
        let has_strayed = |entry: &Entry| {
            entry.is_expected && is_alike(&entry.ask, &op.ask) && self.entry(op.key).is_none()
        };
        let rival = match op.stage {
            Stage::Held => {
                let is_rival = |entry: &Entry| entry.aim() == aim;
                self.first_unmatched(|entry| is_rival(entry) && !entry.changeable)
                    .or_else(|| self.first_unmatched(|entry| is_rival(entry) || has_strayed(entry)))
            }
            // Older code caught this failure and then made the same write with success.
            Stage::Cleared if !self.entry(op.key).is_some_and(Entry::took_effect) => self
                .first_unmatched(|entry| {
                    entry.ask.content == op.ask.content && entry.sender.version != version
                }),
            _ => None,
        };
        let Some((key, entry)) = rival else {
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

    /// The completed writes that nothing in this pass accounts for.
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

    /// The error for a write whose outcome is unknown and which may not be sent again unasked.
    /// With `even_if_caught`, one counts whose failure the script caught, unless a later write rests on that.
    pub fn unknown_write(&self, even_if_caught: bool) -> Option<RunError> {
        let entries = self.journal.effects().map(|(_, entry)| entry);
        let last_effect = self
            .journal
            .known
            .entries
            .values()
            .filter(|entry| entry.is_anchor())
            .map(|entry| entry.issued)
            .max();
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
        let cause = match entry
            .outcome
            .as_ref()
            .and_then(|outcome| outcome.failure.as_ref())
        {
            Some(failure) => failure.message.clone(),
            None => format!("the server stopped while sending {}", entry.label()),
        };
        let message = format!(
            "{cause}, so it may or may not have taken effect; check, and retry the run to send it again"
        );
        Some(RunError::new(RunError::OUTCOME_UNKNOWN, message))
    }
}
