//! Starts a chain at most once for an event or an `Idempotency-Key`.

use rehook_model::api::{Run, RunRequest};
use rehook_model::eligibility::Refusal;
use rehook_model::event::Facts;
use rehook_model::{Mode, Origin, Problem, RunId, Time};
use rehook_store::events::{self, DedupKey, DedupScope, NewEvent, Stored};
use rehook_store::runs::{self, Subject};
use rehook_store::{locks, retention};
use rehook_wording::prelude::*;

use super::input::Input;
use crate::base::ingest::event::{new_event, subject};
use crate::base::runs::first_runs::FirstRuns;
use crate::base::runs::lookup::{no_payload, one_event};
use crate::base::runs::view::run_view;
use crate::base::{CallerDb, Catalog, Hook, Result, Transaction};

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

/// Live tests and API runs on a stored event count as replays, so the plan must allow a replay of it.
fn check_rerun(
    tx: &mut Transaction<'_>,
    catalog: &Catalog,
    hook: &Hook,
    event: &str,
    now: Time,
) -> Result<()> {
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
    Ok(())
}

pub(crate) async fn start_run(
    db: &CallerDb,
    hook: &str,
    request: RunRequest,
    key: Option<String>,
) -> Result<Run> {
    let most = Facts::LONGEST;
    let is_invalid = |key: &String| key.is_empty() || key.len() > most;
    if key.as_ref().is_some_and(is_invalid) {
        return Err(Problem::invalid(format!("an Idempotency-Key is 1 to {most} bytes")).into());
    }
    let hook = hook.to_owned();
    let started = db.write(move |tx, caller| {
        let catalog = tx.catalog()?;
        let hook = catalog.hook_named(caller.workspace, &hook)?;
        let input = checked_input(tx, &catalog, hook, request)?;
        let run = start_chain(tx, &catalog, hook, input, Origin::Api, key.as_deref())?;
        run_view(tx, caller.workspace, run)
    });
    started.await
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
    if let Input::Stored(event) = &input {
        check_rerun(tx, catalog, hook, event, now)?;
    }
    Ok(input)
}
