//! Header values as text that keeps every byte, since HTTP allows bytes that are not UTF-8.
//!
//! Such a byte is kept as one of Unicode's last 128 code points, which no standard gives a meaning.

use std::borrow::Cow;

/// A byte is kept as the code point `BASE + byte`.
const BASE: u32 = 0x10_FF00;

/// Returns the byte that `letter` stands for. It is never ASCII, so no text can decode to a line break.
fn kept_byte(letter: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(letter).checked_sub(BASE)?).ok();
    byte.filter(|byte| !byte.is_ascii())
}

fn is_plain(text: &str) -> bool {
    text.is_ascii() || !text.chars().any(|letter| kept_byte(letter).is_some())
}

/// Encodes a header value as text. [`to_bytes`] reverses this exactly.
pub fn to_text(bytes: &[u8]) -> String {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| is_plain(text)) {
        return text.to_owned();
    }
    let keep = |byte: &u8| match byte.is_ascii() {
        true => Some(char::from(*byte)),
        false => char::from_u32(BASE + u32::from(*byte)),
    };
    bytes.iter().filter_map(keep).collect()
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if is_plain(text) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match kept_byte(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Cow::Owned(bytes)
}

/// Converts an encoded value for people and scripts to read. A value that is not UTF-8 is read as Latin-1.
pub fn readable(text: String) -> String {
    if is_plain(&text) {
        return text;
    }
    let read = |letter| kept_byte(letter).map_or(letter, char::from);
    text.chars().map(read).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn utf8_reads_as_it_is_and_other_bytes_as_latin1() {
        assert_eq!(to_text("café".as_bytes()), "café");
        assert_eq!(readable(to_text(b"caf\xe9")), "café");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_value_comes_back_byte_for_byte(
            bytes in prop_oneof![
                any::<Vec<u8>>(),
                "[aé\u{10FF00}-\u{10FFFF}]*".prop_map(String::into_bytes),
            ],
        ) {
            let text = to_text(&bytes);
            prop_assert_eq!(to_bytes(&text).into_owned(), bytes);
        }
    }
}
