//! Turns what a script threw into an error that points at the author's line.

use rehook_model::script::{OpId, Program, ScriptError, ScriptErrorKind};
use rquickjs::prelude::List;
use rquickjs::{Ctx, Error, Value};

use super::convert::{Text, for_display};
use super::host::Host;
use crate::limits;
use crate::source_map::map_stack;

/// Unhandled rejections beyond this many at once are not reported.
const TRACKED_REJECTIONS: usize = 1_000;

#[expect(clippy::disallowed_types, reason = "only the run's `Host` holds these")]
type Saved<T> = rquickjs::Persistent<T>;

/// A rejected promise that has no handler so far.
pub struct Rejection {
    promise: Saved<Value<'static>>,
    reason: Saved<Value<'static>>,
}

pub fn describe<'js>(ctx: &Ctx<'js>, thrown: Value<'js>) -> ScriptError {
    let host = Host::of(ctx);
    let program = &host.script.program;
    if host.budget.must_stop() {
        return describe_natively(program, &thrown);
    }
    match host.call(ctx, ("errors", "describe"), (thrown.clone(),)) {
        Ok(List((Text(message), Text(stack), action))) => {
            located(program, &message, &stack, action)
        }
        Err(_) => {
            ctx.catch();
            describe_natively(program, &thrown)
        }
    }
}

/// Describes the failure of a call into QuickJS, where no library can be loaded.
pub fn without_javascript(ctx: &Ctx, program: &Program, error: Error) -> ScriptError {
    match error {
        Error::Exception => describe_natively(program, &ctx.catch()),
        other => located(program, &other.to_string(), "", None),
    }
}

fn describe_natively(program: &Program, thrown: &Value) -> ScriptError {
    let property = |name| {
        let value = thrown.as_object()?.get::<_, Value>(name);
        let value = value.inspect_err(|_| drop(thrown.ctx().catch())).ok()?;
        value.as_string()?.to_string_lossy().ok()
    };
    let message = property("message");
    let message = message
        .as_deref()
        .unwrap_or("The script threw a value that cannot be read");
    let stack = property("stack").unwrap_or_default();
    located(program, message, &stack, None)
}

fn located(program: &Program, message: &str, stack: &str, action: Option<OpId>) -> ScriptError {
    let is_overflow = matches!(
        message,
        "RangeError: Maximum call stack size exceeded"
            | "SyntaxError: stack overflow"
            | "InternalError: stack overflow"
    );
    let error = if is_overflow {
        limits::out_of_stack()
    } else {
        limits::error(ScriptErrorKind::Thrown, for_display(message))
    };
    let (location, stack) = map_stack(program, stack);
    ScriptError {
        location,
        stack: stack.as_deref().map(for_display),
        action,
        ..error
    }
}

/// Ends the run with what it threw, unless it has ended.
pub fn fail<'js>(ctx: Ctx<'js>, thrown: Value<'js>) {
    let host = Host::of(&ctx);
    if host.end.borrow().is_some() {
        return;
    }
    // A module that throws also leaves a rejected promise, which must not be reported again.
    forget(&ctx, &thrown, |rejection| &rejection.reason);
    let error = describe(&ctx, thrown);
    host.end.borrow_mut().get_or_insert(Err(error));
}

pub fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, handled: bool) {
    if handled {
        return forget(&ctx, &promise, |rejection| &rejection.promise);
    }
    let host = Host::of(&ctx);
    let mut unhandled = host.unhandled.borrow_mut();
    if unhandled.len() < TRACKED_REJECTIONS {
        unhandled.push(Rejection {
            promise: Saved::save(&ctx, promise),
            reason: Saved::save(&ctx, reason),
        });
    }
}

fn forget<'js>(ctx: &Ctx<'js>, value: &Value<'js>, part: fn(&Rejection) -> &Saved<Value<'static>>) {
    Host::of(ctx).unhandled.borrow_mut().retain(|rejection| {
        let held = part(rejection).clone().restore(ctx);
        !held.is_ok_and(|held| held.same_value(value))
    });
}

pub fn log_unhandled_rejections(ctx: &Ctx, host: &Host) {
    let unhandled = host.unhandled.take().into_iter();
    for rejection in unhandled.take(limits::UNHANDLED_REJECTIONS_LOGGED) {
        let Ok(reason) = rejection.reason.restore(ctx) else {
            continue;
        };
        let error = describe(ctx, reason);
        let place = error.location.map(|location| format!(" at {location}"));
        let place = place.unwrap_or_default();
        let message = format!("Unhandled promise rejection{place}: {}", error.message);
        host.logs.borrow_mut().write("warn", &message);
    }
}
