//! Parses JSON that has integers beyond 2^53, which QuickJS would round.
//!
//! Each such integer is replaced in the text by a string that holds a marker and its digits. After
//! QuickJS has parsed that text, each marked string becomes a BigInt. The marker is random, so no
//! string that was already in the text can imitate it.

use rquickjs::{Atom, BigInt, Ctx, Function, Result, Value};

use super::{SAFE_INTEGER, unescaped_length};
use crate::runtime::draws;

/// Every integer with fewer digits is exact as a double.
const UNSAFE_DIGITS: usize = 16;

/// A quick check, which may also say yes for digits inside a string.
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

/// Returns `None` if QuickJS can be given the text as it is.
pub fn parse_big_integers<'js>(ctx: &Ctx<'js>, text: &[u8]) -> Result<Option<Value<'js>>> {
    // A text with a NUL is not JSON, and rquickjs cannot pass it on.
    if !may_hold_big_integer(text) || text.contains(&0) {
        return Ok(None);
    }
    let marker = format!("{:x}:", draws::seed());
    let Some(marked) = mark(text, &marker) else {
        return Ok(None);
    };
    let Ok(root) = ctx.json_parse(marked) else {
        // A syntax error must give its position in the original text.
        let error = ctx.catch();
        ctx.json_parse(text)?;
        return Err(ctx.throw(error));
    };

    let mut unvisited = Vec::from_iter(root.as_object().cloned());
    while let Some(object) = unvisited.pop() {
        for member in object.props::<Atom, Value>() {
            let (key, value) = member?;
            match unmark(&value, &marker)? {
                Some(integer) => object.set(key, integer)?,
                None => unvisited.extend(value.into_object()),
            }
        }
    }
    Ok(Some(unmark(&root, &marker)?.unwrap_or(root)))
}

/// Returns the text with its big integers marked, if it has any.
fn mark(text: &[u8], marker: &str) -> Option<Vec<u8>> {
    let mut marked = Vec::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(rest @ [first, ..]) = text.get(at..) {
        let is_numeric = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let length = match first {
            b'"' => string_length(rest),
            _ => rest.iter().take_while(is_numeric).count().max(1),
        };
        let (token, after) = rest.split_at(length);
        // A number is not a valid key, and marking must not make it one.
        if is_big_integer(token) && !after.trim_ascii_start().starts_with(b":") {
            marked.extend([&text[copied..at], b"\"", marker.as_bytes(), token, b"\""].concat());
            copied = at + length;
        }
        at += length;
    }
    (copied > 0).then(|| [&marked, &text[copied..]].concat())
}

/// Returns the length of the string at the start of `text`, with its quotes.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(rest) = text.get(at..) {
        at += unescaped_length(rest);
        if text.get(at) == Some(&b'"') {
            return at + 1;
        }
        at += 2;
    }
    text.len()
}

fn is_big_integer(token: &[u8]) -> bool {
    let digits = token.strip_prefix(b"-").unwrap_or(token);
    let append =
        |sum: u64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
    !digits.starts_with(b"0")
        && digits.iter().all(u8::is_ascii_digit)
        && digits.iter().fold(0, append) > SAFE_INTEGER
}

/// Returns the BigInt that `value` stands for, if it is a marked string.
fn unmark<'js>(value: &Value<'js>, marker: &str) -> Result<Option<Value<'js>>> {
    let Some(string) = value.as_string() else {
        return Ok(None);
    };
    let string = string.clone().to_cstring()?;
    let Some(digits) = string.as_bytes().strip_prefix(marker.as_bytes()) else {
        return Ok(None);
    };
    let digits = std::str::from_utf8(digits)?;
    let ctx = value.ctx();
    match digits.parse() {
        Ok(integer) => Ok(Some(BigInt::from_i64(ctx.clone(), integer)?.into_value())),
        Err(_) => ctx.globals().get::<_, Function>("BigInt")?.call((digits,)),
    }
}
