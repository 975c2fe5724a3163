//! Drives one runtime from its start, one turn at a time.

use std::sync::Arc;

use rehook_model::script::{Answer, Op, OpId, ScriptError, ScriptErrorKind, Start, Turn};
use rquickjs::{Ctx, Error, Function, Result, qjs};

use super::host::Host;
use super::pooled::{PooledRuntime, RuntimeData};
use super::program::CompiledProgram;
use super::{Budget, CachedProgram, RuntimePool, failure, natives};
use crate::limits;

pub struct Execution {
    runtime: Box<PooledRuntime>,
    budget: Arc<Budget>,
}

impl Execution {
    /// Returns the execution, unless it could not begin, and its first turn.
    pub fn start(
        pool: &RuntimePool,
        script: Arc<CachedProgram>,
        start: Start,
        budget: Arc<Budget>,
    ) -> (Option<Self>, Turn) {
        let no_memory = |error: Error| limits::error(ScriptErrorKind::Memory, error.to_string());
        let prepared = script.compiled().and_then(|compiled| {
            let runtime = pool.take(&compiled.required).map_err(no_memory)?;
            Ok((compiled, runtime))
        });
        let (compiled, mut runtime) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return (None, limits::failed_turn(error)),
        };

        runtime.begin_run(Host::new(script, start, budget.clone()));
        let execution = Self { runtime, budget };
        let turn = execution.turn(|ctx, host| call_hook(ctx, host, &compiled));
        (Some(execution), turn)
    }

    pub fn answer(&self, id: OpId, answer: Answer) -> Turn {
        self.turn(|ctx, host| natives::answers::settle(ctx, host, id, answer))
    }

    pub fn budget(&self) -> Arc<Budget> {
        self.budget.clone()
    }

    /// Frees what the run holds, whether or not it has ended, and returns its runtime to the pool.
    pub fn finish(self, pool: &RuntimePool) {
        pool.put(self.runtime);
    }

    fn turn(&self, begin: impl for<'js> FnOnce(&Ctx<'js>, &Host) -> Result<()>) -> Turn {
        let mut turn = self.runtime.enter(|ctx, host| {
            host.scopes.begin_microtask();
            let ran = begin(ctx, host).and_then(|()| run_microtasks(ctx, host));
            match ran {
                Ok(()) => {}
                Err(Error::Exception) => failure::fail(ctx.clone(), ctx.catch()),
                Err(other) => {
                    let error = failure::without_javascript(ctx, &host.script.program, other);
                    host.end.borrow_mut().get_or_insert(Err(error));
                }
            }
            if host.end.borrow().is_some() && !host.budget.must_stop() {
                failure::log_unhandled_rejections(ctx, host);
            }
            host.take_turn()
        });
        if let Some(overrun) = self.budget.overrun() {
            end_with_overrun(&mut turn, overrun);
        }
        turn
    }
}

fn call_hook(ctx: &Ctx, host: &Host, compiled: &CompiledProgram) -> Result<()> {
    let (entry, evaluated) = compiled.load(ctx, &host.script.program.entry)?.eval()?;
    let event = &host.start.event;
    let run: Function = RuntimeData::core(ctx)?.get("run")?;
    run.call((
        evaluated,
        entry.namespace()?,
        &event.id,
        &event.event_type,
        event.account.as_deref(),
        event.resource_id.as_deref(),
        event.occurred_at.as_deref(),
    ))
}

/// Runs microtasks one by one, because each needs its scope set first. rquickjs only runs them all.
#[allow(unsafe_code)]
fn run_microtasks(ctx: &Ctx, host: &Host) -> Result<()> {
    // Some built-ins turn the interrupt into a rejection, so the limits are checked here too.
    while !host.budget.must_stop() {
        host.scopes.begin_microtask();
        let mut job_context = std::ptr::null_mut();
        // SAFETY: the context is live and held by this thread. It is the runtime's only one, so a
        // job's exception is left where `ctx.catch()` finds it.
        let ran = unsafe {
            qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &mut job_context)
        };
        match ran {
            0 => break,
            1.. => {}
            _ => return Err(Error::Exception),
        }
    }
    Ok(())
}

/// A broken limit replaces the script's own result, and the turn's actions are not sent.
fn end_with_overrun(turn: &mut Turn, overrun: ScriptError) {
    let stopped_at = turn.end.take().and_then(|end| end.err());
    let (location, stack) = stopped_at.map(|it| (it.location, it.stack)).unzip();
    turn.requests
        .retain(|request| request.op == Op::StepStarted);
    turn.end = Some(Err(ScriptError {
        location: location.flatten(),
        stack: stack.flatten(),
        ..overrun
    }));
}
