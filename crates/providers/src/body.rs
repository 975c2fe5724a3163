//! Picks values out of JSON without building a tree.
//!
//! What is not asked for is skipped by `serde_json`'s loop, so no depth of nesting uses the stack.

use std::fmt;

use rehook_model::Time;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A Unix time from this value up is read as milliseconds. As seconds it is the year 5138, and as milliseconds 1973.
const FEWEST_MILLISECONDS: f64 = 1e11;

/// Returns the values of `keys` in a JSON object. If a key is repeated, the last value counts, as in JavaScript.
pub(crate) fn members<'a, const N: usize>(
    json: &'a [u8],
    keys: [&str; N],
) -> [Option<&'a RawValue>; N] {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let found = reader.deserialize_map(Members(&keys)).ok();
    found.filter(|_| reader.end().is_ok()).unwrap_or([None; N])
}

/// Does what [`members`] does, for a value that may be absent.
pub(crate) fn members_of<'a, const N: usize>(
    json: Option<&'a RawValue>,
    keys: [&str; N],
) -> [Option<&'a RawValue>; N] {
    json.map_or([None; N], |json| members(json.get().as_bytes(), keys))
}

/// Follows an RFC 6901 pointer.
pub(crate) fn pointer<'a>(json: &'a RawValue, pointer: &str) -> Option<&'a RawValue> {
    match pointer {
        "" => Some(json),
        _ => find(json.get().as_bytes(), pointer),
    }
}

/// Follows a pointer, other than the empty one, in bytes that may not be JSON.
pub(crate) fn find<'a>(mut json: &'a [u8], pointer: &str) -> Option<&'a RawValue> {
    let mut found = None;
    for step in steps(pointer)? {
        found = match json.trim_ascii_start().first()? {
            b'[' => element(json, &step),
            _ => members(json, [&step])[0],
        };
        json = found?.get().as_bytes();
    }
    found
}

/// The keys and indexes that a pointer names.
pub(crate) fn steps(pointer: &str) -> Option<impl DoubleEndedIterator<Item = String>> {
    let escaped = pointer.strip_prefix('/')?.split('/');
    Some(escaped.map(|step| step.replace("~1", "/").replace("~0", "~")))
}

fn element<'a>(json: &'a [u8], step: &str) -> Option<&'a RawValue> {
    // An index has no sign and no leading zero.
    let index: usize = step.parse().ok()?;
    if index.to_string() != step {
        return None;
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    let found = reader.deserialize_seq(Element(index)).ok()?;
    found.filter(|_| reader.end().is_ok())
}

/// Returns the `id` of a JSON object that begins with that key, without reading the rest.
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

pub(crate) fn time(value: Option<&RawValue>) -> Option<Time> {
    parse_time(&scalar(value)?)
}

/// Reads RFC 3339, or Unix time in seconds or milliseconds.
pub(crate) fn parse_time(text: &str) -> Option<Time> {
    let Ok(number) = text.parse::<f64>() else {
        return text.parse().ok();
    };
    let is_seconds = number < FEWEST_MILLISECONDS;
    let ms = if is_seconds { number * 1e3 } else { number };
    let instant = jiff::Timestamp::from_millisecond(ms.round() as i64).ok();
    instant.filter(|_| number > 0.0).map(Time::from)
}

struct Members<'k, const N: usize>(&'k [&'k str; N]);

impl<'de, const N: usize> Visitor<'de> for Members<'_, N> {
    type Value = [Option<&'de RawValue>; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = [None; N];
        while let Some(position) = map.next_key_seed(Position(self.0))? {
            match position {
                Some(index) => found[index] = Some(map.next_value()?),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }
}

/// Finds a key among those wanted. Keys are read as bytes, so that invalid Unicode in one does not fail the object.
struct Position<'k>(&'k [&'k str]);

impl<'de> DeserializeSeed<'de> for Position<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Position<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_bytes<E: Error>(self, key: &[u8]) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|wanted| wanted.as_bytes() == key))
    }
}

struct Element(usize);

impl<'de> Visitor<'de> for Element {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        let mut index = 0;
        while let Some(item) = items.next_element()? {
            if index == self.0 {
                found = Some(item);
            }
            index += 1;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(json: &str, path: &str) -> Option<String> {
        let json = serde_json::from_str(json).unwrap();
        pointer(json, path).map(|found| found.get().to_owned())
    }

    #[test]
    fn a_pointer_follows_keys_indexes_and_escapes() {
        let json = r#"{"a/b":{"~1":[7, {"":8}]},"0":9,"\u0069d":1}"#;
        assert_eq!(at(json, "").unwrap(), json);
        assert_eq!(at(json, "/a~1b/~01/0").unwrap(), "7");
        assert_eq!(at(json, "/a~1b/~01/1/").unwrap(), "8");
        assert_eq!(at(json, "/0").unwrap(), "9");
        assert_eq!(at(json, "/id").unwrap(), "1");
    }

    #[test]
    fn a_pointer_to_nothing_finds_nothing() {
        for path in ["a", "/b", "/a/2", "/a/01", "/a/+1", "/a/-", "/a/0/x"] {
            assert_eq!(at(r#"{"a":[1,2]}"#, path), None, "{path}");
        }
    }

    #[test]
    fn the_last_of_a_repeated_key_counts_and_odd_keys_hide_nothing() {
        let [id] = members(br#"{"id":1,"\ud800":0,"id":2}"#, ["id"]);
        assert_eq!(scalar(id).unwrap(), "2");
    }

    #[test]
    fn a_time_is_rfc_3339_or_seconds_or_milliseconds() {
        for text in [
            "2027-01-01T01:00:00+01:00",
            "1798761600",
            "1798761600000",
            "1798761600.0001",
        ] {
            assert_eq!(parse_time(text), Some(Time::from_ms(1_798_761_600_000)));
        }
        for text in ["", "0", "-5", "NaN", "inf", "1e300", "yesterday"] {
            assert_eq!(parse_time(text), None, "{text}");
        }
    }
}
