//! Moves text, bytes and durations between JavaScript and Rust.

use std::time::Duration;

use rehook_model::script::Headers;
use rquickjs::{
    Atom, Coerced, Ctx, Error, Exception, FromAtom, FromJs, Function, Object, Result, TypedArray,
    Value,
};

use super::host::Host;
use super::intrinsics::Intrinsic;
use super::pooled::RuntimeData;
use crate::limits;

/// Any value, converted to a string with U+FFFD for each lone surrogate.
pub struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let Coerced(string) = Coerced::<rquickjs::String>::from_js(ctx, value)?;
        let string = string.to_cstring()?;
        reserve(ctx, string.len())?;
        let mut text = String::with_capacity(string.len());
        for chunk in string.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            // A surrogate comes as three invalid bytes, of which this is the first.
            if chunk.invalid().first() == Some(&0xED) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(Self(text))
    }
}

impl<'js> FromAtom<'js> for Text {
    fn from_atom(atom: Atom<'js>) -> Result<Self> {
        atom.to_value()?.get()
    }
}

/// Ends the run if its budget has no room for a temporary copy of this size.
pub fn reserve(ctx: &Ctx, bytes: usize) -> Result<()> {
    if bytes > limits::KB && !Host::of(ctx).budget.admits(bytes) {
        return Err(Exception::throw_internal(ctx, "out of memory"));
    }
    Ok(())
}

/// Reads a string that the server may store as text. `what` names it in the error.
pub fn string_argument<'js>(value: Value<'js>, what: &str) -> Result<String> {
    if !value.is_string() {
        return Err(wrong_type(&value, what, "a string"));
    }
    Ok(without_nul(value.get::<Text>()?.0))
}

/// Replaces each NUL, because PostgreSQL refuses it in text.
pub fn without_nul(text: String) -> String {
    if text.contains('\0') {
        return text.replace('\0', "\u{fffd}");
    }
    text
}

/// Shortens and cleans a log line or an error message, so that it can be stored.
pub fn for_display(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(limits::MESSAGE_BYTES)];
    without_nul(match text.len() - kept.len() {
        0 => kept.to_owned(),
        cut => format!("{kept}… ({cut} more bytes)"),
    })
}

pub fn is_absent(value: &Value) -> bool {
    value.is_undefined() || value.is_null()
}

pub fn wrong_type(value: &Value, what: &str, expected: &str) -> Error {
    let found = match () {
        () if value.is_undefined() => "undefined",
        () if value.is_null() => "null",
        () if value.is_bool() => "a boolean",
        () if value.is_number() => "a number",
        () if value.is_big_int() => "a BigInt",
        () if value.is_string() => "a string",
        () if value.is_symbol() => "a symbol",
        () if value.is_array() => "an array",
        () if value.is_function() => "a function",
        () if value.is_promise() => "a promise (is an `await` missing?)",
        () => "an object",
    };
    let message = format!("{what} must be {expected}, not {found}");
    type_error(value.ctx(), message)
}

pub fn type_error(ctx: &Ctx, message: impl AsRef<str>) -> Error {
    Exception::throw_type(ctx, &truncated(message.as_ref()))
}

/// QuickJS would cut the message of a native error at 255 bytes, even inside a character.
fn truncated(message: &str) -> String {
    let message = without_nul(message.to_owned());
    message[..message.floor_char_boundary(255)].to_owned()
}

pub fn too_large(ctx: &Ctx, what: &str, limit: usize) -> Error {
    let message = format!("{what} is over the limit of {}", limits::size(limit));
    Exception::throw_range(ctx, &message)
}

/// Reads a duration from a number of milliseconds or a string such as "1h 30m".
pub fn duration_ms(value: Value, what: &str) -> Result<u64> {
    let ctx = value.ctx();
    let expected = "a number of milliseconds or a duration such as \"30s\" or \"1h\"";
    let duration = match value.as_number() {
        Some(ms) => Duration::try_from_secs_f64(ms.round() / 1000.0).ok(),
        None if value.is_string() => humantime::parse_duration(&value.get::<Text>()?.0).ok(),
        None => return Err(wrong_type(&value, what, expected)),
    };
    match duration {
        Some(duration) if duration > limits::DURATION => Err(Exception::throw_range(
            ctx,
            &format!("{what} must be at most a year"),
        )),
        Some(duration) => Ok((duration.as_secs_f64() * 1000.0).round() as u64),
        None => {
            let found = value.get::<Text>()?.0;
            let message = format!("{what} must be {expected}, not \"{found}\"");
            Err(type_error(ctx, message))
        }
    }
}

pub fn bytes_to_js<'js>(ctx: &Ctx<'js>, bytes: &[u8]) -> Result<TypedArray<'js, u8>> {
    Intrinsic::Binary.ensure(ctx)?;
    TypedArray::new_copy(ctx.clone(), bytes)
}

/// Copies the bytes of an `ArrayBuffer` or of any view on one.
#[allow(unsafe_code)]
pub fn bytes_from_js<'js>(value: &Value<'js>) -> Result<Option<Vec<u8>>> {
    let ctx = value.ctx();
    if !Intrinsic::Binary.is_present(ctx) {
        return Ok(None);
    }
    let as_bytes: Function = RuntimeData::core(ctx)?.get("asBytes")?;
    let Some(array) = as_bytes.call::<_, Option<TypedArray<u8>>>((value.clone(),))? else {
        return Ok(None);
    };
    reserve(ctx, array.len())?;
    // SAFETY: no JavaScript runs, and so none can detach the buffer, before the copy is made.
    let bytes = unsafe { array.as_bytes() };
    Ok(Some(bytes.unwrap_or_default().to_vec()))
}

pub fn bytes_argument(value: &Value, what: &str) -> Result<Vec<u8>> {
    let expected = "an ArrayBuffer or a typed array";
    bytes_from_js(value)?.ok_or_else(|| wrong_type(value, what, expected))
}

/// Converts headers to a plain object, joining the values of a repeated name.
pub fn headers_to_js<'js>(ctx: &Ctx<'js>, headers: &Headers) -> Result<Object<'js>> {
    let mut sorted: Vec<_> = headers.iter().collect();
    sorted.sort_by_key(|(name, _)| name);
    let object = Object::new(ctx.clone())?;
    for same_name in sorted.chunk_by(|a, b| a.0 == b.0) {
        let values: Vec<_> = same_name.iter().map(|(_, value)| value.as_str()).collect();
        object.set(same_name[0].0.as_str(), values.join(", "))?;
    }
    Ok(object)
}

/// Decodes as browsers do: without a byte order mark, and with U+FFFD for what is not UTF-8.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}
