//! The fast paths of the script's own `JSON`.

use rquickjs::{Ctx, Object, Result, Value};

use crate::runtime::convert::Text;
use crate::runtime::json;

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "mayHoldBigInteger": may_hold_big_integer,
        "read": read,
        "stringify": stringify,
    })
}

fn may_hold_big_integer(text: rquickjs::String) -> Result<bool> {
    Ok(json::may_hold_big_integer(text.to_cstring()?.as_bytes()))
}

/// Gives `undefined` for a text that the engine must parse.
fn read<'js>(ctx: Ctx<'js>, text: rquickjs::String<'js>) -> Result<Option<Value<'js>>> {
    match std::str::from_utf8(text.to_cstring()?.as_bytes()) {
        Ok(text) => json::read(&ctx, text),
        Err(_) => Ok(None),
    }
}

pub fn parse<'js>(ctx: Ctx<'js>, Text(text): Text) -> Result<Value<'js>> {
    json::parse(&ctx, &text)
}

pub fn stringify(value: Value) -> Result<Option<String>> {
    json::stringify(&value, "The JSON", usize::MAX)
}
