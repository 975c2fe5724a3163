//! `ctx.call`: a child run, started once however often its parent starts from the top.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehook_model::api::ActionKind;
use rehook_model::eligibility::{ChainState, Refusal};
use rehook_model::event::Facts;
use rehook_model::journal::{Ask, Class, Execution, Failure, Outcome, Permit, Record};
use rehook_model::mask::Masker;
use rehook_model::script::Scope;
use rehook_model::{Origin, RunId, RunStatus, WorkspaceId, digest};
use rehook_store::erasure::removal;
use rehook_store::events;
use rehook_store::queue::Due;
use rehook_store::runs::{self, Subject};
use rehook_wording::prelude::*;
use tokio::time::Instant;

use super::action::{Action, Performed, Performing, Unmasked};
use super::context::ActionContext;
use crate::base::ingest::event::{json_delivery, new_event, subject};
use crate::base::runs::first_runs::FirstRuns;
use crate::base::runs::hook_transaction::restart::Restart;
use crate::base::runs::view::run_view;
use crate::base::{HookTransaction, Result, Transaction};

const DEEPEST: u32 = 8;

pub(super) struct HookCall {
    pub hook: String,
    pub data: String,
}

impl Action for HookCall {
    fn ask(&self, scope: Scope, masker: &Masker) -> Ask {
        Unmasked {
            kind: ActionKind::Call,
            class: Class::Call,
            method: "CALL",
            url: &self.hook,
            aim: &self.hook,
            target: self.hook.clone(),
            headers: BTreeMap::new(),
            body: self.data.as_bytes(),
        }
        .ask(scope, masker)
    }

    fn placeholder(&self) -> Outcome {
        Outcome::value(Some("{}".to_owned()))
    }

    /// The child's id is recorded before the child exists, so that no later pass can start a second one.
    fn prepare(
        &self,
        context: &ActionContext,
        permit: &mut Permit,
        execution: &mut Execution,
    ) -> Result<(), Failure> {
        let hook = &self.hook;
        if permit.child.is_some() {
            return Ok(());
        }
        if context.run.as_ref().is_some_and(|run| run.depth >= DEEPEST) {
            let why = format!(
                "calls are nested more than {DEEPEST} deep at {hook:?}; does a hook call itself?"
            );
            return Err(Failure::refused("call_too_deep", why));
        }
        let found = context.catalog.hook_named(context.hook.row.workspace, hook);
        found.map_err(|error| Failure::refused("unknown_hook", error.to_string()))?;
        let run = *permit
            .child
            .insert(context.db.node.ids.next(context.db.now()));
        let key = permit.key;
        execution.record(Record::Child { key, run });
        Ok(())
    }

    fn perform<'a>(
        &'a self,
        context: &'a ActionContext,
        permit: &'a Permit,
        _: Instant,
    ) -> Performing<'a> {
        Box::pin(async move {
            let Some((parent, child)) = context.run.clone().zip(permit.child) else {
                return Err(Failure::refused(
                    "invalid_request",
                    "only a real run can call a hook",
                ));
            };
            let pursued = self.pursue(context, parent, RunId(child), permit.clone());
            Ok(pursued.await.unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot start or look up a called run; the attempt will be taken up again");
        Performed::Interrupted
    }))
        })
    }
}

impl HookCall {
    /// Makes sure that the child is under way or done, and tells which.
    async fn pursue(
        &self,
        context: &ActionContext,
        parent: Arc<Due>,
        child: RunId,
        permit: Permit,
    ) -> Result<Performed> {
        let workspace = context.hook.row.workspace;
        let look = move |tx: &mut Transaction<'_>| look_at(tx, workspace, child);
        if permit.resumed
            && let Some(performed) = context.db.read(look).await?
        {
            return Ok(performed);
        }
        let hook = self.hook.clone();
        let data = context.hook.masker.mask(self.data.clone());
        let started = context.db.write(move |tx| {
            let callee = tx.catalog()?.any_hook_named(workspace, &hook)?.id();
            let mut locked = HookTransaction::open(tx, callee)?;
            let refused = start(&mut locked, &parent, child, data, &permit)?;
            locked.close()?;
            tx.wake(callee);
            match refused {
                Some(failure) => Ok(Performed::Done(failure.into())),
                None => Ok(look(tx)?.unwrap_or(Performed::Waiting)),
            }
        });
        started.await
    }
}

