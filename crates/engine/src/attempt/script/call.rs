//! `ctx.call`: a child run, started once however often its parent starts from the top.

use rehook_model::eligibility::Refusal;
use rehook_model::event::Facts;
use rehook_model::journal::{Failure, Outcome, Permit};
use rehook_model::{Origin, RunId, RunStatus, digest};
use rehook_store::erasure::removal;
use rehook_store::runs::{self, Subject};
use rehook_store::{Tx, events};

use super::Performed;
use crate::Result;
use crate::attempt::Attempt;
use crate::engine::Core;
use crate::ingest::{new_event, subject};
use crate::ledger::{Ledger, Restart};
use crate::start::{FirstRuns, json_delivery};

const DEEPEST: u32 = 8;

/// Why no child may be started.
pub(super) fn refusal(parent: &Attempt, hook: &str) -> Option<Failure> {
    if parent.run.depth >= DEEPEST {
        return Some(Failure::refused(
            "call_too_deep",
            format!(
                "calls are nested more than {DEEPEST} deep at {hook:?}; does a hook call itself?"
            ),
        ));
    }
    let found = parent.catalog.hook_named(parent.hook.row.workspace, hook);
    found
        .err()
        .map(|error| Failure::refused("unknown_hook", error.to_string()))
}

/// Makes sure that the child is under way, or done, and tells which.
pub(super) async fn pursue(
    parent: std::sync::Arc<Attempt>,
    child: RunId,
    hook: String,
    data: String,
    permit: Permit,
) -> Result<Performed> {
    let (engine, workspace) = (parent.engine.clone(), parent.hook.row.workspace);
    if permit.resumed
        && let Some(performed) = engine
            .read(move |core, tx| look_at(core, tx, workspace, child))
            .await?
    {
        return Ok(performed);
    }
    let started = engine.write(move |core, tx, wake| {
        let callee = core
            .fresh_catalog(tx)?
            .any_hook_named(workspace, &hook)?
            .id();
        let mut ledger = Ledger::open(core, tx, callee)?;
        let refused = start(&mut ledger, &parent, child, data, &permit)?;
        wake.extend(ledger.close()?.into_iter().chain([callee]));
        match refused {
            Some(failure) => Ok(Performed::Done(failure.into())),
            None => Ok(look_at(core, tx, workspace, child)?.unwrap_or(Performed::Waiting)),
        }
    });
    started.await
}

/// A child that failed is taken up where it stopped, so that its own completed writes are not repeated.
fn start(
    ledger: &mut Ledger<'_, '_>,
    parent: &Attempt,
    child: RunId,
    data: String,
    permit: &Permit,
) -> Result<Option<Failure>> {
    let (parent_id, consent) = (parent.run.ticket.lease.run, parent.run.ticket.consent);
    // An erasure holds the callee's lock too, so it either sees the child or is seen here.
    if removal::is_erased(ledger.tx, parent.run.event)? {
        let refusal = Refusal::EventUnavailable;
        let message = refusal.in_words().to_owned();
        return Ok(Some(Failure::refused(refusal.as_str(), message)));
    }
    let Some(mut latest) = runs::latest(ledger.tx, [child])?.remove(&child) else {
        return create(ledger, parent, child, data, permit).map(|()| None);
    };
    let (id, status, is_ours) = (
        latest.standing.id,
        latest.standing.status,
        latest.standing.parent == Some(parent_id),
    );
    let how = Restart {
        skip_completed: true,
        allow_changed: consent.allow_changed,
        resend_unknown: consent.resend_unknown,
        batch: None,
    };
    match status {
        RunStatus::Succeeded => {}
        _ if !status.is_finished() && is_ours => {}
        _ if !status.is_finished() => {
            return Ok(Some(Failure::refused(
                "call_failed",
                format!(
                    "{id}, which an earlier run called, is still {status}; retry when it has finished"
                ),
            )));
        }
        _ if permit.resumed || !ledger.hook.is_enabled() => {}
        RunStatus::Failed if is_ours => ledger.retry(vec![latest], how)?,
        _ => {
            latest.subject.parent = Some(parent_id);
            ledger.replay(vec![(id, latest)], how)?;
        }
    }
    Ok(None)
}

fn create(
    ledger: &mut Ledger<'_, '_>,
    parent: &Attempt,
    child: RunId,
    data: String,
    permit: &Permit,
) -> Result<()> {
    let (run, hook) = (&parent.run, ledger.hook.clone());
    let facts = Facts {
        event_type: "call".to_owned(),
        account: run.account.clone(),
        resource_id: run.resource_id.clone(),
        ..Facts::default()
    };
    let delivery = json_delivery(parent.hook.masker.mask(data).into());
    let mut event = new_event(
        hook.row.workspace,
        run.source,
        Origin::Called,
        facts,
        &delivery,
    )?;
    event.parent = Some(run.event);
    let id = ledger.core.ids.next(ledger.now);
    events::insert(ledger.tx, &[(id, &event)])?;
    let key_seed = digest(&[
        &run.key_seed.unwrap_or(run.chain.0).to_be_bytes(),
        &permit.key.to_be_bytes(),
    ]) as i64;
    let subject = Subject {
        parent: Some(run.ticket.lease.run),
        depth: run.depth + 1,
        key_seed: Some(key_seed),
        ..subject(hook.id(), id, &event.facts)
    };
    let mut runs = FirstRuns::new(ledger.core, ledger.now);
    runs.add_as(
        child,
        &hook,
        subject,
        Origin::Called,
        (!hook.is_enabled()).then_some(Refusal::HookDisabled),
    );
    Ok(runs.store(ledger.tx)?)
}

/// `None` if the child has not been made.
fn look_at(
    core: &Core,
    tx: &mut Tx<'_>,
    workspace: rehook_model::WorkspaceId,
    child: RunId,
) -> Result<Option<Performed>> {
    let Some(latest) = runs::latest(tx, [child])?.remove(&child) else {
        return Ok(None);
    };
    if !latest.standing.status.is_finished() {
        return Ok(Some(Performed::Waiting));
    }
    let run = core.run_view(tx, workspace, latest.standing.id)?;
    Ok(Some(Performed::Done(match run.error {
        None => Outcome::value(run.output.map(|json| json.get().to_owned())),
        Some(error) => {
            // These two are for a person to decide on, and the parent is the run that they retry.
            let is_passed_up = latest.standing.outcome_unknown || error.code == "action_changed";
            let code = if is_passed_up {
                &error.code
            } else {
                "call_failed"
            };
            Failure::refused(
                code,
                format!(
                    "the call of {} ({}) ended {}: {}",
                    run.hook, run.id, run.status, error.message
                ),
            )
            .into()
        }
    })))
}
