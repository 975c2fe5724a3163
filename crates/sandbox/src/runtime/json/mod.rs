//! JSON that keeps every digit of a large integer.
//!
//! QuickJS parses all JSON. Ordinary data is written here, because that is faster.

mod big_integers;
mod raw;
mod write;

use rquickjs::{Ctx, Exception, Result, Value};

pub use self::big_integers::{may_hold_big_integer, parse_big_integers};
pub use self::raw::is_plain;
pub use self::write::stringify;
use super::convert::Text;

/// `Number.MAX_SAFE_INTEGER`.
const SAFE_INTEGER: u64 = (1 << 53) - 1;

pub fn parse<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Value<'js>> {
    if text.contains('\0') {
        return Err(Exception::throw_syntax(ctx, "unexpected NUL in JSON"));
    }
    if let Some(value) = parse_big_integers(ctx, text.as_bytes())? {
        return Ok(value);
    }
    // The extra byte lets rquickjs append a NUL without another copy.
    let mut copy = Vec::with_capacity(text.len() + 1);
    copy.extend_from_slice(text.as_bytes());
    ctx.json_parse(copy)
}

/// Returns `None` if the text is not JSON. Running out of stack or memory is still an error.
pub fn try_parse<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Option<Value<'js>>> {
    if text.is_empty() {
        return Ok(None);
    }
    match parse(ctx, text) {
        Err(rquickjs::Error::Exception) => {
            let error = ctx.catch();
            let name = error.as_object().map(|error| error.get::<_, Text>("name"));
            match name.transpose()? {
                Some(Text(name)) if name == "SyntaxError" => Ok(None),
                _ => Err(ctx.throw(error)),
            }
        }
        parsed => parsed.map(Some),
    }
}

/// Works like [`stringify`], but writes U+FFFD for lone surrogates, which strict parsers refuse.
pub fn for_server<'js>(value: &Value<'js>, what: &str, limit: usize) -> Result<Option<String>> {
    let mut json = stringify(value, what, limit)?;
    if let Some(json) = json.as_mut().filter(|json| json.contains("\\ud")) {
        let mut from = 0;
        while let Some(at) = json[from..].find('\\').map(|at| from + at) {
            // Whole pairs are written as they are, so an escaped surrogate is a lone one.
            if json[at..].starts_with("\\ud") {
                json.replace_range(at..at + 6, "\\ufffd");
            }
            from = at + 2;
        }
    }
    Ok(json)
}

/// Counts the bytes before the first quote, backslash or control character.
fn unescaped_length(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 0xff;
    // This sets the top bit of the first byte that is below `bound`, and of no earlier byte.
    let below = |word: u64, bound: u64| word.wrapping_sub(EACH * bound) & !word & (EACH * 0x80);
    let equal = |word: u64, byte: u8| below(word ^ (EACH * u64::from(byte)), 1);

    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = below(word, 0x20) | equal(word, b'"') | equal(word, b'\\');
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..0x20 | b'"' | b'\\');
    words.len() * 8 + rest.iter().take_while(is_plain).count()
}
