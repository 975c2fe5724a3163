//! The first run of a chain: for a delivery, a call, a test, or a request to the API.

use bytes::Bytes;
use rehook_model::api::{Json, Run, RunRequest};
use rehook_model::eligibility::Refusal;
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::journal::Consent;
use rehook_model::{EventId, Lane, Origin, Problem, RunError, RunId, Time};
use rehook_providers::Draft;
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope, Stored};
use rehook_store::queue::{self, Lease, Rest, Ticket};
use rehook_store::runs::{self, NewRun, Subject};
use rehook_store::{Tx, catalog, retention};

use crate::catalog::{Catalog, Hook};
use crate::engine::Core;
use crate::ingest::{new_event, subject};
use crate::log::{no_payload, one_event};
use crate::{Caller, Engine, Result};

/// The error of a run that a refusal has ended, or kept from starting.
pub(crate) fn refusal_error(refusal: Refusal) -> RunError {
    let message = match refusal {
        Refusal::OutcomeUnknown => {
            "the database was restored from a backup that lacks this event, so the hook may have run on it already; \
             check, and replay the run if it has not"
        }
        _ => refusal.in_words(),
    };
    RunError::new(refusal.as_str(), message)
}

/// The place in the queue of a run that is to start now.
pub(crate) fn first_ticket(hook: &Hook, run: RunId, subject: &Subject, now: Time) -> Ticket {
    Ticket {
        lease: Lease { run, epoch: 0 },
        hook: hook.id(),
        lane: Lane::Live,
        due_at: now,
        consent: Consent::default(),
        // A called run must not wait in line behind the run that waits for it.
        resource: subject.resource.filter(|_| subject.parent.is_none()),
        in_line: hook.config.ordered && subject.resource.is_some() && subject.parent.is_none(),
        cancelled: false,
        backoff: Default::default(),
        waits_for: None,
        batch: None,
        batch_retrying: false,
    }
}

/// Collects first runs, to store them together.
pub(crate) struct FirstRuns<'a> {
    core: &'a Core,
    now: Time,
    runs: Vec<NewRun>,
    tickets: Vec<Ticket>,
}

impl<'a> FirstRuns<'a> {
    pub fn new(core: &'a Core, now: Time) -> Self {
        Self {
            core,
            now,
            runs: Vec::new(),
            tickets: Vec::new(),
        }
    }

    /// With a `refusal`, the run is kept as `unprocessed`.
    pub fn add(
        &mut self,
        hook: &Hook,
        subject: Subject,
        origin: Origin,
        refusal: Option<Refusal>,
    ) -> RunId {
        let id = self.core.ids.next(self.now);
        self.add_as(id, hook, subject, origin, refusal);
        id
    }

    pub fn add_as(
        &mut self,
        id: RunId,
        hook: &Hook,
        subject: Subject,
        origin: Origin,
        refusal: Option<Refusal>,
    ) {
        if refusal.is_none() {
            self.tickets
                .push(first_ticket(hook, id, &subject, self.now));
        }
        self.runs.push(NewRun {
            id,
            origin,
            subject,
            lineage: None,
            unprocessed: refusal.map(refusal_error),
        });
    }

    pub fn store(self, tx: &mut Tx<'_>) -> rehook_store::Result<()> {
        runs::insert(tx, &self.runs, self.now)?;
        queue::put(tx, self.tickets.iter().map(|ticket| (ticket, Rest::No)))
    }
}

/// The event that a request names, or describes.
pub(crate) enum Input {
    Stored(String),
    Typed(Box<(Facts, Delivery)>),
}

impl Input {
    pub fn of(catalog: &Catalog, hook: &Hook, request: RunRequest, now: Time) -> Result<Self> {
        match request {
            RunRequest {
                event_id: Some(id),
                event_type: None,
                data: None,
                account: None,
            } => Ok(Self::Stored(id)),
            RunRequest {
                event_id: Some(_), ..
            } => Err(Problem::invalid("give eventId, or type and data, but not both").into()),
            RunRequest {
                event_type,
                data,
                account,
                ..
            } => {
                let event_type = event_type.unwrap_or_else(|| "api".to_owned());
                check_line("type", &event_type, "orders/create")?;
                if let Some(account) = &account {
                    check_line("account", account, "acme.myshopify.com")?;
                }
                Ok(Self::Typed(Box::new(compose(
                    catalog, hook, event_type, data, account, now,
                ))))
            }
        }
    }
}

/// The value becomes a header, which a forward could never send with a control character in it.
fn check_line(field: &str, value: &str, example: &str) -> Result<()> {
    if value.is_empty() || value.contains(char::is_control) {
        let remedy = format!("{field} must be a line of text, such as {example}");
        return Err(Problem::invalid(remedy).into());
    }
    Ok(())
}

/// Dresses data as the hook's source would deliver it, so that the hook, or the app behind it, can tell no difference.
fn compose(
    catalog: &Catalog,
    hook: &Hook,
    event_type: String,
    data: Option<Json>,
    account: Option<String>,
    now: Time,
) -> (Facts, Delivery) {
    let body = data.map_or(Bytes::from_static(b"{}"), |json| {
        Bytes::from(json.get().to_owned())
    });
    let account = account.map(|name| name.to_lowercase());
    let Some(source) = catalog.source_of(hook) else {
        return (
            Facts {
                event_type,
                account,
                ..Facts::default()
            },
            json_delivery(body),
        );
    };
    let account = account.or_else(|| source.config.only_account().map(str::to_owned));
    let delivery = source.provider().compose(
        &source.config,
        Draft {
            event_type: &event_type,
            account: account.as_deref(),
            body,
            now,
        },
    );
    let facts = source.provider().describe(&source.config, &delivery);
    (
        Facts {
            event_type,
            account,
            provider_id: None,
            carries: Carries::Occurrence,
            ..facts
        },
        delivery,
    )
}

pub(crate) fn json_delivery(body: Bytes) -> Delivery {
    Delivery {
        headers: vec![("content-type".to_owned(), "application/json".to_owned())],
        body,
    }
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
        let (id, event): (EventId, Result<NewEvent, Stored>) = match input {
            Input::Stored(name) => {
                let id = one_event(tx, hook.row.workspace, &name)?.event.id;
                // It may have expired while its lock was waited for.
                retention::lock_event(tx, id)?;
                (id, Err(one_event(tx, hook.row.workspace, &name)?))
            }
            Input::Typed(typed) => {
                let source = catalog.source_of(hook).map(|source| source.row.id);
                (
                    self.ids.next(now),
                    Ok(new_event(
                        hook.row.workspace,
                        source,
                        origin,
                        typed.0,
                        &typed.1,
                    )?),
                )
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
                if event.is_err()
                    && origin != Origin::Test
                    && retention::has_run(tx, hook.id(), id)? =>
            {
                let detail = "the hook has run on this event, and that run has expired";
                return Err(Problem::refused(Refusal::EventExpired.as_str(), detail).into());
            }
            (None, None) => {}
        }
        let subject = match event {
            Ok(new) => {
                events::insert(tx, &[(id, &new)]).map(|()| subject(hook.id(), id, &new.facts))?
            }
            Err(stored) => stored_subject(hook, stored)?,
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
