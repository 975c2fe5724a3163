//! One attempt of a script.

mod ask;
mod call;
mod live;
mod perform;
mod runner;

use std::sync::Arc;

use rehook_model::event::Delivery;
use rehook_model::journal::{Begin, Execution, Journal, OnChange, Policy, Record};
use rehook_model::script::{ScriptEvent, ScriptRun, Start};
use rehook_model::{Origin, RunId, RunStatus, digest, header};
use rehook_sandbox::Script;

use self::live::Live;
pub(crate) use self::perform::{Performed, World};
pub(crate) use self::runner::{Effects, Job, Runner, Stop};
use super::{Attempt, Ending};
use crate::Result;
use crate::catalog::Hook;
use crate::engine::Core;
use crate::ledger::Verdict;

/// What `ctx.idempotencyKey` is derived from: the same for a whole chain, and for the same call in a replay of its parent.
pub(crate) fn key_seed(core: &Core, chain: RunId, inherited: Option<i64>) -> u128 {
    digest(&[
        &core.salt.to_be_bytes(),
        &inherited.unwrap_or(chain.0).to_be_bytes(),
    ])
}

/// `event` has all but the delivery's part filled in. The runner adds what the journal knows.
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

pub(crate) fn policy(core: &Core, hook: &Hook, on_change: OnChange) -> Policy {
    Policy {
        safe_to_rerun: hook.config.safe_to_rerun,
        on_change,
        salt: core.salt as u128,
    }
}

pub(super) async fn run(
    attempt: Attempt,
    script: Script,
    version: i64,
    delivery: Delivery,
    journal: Journal,
) -> Result<Ending> {
    let attempt = Arc::new(attempt);
    let Attempt {
        engine,
        catalog,
        hook,
        run,
        ..
    } = &*attempt;
    let (core, id, number) = (&engine.core, run.ticket.lease.run, run.next_attempt());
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
        key_seed(core, run.chain, run.key_seed),
    );
    let begin = Begin {
        run: id.0,
        attempt: number,
        version,
        at: core.clock.now(),
        consent: run.ticket.consent,
    };
    let execution = Execution::begin(journal, begin, policy(core, hook, OnChange::Stop));
    let world = Arc::new(World::new(
        engine,
        catalog,
        hook,
        run.source,
        run.account.clone(),
    ));
    let mut live = Live::new(attempt.clone(), world.clone())?;
    let (stop, mut execution) = Runner::new(&world, &mut live)
        .run(&script, start, execution)
        .await;

    let mut ending = Ending::released(run);
    let result = match stop {
        Stop::Returned(output) => {
            ending.change.verdict = Verdict::Succeeded;
            ending.change.has_failed_actions = execution.has_failed_actions();
            Some(Ok(output))
        }
        Stop::Failed(error, cause) => {
            let mut verdict = attempt.after_failure(error.clone(), cause.as_ref());
            // A person must know of such a write before retrying, as that sends it again.
            let unknown = execution.unknown_write(matches!(verdict, Verdict::Closed(..)));
            let error = unknown.map_or(error.clone(), |unknown| {
                let unknown = rehook_model::RunError {
                    location: error.location,
                    stack: error.stack,
                    ..unknown
                };
                verdict = Verdict::Closed(RunStatus::Failed, unknown.clone());
                unknown
            });
            (ending.change.verdict, ending.down) = (verdict, cause.and_then(|cause| cause.down));
            Some(Err(error))
        }
        Stop::Closed(status, error) => {
            ending.change.verdict = Verdict::Closed(status, error.clone());
            Some(Err(error))
        }
        Stop::Suspended(until) => {
            ending.change.verdict = Verdict::Suspended(until);
            execution.record(Record::Suspended);
            None
        }
        Stop::Abandoned => None,
    };
    if let Some(result) = result {
        execution.record(Record::End {
            at: core.clock.now(),
            result,
        });
    }
    ending.change.writes = attempt.chain_writes(execution.journal().completed_writes());
    ending.reached = world.take_reached();
    live.finish(&mut execution, ending)
}
