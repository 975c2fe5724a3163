//! One attempt of a script.

use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::event::Delivery;
use rehook_model::journal::{Begin, Execution, Journal, OnChange, Policy, Record};
use rehook_model::script::{ScriptEvent, ScriptRun, Start};
use rehook_model::{Origin, RunError, RunId, RunStatus, digest, header};

use super::attempt::{Attempt, AttemptResult};
use super::effects::Stop;
use super::executor::Executor;
use super::live::Live;
use super::runner::Runner;
use crate::base::{Hook, Result, Verdict};
use crate::runtime::actions::context::ActionContext;

/// What `ctx.idempotencyKey` is derived from: the same for a whole chain, and for the same call in a replay of its parent.
pub(crate) fn key_seed(salt: i64, chain: RunId, inherited: Option<i64>) -> u128 {
    digest(&[
        &salt.to_be_bytes(),
        &inherited.unwrap_or(chain.0).to_be_bytes(),
    ])
}

/// Builds what a script starts with, adding the delivery to `event`. The runner adds what the journal knows.
pub(crate) fn start_of(
    hook: &Hook,
    event: ScriptEvent,
    delivery: Delivery,
    run: ScriptRun,
    key_seed: u128,
) -> Start {
    let secrets = hook
        .config
        .secrets
        .iter()
        .map(|(name, value)| (name.clone(), value.expose().to_owned()));
    let readable = |(name, value)| (name, header::readable(value));
    Start {
        event: ScriptEvent {
            data: rehook_providers::data_of(&delivery),
            headers: delivery.headers.into_iter().map(readable).collect(),
            body: delivery.body,
            ..event
        },
        run,
        env: hook.config.env.clone().into_iter().chain(secrets).collect(),
        key_seed,
        timeout_ms: hook.config.timeout.0.as_millis() as u64,
        memory_bytes: hook.config.memory.0,
        workspace: hook.row.workspace.0,
        ..Start::default()
    }
}

pub(crate) fn policy(salt: i64, hook: &Hook, on_change: OnChange) -> Policy {
    Policy {
        safe_to_rerun: hook.config.safe_to_rerun,
        on_change,
        salt: salt as u128,
    }
}

pub(super) async fn run(
    attempt: &Attempt,
    executor: &impl Executor,
    version: i64,
    delivery: Delivery,
    journal: Journal,
) -> Result<AttemptResult> {
    let Attempt {
        services,
        hook,
        run,
        ..
    } = attempt;
    let db = &services.db;
    let id = run.entry.lease.run;
    let number = run.next_attempt();
    let event = ScriptEvent {
        id: run.event.to_string(),
        event_type: run.event_type.clone(),
        account: run.account.clone(),
        resource_id: run.resource_id.clone(),
        occurred_at: run.occurred_at.map(|at| at.to_string()),
        ..ScriptEvent::default()
    };
    let about = ScriptRun {
        id: id.to_string(),
        attempt: number,
        origin: run.origin.to_string(),
        is_test: run.origin == Origin::Test,
    };
    let start = start_of(
        hook,
        event,
        delivery,
        about,
        key_seed(db.node.salt, run.chain, run.key_seed),
    );
    let begin = Begin {
        run: id.0,
        attempt: number,
        version,
        at: db.now(),
        consent: run.entry.consent,
    };
    let execution = Execution::begin(journal, begin, policy(db.node.salt, hook, OnChange::Stop));
    let context = Arc::new(ActionContext {
        db: db.clone(),
        guarded: services.guarded.clone(),
        catalog: attempt.catalog.clone(),
        hook: hook.clone(),
        source: run.source,
        account: run.account.clone(),
        run: Some(run.clone()),
        reached: Mutex::default(),
    });
    let mut live = Live::new(attempt, &context)?;
    let runner = Runner::new(&context, &mut live);
    let (stop, mut execution) = runner.run(executor, start, execution).await;

    let mut result = AttemptResult::released(run);
    let end = match stop {
        Stop::Returned(output) => {
            result.change.verdict = Verdict::Succeeded;
            result.change.has_failed_actions = execution.has_failed_actions();
            Some(Ok(output))
        }
        Stop::Failed(error, cause) => {
            let mut verdict = attempt.after_failure(error.clone(), cause.as_ref());
            // A person must know of such a write before retrying, as that sends it again.
            let unknown = execution.unknown_write(matches!(verdict, Verdict::Closed(..)));
            let error = unknown.map_or(error.clone(), |unknown| {
                let unknown = RunError {
                    location: error.location,
                    stack: error.stack,
                    ..unknown
                };
                verdict = Verdict::Closed(RunStatus::Failed, unknown.clone());
                unknown
            });
            (result.change.verdict, result.down) = (verdict, cause.and_then(|cause| cause.down));
            Some(Err(error))
        }
        Stop::Closed(status, error) => {
            result.change.verdict = Verdict::Closed(status, error.clone());
            Some(Err(error))
        }
        Stop::Suspended(until) => {
            result.change.verdict = Verdict::Suspended(until);
            execution.record(Record::Suspended);
            None
        }
        Stop::Abandoned => None,
    };
    if let Some(result) = end {
        execution.record(Record::End {
            at: db.now(),
            result,
        });
    }
    result.change.writes = attempt.chain_writes(execution.journal().completed_writes());
    result.reached = std::mem::take(&mut context.reached.lock());
    live.finish(&mut execution, result)
}
