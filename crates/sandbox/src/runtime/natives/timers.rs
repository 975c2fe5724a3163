//! Timers, which the server keeps so that the journal can order them among the other answers.

use rehook_model::script::{Op, OpId};
use rquickjs::{Coerced, Ctx, Object, Result, Value};

use super::steps;
use crate::runtime::convert::duration_ms;
use crate::runtime::failure;
use crate::runtime::host::{Expecting, Host};

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "scope": steps::scope,
        "enter": steps::enter,
        "arm": arm,
        "disarm": disarm,
        "fail": failure::fail,
        "duration": duration,
    })
}

/// As in browsers, a delay that is negative or not a number counts as zero.
fn arm(ctx: Ctx, Coerced(ms): Coerced<f64>) -> Result<OpId> {
    let ms = (ms as u64).min(i32::MAX as u64);
    Host::of(&ctx).request(&ctx, Op::Timer { ms }, 0, Expecting::Value)
}

fn disarm(ctx: Ctx, timer: OpId) -> Result<()> {
    let host = Host::of(&ctx);
    if host.withdraw(timer).is_some() {
        let op = Op::ClearTimer { timer };
        host.request_in(&ctx, host.scopes.current(), op, 0, None)?;
    }
    Ok(())
}

fn duration(value: Value) -> Result<f64> {
    Ok(duration_ms(value, "The timeout")? as f64)
}
