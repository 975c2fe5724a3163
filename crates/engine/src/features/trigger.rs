//! Starts a chain on request, through the API or the Tester, at most once for an event or an `Idempotency-Key`.

use bytes::Bytes;
use rehook_model::api::RunRequest;
use rehook_model::eligibility::Refusal;
use rehook_model::event::{Carries, Delivery, Facts};
use rehook_model::{Mode, Origin, Problem, RunId, Time};
use rehook_providers::Draft;
use rehook_store::events::{self, DedupKey, DedupScope, NewEvent, Stored};
use rehook_store::runs::{self, Subject};
use rehook_store::{locks, retention};
use rehook_wording::prelude::*;

use crate::base::ingest::event::{json_delivery, new_event, subject};
use crate::base::runs::first_runs::FirstRuns;
use crate::base::runs::lookup::{no_payload, one_event};
use crate::base::{Catalog, Hook, Result, Transaction};

/// The event that a request names, or describes.
pub(crate) enum Input {
    Stored(String),
    Typed(Box<(Facts, Delivery)>),
}

impl Input {
    pub fn of(catalog: &Catalog, hook: &Hook, request: RunRequest, now: Time) -> Result<Self> {
        let Some(id) = request.event_id else {
            return compose(catalog, hook, request, now);
        };
        if request.event_type.is_some() || request.data.is_some() || request.account.is_some() {
            let remedy = "give eventId, or type and data, but not both";
            return Err(Problem::invalid(remedy).into());
        }
        Ok(Self::Stored(id))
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
fn compose(catalog: &Catalog, hook: &Hook, request: RunRequest, now: Time) -> Result<Input> {
    let event_type = request.event_type.unwrap_or_else(|| "api".to_owned());
    check_line("type", &event_type, "orders/create")?;
    if let Some(account) = &request.account {
        check_line("account", account, "acme.myshopify.com")?;
    }
    let data = request.data.as_ref().map_or("{}", |json| json.get());
    let body = Bytes::from(data.to_owned());
    let account = request.account.map(|name| name.to_lowercase());
    let Some(source) = catalog.source_of(hook) else {
        let facts = Facts {
            event_type,
            account,
            ..Facts::default()
        };
        return Ok(Input::Typed(Box::new((facts, json_delivery(body)))));
    };
    let account = account.or_else(|| source.config.only_account().map(str::to_owned));
    let draft = Draft {
        event_type: &event_type,
        account: account.as_deref(),
        body,
        now,
    };
    let delivery = source.provider().compose(&source.config, draft);
    let facts = Facts {
        event_type,
        account,
        provider_id: None,
        carries: Carries::Occurrence,
        ..source.provider().describe(&source.config, &delivery)
    };
    Ok(Input::Typed(Box::new((facts, delivery))))
}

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

/// Starts one chain on `input`. With a `key` that has been used before, it gives that time's run.
pub(crate) fn start_chain(
    tx: &mut Transaction<'_>,
    catalog: &Catalog,
    hook: &Hook,
    input: Input,
    origin: Origin,
    key: Option<&str>,
) -> Result<RunId> {
    let now = tx.now();
    locks::hook(tx, hook.id())?;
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
            (tx.node.ids.next(now), Event::New(new))
        }
    };
    let dedup_key = key.map(|delivery_id| DedupKey {
        delivery_id,
        scope: DedupScope::Hook(hook.id()),
        event: id,
    });
    let used_for = dedup_key.map(|dedup_key| events::use_key(tx, dedup_key));
    let used_for = used_for.transpose()?.flatten();
    let earlier = runs::first_run_of(tx, hook.id(), used_for.unwrap_or(id))?
        .filter(|_| origin != Origin::Test);
    let is_rerun = matches!(event, Event::Stored(_)) && origin != Origin::Test;
    match (used_for, earlier) {
        (Some(_), Some(run)) => return Ok(run),
        (Some(_), None) => {
            let detail = "this Idempotency-Key was used for a run that has expired";
            return Err(Problem::refused("event_expired", detail).into());
        }
        (None, Some(run)) => {
            let detail = format!("the hook has run on this event, as {run}; replay that run");
            let mut problem = Problem::refused("already_run", detail);
            let latest = runs::latest(tx, [run])?.remove(&run);
            problem.about.latest_run_id = latest.map(|latest| latest.state.id);
            return Err(problem.into());
        }
        (None, None) if is_rerun && retention::has_run(tx, hook.id(), id)? => {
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
    let run = tx.node.ids.next(now);
    let refusal = catalog.first_refusal(hook, origin, None, now);
    let mut runs = FirstRuns::new(now);
    runs.add(run, hook, subject, origin, refusal);
    runs.store(tx).map(|()| run)
}

/// Reads the event that a request names or describes, if the plan lets the hook run on it.
pub(crate) fn checked_input(
    tx: &mut Transaction<'_>,
    catalog: &Catalog,
    hook: &Hook,
    request: RunRequest,
) -> Result<Input> {
    let now = tx.now();
    let input = Input::of(catalog, hook, request, now)?;
    let Input::Stored(event) = &input else {
        return Ok(input);
    };
    // Live tests and API runs on a stored event count as replays, so the plan must allow a replay of it.
    let event = one_event(tx, hook.row.workspace, event)?.event.id;
    catalog.require_replay(hook.row.workspace)?;
    // As for a replay, the window runs from the end of the hook's latest run on the event.
    let first = runs::first_run_of(tx, hook.id(), event)?;
    let since = match runs::latest(tx, first)?.into_values().next() {
        Some(latest) if latest.state.status.is_finished() => latest.state.updated_at,
        Some(_) => now,
        None => event.created_at(),
    };
    if since < catalog.gate(tx, hook, now)?.oldest(Mode::Replay) {
        return Err(Refusal::EventExpired.problem().into());
    }
    Ok(input)
}
