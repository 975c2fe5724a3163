//! The natives behind the script's own `JSON`.

use rquickjs::{Ctx, Object, Result, Value};

use crate::runtime::convert::Text;
use crate::runtime::json;

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "mayHoldBigInteger": may_hold_big_integer,
        "parseBigIntegers": parse_big_integers,
        "stringify": stringify,
    })
}

fn may_hold_big_integer(text: rquickjs::String) -> Result<bool> {
    Ok(json::may_hold_big_integer(text.to_cstring()?.as_bytes()))
}

fn parse_big_integers<'js>(
    ctx: Ctx<'js>,
    text: rquickjs::String<'js>,
) -> Result<Option<Value<'js>>> {
    json::parse_big_integers(&ctx, text.to_cstring()?.as_bytes())
}

pub fn parse<'js>(ctx: Ctx<'js>, Text(text): Text) -> Result<Value<'js>> {
    json::parse(&ctx, &text)
}

pub fn stringify(value: Value) -> Result<Option<String>> {
    json::stringify(&value, "The JSON", usize::MAX)
}