/// A child that failed is taken up where it stopped, so that its own completed writes are not repeated.
fn start(
    locked: &mut HookTransaction<'_, '_>,
    parent: &Due,
    child: RunId,
    data: String,
    permit: &Permit,
) -> Result<Option<Failure>> {
    let parent_id = parent.entry.lease.run;
    let consent = parent.entry.consent;
    // An erasure holds the callee's lock too, so it either sees the child or is seen here.
    if removal::is_erased(locked.tx, parent.event)? {
        let refusal = Refusal::EventUnavailable;
        let message = refusal.in_words().to_owned();
        return Ok(Some(Failure::refused(refusal.as_str(), message)));
    }
    let Some(mut latest) = runs::latest(locked.tx, [child])?.remove(&child) else {
        return create(locked, parent, child, data, permit).map(|()| None);
    };
    let ChainState { id, status, .. } = latest.state;
    let is_ours = latest.state.parent == Some(parent_id);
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
        _ if permit.resumed || !locked.hook.is_enabled() => {}
        RunStatus::Failed if is_ours => locked.retry(vec![latest], how)?,
        _ => {
            latest.subject.parent = Some(parent_id);
            locked.replay(vec![(id, latest)], how)?;
        }
    }
    Ok(None)
}

fn create(
    locked: &mut HookTransaction<'_, '_>,
    run: &Due,
    child: RunId,
    data: String,
    permit: &Permit,
) -> Result<()> {
    let hook = locked.hook.clone();
    let facts = Facts {
        event_type: "call".to_owned(),
        account: run.account.clone(),
        resource_id: run.resource_id.clone(),
        ..Facts::default()
    };
    let delivery = json_delivery(data.into());
    let mut event = new_event(
        hook.row.workspace,
        run.source,
        Origin::Called,
        facts,
        &delivery,
    )?;
    event.parent = Some(run.event);
    let id = locked.tx.new_id();
    events::insert(locked.tx, &[(id, &event)])?;
    let key_seed = digest(&[
        &run.key_seed.unwrap_or(run.chain.0).to_be_bytes(),
        &permit.key.to_be_bytes(),
    ]) as i64;
    let subject = Subject {
        parent: Some(run.entry.lease.run),
        depth: run.depth + 1,
        key_seed: Some(key_seed),
        ..subject(hook.id(), id, &event.facts)
    };
    let mut runs = FirstRuns::new(locked.now);
    runs.add(
        child,
        &hook,
        subject,
        Origin::Called,
        (!hook.is_enabled()).then_some(Refusal::HookDisabled),
    );
    runs.store(locked.tx)
}

/// Gives the child's outcome so far, or `None` if it has not been made.
fn look_at(
    tx: &mut Transaction<'_>,
    workspace: WorkspaceId,
    child: RunId,
) -> Result<Option<Performed>> {
    let Some(latest) = runs::latest(tx, [child])?.remove(&child) else {
        return Ok(None);
    };
    if !latest.state.status.is_finished() {
        return Ok(Some(Performed::Waiting));
    }
    let run = run_view(tx, workspace, latest.state.id)?;
    Ok(Some(Performed::Done(match run.error {
        None => Outcome::value(run.output.map(|json| json.get().to_owned())),
        Some(error) => {
            // These two are for a person to decide on, and the parent is the run that they retry.
            let is_passed_up = latest.state.outcome_unknown || error.code == "action_changed";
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
