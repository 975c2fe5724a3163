//! UTF-8, in both directions.

use rquickjs::prelude::List;
use rquickjs::{Ctx, Object, Result, TypedArray, Value};

use crate::runtime::convert::{self, Text, bytes_argument, bytes_to_js, type_error};

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "encode": encode,
        "decodeChunk": decode_chunk,
    })
}

pub fn encode<'js>(ctx: Ctx<'js>, Text(text): Text) -> Result<TypedArray<'js, u8>> {
    bytes_to_js(&ctx, text.as_bytes())
}

pub fn decode(bytes: Value) -> Result<String> {
    Ok(convert::decode(&bytes_argument(&bytes, "The body")?).into_owned())
}

/// Decodes `held` and then `chunk`. If more is to come, it also returns an unfinished character.
fn decode_chunk<'js>(
    ctx: Ctx<'js>,
    held: Value<'js>,
    chunk: Value<'js>,
    is_fatal: bool,
    more_follows: bool,
) -> Result<List<(String, TypedArray<'js, u8>)>> {
    let mut bytes = bytes_argument(&held, "The input")?;
    bytes.extend(bytes_argument(&chunk, "The input")?);

    let last = bytes
        .utf8_chunks()
        .last()
        .map_or(&[][..], |last| last.invalid());
    let is_unfinished = std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    let unfinished = if more_follows && is_unfinished {
        last.len()
    } else {
        0
    };
    let (whole, rest) = bytes.split_at(bytes.len() - unfinished);

    if is_fatal && std::str::from_utf8(whole).is_err() {
        return Err(type_error(&ctx, "The input is not valid UTF-8"));
    }
    let text = String::from_utf8_lossy(whole).into_owned();
    Ok(List((text, bytes_to_js(&ctx, rest)?)))
}
