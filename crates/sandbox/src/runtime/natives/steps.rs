//! Opens and closes steps, and moves between their scopes.

use rehook_model::script::{Op, OpId};
use rquickjs::{Ctx, Object, Result, Value};

use super::services::non_empty_string;
use crate::limits;
use crate::runtime::convert::duration_ms;
use crate::runtime::host::{Expecting, Host};
use crate::runtime::scopes::ScopeId;
use crate::runtime::{failure, json};

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "scope": scope,
        "enter": enter,
        "enterNext": enter_next,
        "open": open,
        "begin": begin,
        "end": end,
        "abandon": abandon,
        "sleep": sleep,
    })
}

pub fn scope(ctx: Ctx) -> ScopeId {
    Host::of(&ctx).scopes.current()
}

pub fn enter(ctx: Ctx, scope: ScopeId) -> ScopeId {
    Host::of(&ctx).scopes.enter(scope)
}

fn enter_next(ctx: Ctx, scope: ScopeId) {
    Host::of(&ctx).scopes.enter_next(scope);
}

fn open(name: Value) -> Result<ScopeId> {
    let host = Host::of(name.ctx());
    let name = non_empty_string(name, "The step's name", limits::STEP_NAME_BYTES)?;
    Ok(host.scopes.open(name, &host.budget))
}

/// Requests the step's value if the step has completed before. Otherwise reports its start.
fn begin(ctx: Ctx, step: ScopeId) -> Result<Option<OpId>> {
    let host = Host::of(&ctx);
    if host.scopes.is_completed(step) {
        let request = host.request_in(&ctx, step, Op::StepResult, 0, Some(Expecting::Value));
        return request.map(Some);
    }
    host.request_in(&ctx, step, Op::StepStarted, 0, None)?;
    Ok(None)
}

fn end<'js>(ctx: Ctx<'js>, step: ScopeId, value: Value<'js>) -> Result<OpId> {
    let value = json::for_server(&value, "The step's value", limits::VALUE_BYTES)?;
    let bytes = value.as_ref().map_or(0, String::len);
    let op = Op::StepEnded { value };
    Host::of(&ctx).request_in(&ctx, step, op, bytes, Some(Expecting::Value))
}

fn abandon<'js>(ctx: Ctx<'js>, step: ScopeId, thrown: Value<'js>) -> Result<()> {
    let message = failure::describe(&ctx, thrown).message;
    let bytes = message.len();
    Host::of(&ctx).request_in(&ctx, step, Op::StepFailed { message }, bytes, None)?;
    Ok(())
}

fn sleep<'js>(ctx: Ctx<'js>, name: Value<'js>, duration: Value<'js>) -> Result<OpId> {
    let ms = duration_ms(duration, "The time to sleep")?;
    let step = open(name)?;
    Host::of(&ctx).request_in(&ctx, step, Op::Sleep { ms }, 0, Some(Expecting::Value))
}
