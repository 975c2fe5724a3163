//! The natives that every run needs: its event, its settings, HTTP, and its result.

use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use super::http;
use crate::limits;
use crate::runtime::convert::{self, bytes_to_js, headers_to_js};
use crate::runtime::host::Host;
use crate::runtime::{failure, json, library};

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "instantiate": library::instantiate,
        "read": read,
        "http": http::request,
        "succeed": succeed,
        "fail": failure::fail,
    })
}

/// Converts a part of the run's input on demand, since most scripts read only some parts.
fn read<'js>(ctx: Ctx<'js>, part: String) -> Result<Value<'js>> {
    let start = &Host::of(&ctx).start;
    let event = &start.event;
    match part.as_str() {
        "data" => {
            let text = convert::decode(event.data.as_ref().unwrap_or(&event.body));
            json::try_parse(&ctx, &text)?.into_js(&ctx)
        }
        "text" => convert::decode(&event.body).as_ref().into_js(&ctx),
        "bytes" => bytes_to_js(&ctx, &event.body)?.into_js(&ctx),
        "headers" => headers_to_js(&ctx, &event.headers)?.into_js(&ctx),
        "env" => (&start.env).into_js(&ctx),
        _ => {
            let run = Object::new(ctx.clone())?;
            run.set("id", &start.run.id)?;
            run.set("attempt", start.run.attempt)?;
            run.set("origin", &start.run.origin)?;
            run.set("isTest", start.run.is_test)?;
            Ok(run.into_value())
        }
    }
}

fn succeed<'js>(ctx: Ctx<'js>, output: Value<'js>) -> Result<()> {
    let output = json::for_server(&output, "The hook's output", limits::VALUE_BYTES)?;
    Host::of(&ctx).end.borrow_mut().get_or_insert(Ok(output));
    Ok(())
}
