//! Drives one runtime from its start, one turn at a time.

use std::rc::Rc;
use std::sync::Arc;

use rehook_model::script::{Answer, Op, OpId, ScriptError, ScriptErrorKind, Start, Turn};
use rquickjs::function::Opt;
use rquickjs::{Context, Ctx, Error, Function, Persistent, Result, Runtime, qjs};

use super::budget::Metered;
use super::bytecode::Bytecode;
use super::host::Host;
use super::{Budget, Loaded, failure, intrinsics, library, natives};
use crate::limits::{self, MB};

/// A typical run ends before it has allocated this much, and never pays for a collection.
const FIRST_COLLECTION_BYTES: usize = MB;

pub struct Execution {
    /// Declared first, because the values that it holds must go before their runtime does.
    host: Rc<Host>,
    context: Context,
}

// SAFETY: every `Rc` and every engine value of a runtime is reachable only through its
// `Execution`, so they change threads together. Each turn tells the engine which stack it is on.
#[allow(unsafe_code)]
unsafe impl Send for Execution {}

impl Execution {
    /// Gives the first turn, and the execution unless it could not even begin.
    pub fn start(script: Arc<Loaded>, start: Start, budget: Arc<Budget>) -> (Option<Self>, Turn) {
        let prepared = script.bytecode().and_then(|bytecode| {
            let context = new_context(&bytecode, &budget).map_err(|error| {
                let other = || limits::error(ScriptErrorKind::Memory, error.to_string());
                budget.overrun().unwrap_or_else(other)
            })?;
            Ok((bytecode, context))
        });
        let (bytecode, context) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                let end = Some(Err(error));
                return (
                    None,
                    Turn {
                        end,
                        ..Turn::default()
                    },
                );
            }
        };

        let host = Host::new(script, start, budget);
        let execution = Self { host, context };
        let turn = execution.turn(|ctx| {
            execution.host.attach(ctx);
            call_hook(ctx, &execution.host, &bytecode)
        });
        (Some(execution), turn)
    }

    pub fn answer(&self, id: OpId, answer: Answer) -> Turn {
        self.turn(|ctx| natives::answers::settle(ctx, &self.host, id, answer))
    }

    pub fn budget(&self) -> Arc<Budget> {
        self.host.budget.clone()
    }

    fn turn(&self, begin: impl for<'js> FnOnce(&Ctx<'js>) -> Result<()>) -> Turn {
        let host = &self.host;
        self.context.with(|ctx| {
            adopt_this_stack(&ctx);
            host.scopes.begin_microtask();
            let escaped = begin(&ctx).and_then(|()| run_microtasks(&ctx, host)).err();
            match escaped {
                None => {}
                Some(Error::Exception) => failure::fail(ctx.clone(), ctx.catch()),
                Some(other) => {
                    let error = failure::without_javascript(&ctx, &host.script.program, other);
                    host.end.borrow_mut().get_or_insert(Err(error));
                }
            }
            if host.end.borrow().is_some() && !host.budget.must_stop() {
                failure::log_unhandled_rejections(&ctx, host);
            }
        });

        let mut turn = host.take_turn();
        if let Some(overrun) = host.budget.overrun() {
            end_with_overrun(&mut turn, overrun);
        }
        turn
    }
}

fn new_context(bytecode: &Arc<Bytecode>, budget: &Arc<Budget>) -> Result<Context> {
    let runtime = Runtime::new_with_alloc(Metered(budget.clone()))?;
    runtime.set_max_stack_size(limits::STACK_BYTES);
    runtime.set_gc_threshold(FIRST_COLLECTION_BYTES.min(budget.memory_limit() / 2));
    let budget = budget.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || budget.must_stop())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(failure::track_rejection)));
    bytecode.serve(&runtime);
    Context::custom::<intrinsics::Always>(&runtime)
}

fn call_hook(ctx: &Ctx, host: &Host, bytecode: &Bytecode) -> Result<()> {
    let core = library::instantiate(ctx.clone(), "core".into(), Opt(None))?;
    host.core
        .get_or_init(|| Persistent::save(ctx, core.clone()));
    bytecode.mentions.install(ctx, &core)?;

    let (entry, evaluated) = bytecode.load(ctx, &host.script.program.entry)?.eval()?;
    let run: Function = core.get("run")?;
    run.call((evaluated, entry.namespace()?))
}

#[allow(unsafe_code)]
fn adopt_this_stack(ctx: &Ctx) {
    // SAFETY: the context is live and held by this thread.
    unsafe { qjs::JS_UpdateStackTop(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) }
}

/// The library runs microtasks only all at once, and each needs its scope set first.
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

/// A broken limit outranks whatever the script made of it, and its last actions are not sent.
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
