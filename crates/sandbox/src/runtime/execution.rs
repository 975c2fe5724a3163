//! Drives one runtime from its start, one turn at a time.

use std::sync::Arc;

use rehook_model::script::{Answer, Op, OpId, ScriptError, ScriptErrorKind, Start, Turn};
use rquickjs::{Ctx, Error, Function, Result, qjs};

use super::bytecode::Bytecode;
use super::host::Host;
use super::slot::{Fixtures, Slot};
use super::{Budget, Loaded, Spares, failure, natives};
use crate::limits;

pub struct Execution {
    slot: Box<Slot>,
    budget: Arc<Budget>,
}

impl Execution {
    /// Gives the first turn, and the execution unless it could not even begin.
    pub fn start(
        spares: &Spares,
        script: Arc<Loaded>,
        start: Start,
        budget: Arc<Budget>,
    ) -> (Option<Self>, Turn) {
        let no_memory = |error: Error| limits::error(ScriptErrorKind::Memory, error.to_string());
        let prepared = script.bytecode().and_then(|bytecode| {
            let slot = spares.take(&bytecode.mentions).map_err(no_memory)?;
            Ok((bytecode, slot))
        });
        let (bytecode, mut slot) = match prepared {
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

        slot.admit(Host::new(script, start, budget.clone()));
        let execution = Self { slot, budget };
        let turn = execution.turn(|ctx, host| call_hook(ctx, host, &bytecode));
        (Some(execution), turn)
    }

    pub fn answer(&self, id: OpId, answer: Answer) -> Turn {
        self.turn(|ctx, host| natives::answers::settle(ctx, host, id, answer))
    }

    pub fn budget(&self) -> Arc<Budget> {
        self.budget.clone()
    }

    /// Frees what the run holds, ended or not, and leaves its slot to another.
    pub fn finish(self, spares: &Spares) {
        spares.put(self.slot);
    }

    fn turn(&self, begin: impl for<'js> FnOnce(&Ctx<'js>, &Host) -> Result<()>) -> Turn {
        let mut turn = self.slot.enter(|ctx, host| {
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

fn call_hook(ctx: &Ctx, host: &Host, bytecode: &Bytecode) -> Result<()> {
    let (entry, evaluated) = bytecode.load(ctx, &host.script.program.entry)?.eval()?;
    let event = &host.start.event;
    let run: Function = Fixtures::core(ctx)?.get("run")?;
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
