//! Starts a chain on request, at most once for an event or an `Idempotency-Key`.

mod first_runs;
mod input;

use rehook_model::api::{Run, RunRequest};
use rehook_model::eligibility::Refusal;
use rehook_model::event::Facts;
use rehook_model::{Origin, Problem, RunId};
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope, Stored};
use rehook_store::runs::{self, Subject};
use rehook_store::{Tx, catalog, retention};

pub(crate) use self::first_runs::{FirstRuns, first_ticket, refusal_error};
pub(crate) use self::input::{Input, json_delivery};
use crate::catalog::{Catalog, Hook};
use crate::engine::Core;
use crate::ingest::{new_event, subject};
use crate::log::{no_payload, one_event};
use crate::{Caller, Engine, Result};

enum Event {
    New(NewEvent),
    Stored(Stored),
}

fn stored_subject(hook: &Hook, stored: Stored) -> Result<Subject> {
    if stored.event.erased || stored.event.expired {
        return Err(no_payload(&stored.event).into());
    }
    let facts = Facts {
        event_type: stored.event.event_type,
        account: stored.event.account,
        ..Facts::default()
    };
    Ok(Subject {
        resource: stored.resource,
        whole_state: stored.whole_state,
        ..subject(hook.id(), stored.event.id, &facts)
    })
}

impl Core {
    /// Starts one chain on `input`. With a `key` that has been used before, it gives that time's run.
    pub fn start_chain(
        &self,
        tx: &mut Tx<'_>,
        catalog: &Catalog,
        hook: &Hook,
        input: Input,
        origin: Origin,
        key: Option<&str>,
    ) -> Result<RunId> {
        let now = self.clock.now();
        catalog::lock_hook(tx, hook.id())?;
        let workspace = hook.row.workspace;
        let (id, event) = match input {
            Input::Stored(name) => {
                let id = one_event(tx, workspace, &name)?.event.id;
                // It may have expired while its lock was waited for.
                retention::lock_event(tx, id)?;
                (id, Event::Stored(one_event(tx, workspace, &name)?))
            }
            Input::Typed(typed) => {
                let (facts, delivery) = *typed;
                let source = catalog.source_of(hook).map(|source| source.row.id);
                let new = new_event(workspace, source, origin, facts, &delivery)?;
                (self.ids.next(now), Event::New(new))
            }
        };
        let receipt = key.map(|delivery_id| Receipt {
            delivery_id,
            scope: ReceiptScope::Hook(hook.id()),
            event: id,
        });
        let used_for = receipt
            .map(|receipt| events::use_key(tx, receipt))
            .transpose()?
            .flatten();
        let earlier = runs::first_run_of(tx, hook.id(), used_for.unwrap_or(id))?
            .filter(|_| origin != Origin::Test);
        match (used_for, earlier) {
            (Some(_), Some(run)) => return Ok(run),
            (Some(_), None) => {
                return Err(Problem::refused(
                    "event_expired",
                    "this Idempotency-Key was used for a run that has expired",
                )
                .into());
            }
            (None, Some(run)) => {
                let mut problem = Problem::refused(
                    "already_run",
                    format!("the hook has run on this event, as {run}; replay that run"),
                );
                problem.about.latest_run_id = runs::latest(tx, [run])?
                    .remove(&run)
                    .map(|latest| latest.standing.id);
                return Err(problem.into());
            }
            (None, None)
                if matches!(event, Event::Stored(_))
                    && origin != Origin::Test
                    && retention::has_run(tx, hook.id(), id)? =>
            {
                let detail = "the hook has run on this event, and that run has expired";
                return Err(Problem::refused(Refusal::EventExpired.as_str(), detail).into());
            }
            (None, None) => {}
        }
        let subject = match event {
            Event::New(new) => {
                events::insert(tx, &[(id, &new)]).map(|()| subject(hook.id(), id, &new.facts))?
            }
            Event::Stored(stored) => stored_subject(hook, stored)?,
        };
        let mut runs = FirstRuns::new(self, now);
        let run = runs.add(
            hook,
            subject,
            origin,
            catalog.first_refusal(hook, origin, None, now),
        );
        runs.store(tx)?;
        Ok(run)
    }
}

impl Engine {
    pub async fn start_run(
        &self,
        caller: &Caller,
        hook: &str,
        request: RunRequest,
        key: Option<String>,
    ) -> Result<Run> {
        if key
            .as_ref()
            .is_some_and(|key| key.is_empty() || key.len() > Facts::LONGEST)
        {
            return Err(Problem::invalid(format!(
                "an Idempotency-Key is 1 to {} bytes",
                Facts::LONGEST
            ))
            .into());
        }
        let (caller, hook) = (caller.clone(), hook.to_owned());
        self.write(move |core, tx, wake| {
            let catalog = core.fresh_catalog(tx)?;
            let hook = catalog.hook_named(caller.workspace, &hook)?;
            let input = Input::of(&catalog, hook, request, core.clock.now())?;
            if let Input::Stored(event) = &input {
                catalog.check_rerun(tx, hook, event, core.clock.now())?;
            }
            let run = core.start_chain(tx, &catalog, hook, input, Origin::Api, key.as_deref())?;
            wake.push(hook.id());
            core.run_view(tx, caller.workspace, run)
        })
        .await
    }
}
