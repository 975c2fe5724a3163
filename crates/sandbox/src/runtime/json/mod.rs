//! JSON that keeps every digit of a large integer.
//!
//! Ordinary data is read and written here, for speed. The rest goes to the engine, with a reviver
//! only for text that needs one.

mod engine;
mod read;
mod write;

use rquickjs::{Ctx, Exception, Result, Value};

pub use self::engine::is_plain;
pub use self::read::read;
pub use self::write::stringify;
use super::convert::Text;
use super::host::Host;

/// `Number.MAX_SAFE_INTEGER`.
const SAFE_INTEGER: u64 = (1 << 53) - 1;
/// Every integer with fewer digits is exact as a double.
const UNSAFE_DIGITS: usize = 16;
/// Deeper values go to the engine, which guards the stack.
const DEPTH: usize = 64;
const KEYS_CACHED: usize = 128;

/// May say yes for digits inside a string, which only costs time.
pub fn may_hold_big_integer(text: &[u8]) -> bool {
    // A long enough run of digits must cover one of these positions.
    let probes = (0..text.len()).step_by(UNSAFE_DIGITS);
    let mut skip_until = 0;
    for at in probes.filter(|&at| text[at].is_ascii_digit()) {
        if at < skip_until {
            continue;
        }
        let is_other = |byte: &u8| !byte.is_ascii_digit();
        let before = text[..at].iter().rposition(is_other);
        let length = text[at..].iter().position(is_other);
        skip_until = length.map_or(text.len(), |length| at + length);
        let is_long = skip_until - before.map_or(0, |at| at + 1) >= UNSAFE_DIGITS;
        if is_long && before.is_none_or(|at| b":,[- \t\r\n".contains(&text[at])) {
            return true;
        }
    }
    false
}

pub fn parse<'js>(ctx: &Ctx<'js>, text: &str) -> Result<Value<'js>> {
    if let Some(value) = read(ctx, text)? {
        return Ok(value);
    }
    if text.contains('\0') {
        return Err(Exception::throw_syntax(ctx, "unexpected NUL in JSON"));
    }
    if may_hold_big_integer(text.as_bytes()) {
        return Host::of(ctx).call(ctx, ("json", "parse"), (text,));
    }
    let mut terminable = Vec::with_capacity(text.len() + 1);
    terminable.extend_from_slice(text.as_bytes());
    ctx.json_parse(terminable)
}

/// `None` if the text is not JSON. Running out of stack or memory is still an error.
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

/// Like [`stringify`], but with U+FFFD for lone surrogates, which strict parsers refuse.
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

/// How many bytes come before the first quote, backslash or control character.
fn unescaped_length(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 0xff;
    // Sets the top bit of the first byte that is below `bound`, and of none before it.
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
