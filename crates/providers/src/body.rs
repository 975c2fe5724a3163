//! Reading a body without changing it.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::Delivery;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Picks the fields of `T` out of a JSON object, skipping over the rest. Any other body gives the default.
pub(crate) fn fields<'a, T: Deserialize<'a> + Default>(body: &'a [u8]) -> T {
    let json = body
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(body)
        .trim_ascii_start();
    json.starts_with(b"{")
        .then(|| serde_json::from_slice(json).ok())
        .flatten()
        .unwrap_or_default()
}

/// The `id` of a JSON object that begins with it, found without reading the rest.
pub(crate) fn leading_id(body: &[u8]) -> Option<&RawValue> {
    let value = body.strip_prefix(br#"{"id":"#)?;
    Deserialize::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok()
}

/// A string's text, or a number's digits as they were written.
pub(crate) fn scalar(value: Option<&RawValue>) -> Option<String> {
    let json = value?.get();
    match json.as_bytes().first()? {
        b'"' => serde_json::from_str(json)
            .ok()
            .filter(|text: &String| !text.is_empty()),
        b'0'..=b'9' | b'-' => Some(json.to_owned()),
        _ => None,
    }
}

/// The JSON behind a script's `event.data`, where that is not the body itself.
pub fn data_of(delivery: &Delivery) -> Option<Bytes> {
    let media_type = delivery.header("content-type")?.split(';').next()?.trim();
    // Tools such as curl call anything a form unless told otherwise.
    let looks_like_json = matches!(delivery.body.trim_ascii_start().first(), Some(b'{' | b'['));
    if !media_type.eq_ignore_ascii_case("application/x-www-form-urlencoded") || looks_like_json {
        return None;
    }
    let mut form = Map::new();
    for (name, value) in form_urlencoded::parse(&delivery.body) {
        let value = Value::from(value);
        match form.get_mut(&*name) {
            None => drop(form.insert(name.into_owned(), value)),
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
        }
    }
    Some(Value::Object(form).to_string().into())
}
