//! Tells the events that a script may have run on before a restore from those that are new.

use std::time::Duration;

use rehook_model::eligibility::Refusal;
use rehook_model::{Origin, Time};

use super::{Catalog, Hook};

/// No built-in provider retries a delivery for longer. Some events carry the time of an old record, so holding
/// deliveries for good would hold new ones.
const REDELIVERED_FOR: Duration = Duration::from_secs(3 * 24 * 3_600);

impl Catalog {
    /// `None` for a forward, which may be repeated.
    pub(super) fn restored_at(&self, hook: &Hook) -> Option<Time> {
        self.restored_at.filter(|_| hook.config.script.is_some())
    }

    /// Why a hook's first run on an event must wait for a person.
    pub fn first_refusal(
        &self,
        hook: &Hook,
        origin: Origin,
        occurred_at: Option<Time>,
        now: Time,
    ) -> Option<Refusal> {
        let may_have_run = self.restored_at(hook).is_some_and(|restored_at| {
            let may_come_again = hook.row.held
                || origin == Origin::Reconciled
                || now < restored_at + REDELIVERED_FOR;
            may_come_again && occurred_at.map_or(hook.row.held, |at| at <= restored_at)
        });
        match may_have_run {
            true => Some(Refusal::OutcomeUnknown),
            false => (!hook.is_enabled()).then_some(Refusal::HookDisabled),
        }
    }
}
