//! Values as people read them, in a terminal and on a page alike.

use std::borrow::Borrow;
use std::io::Cursor;

use serde::de::IgnoredAny;
use thousands::Separable;

use rehook_model::Time;
use rehook_model::api::RoughCount;

pub fn number(count: impl Borrow<u64>) -> String {
    count.borrow().separate_with_commas()
}

/// Formats a count with its noun, as in "1 run" or "1,200 runs".
pub fn count(count: impl Borrow<u64>, noun: &str) -> String {
    let ending = if *count.borrow() == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", number(count))
}

/// Formats a count as "1,234", or as "20,000+" if it was cut short.
pub fn rough_number(count: impl Borrow<RoughCount>) -> String {
    let RoughCount { count, is_exact } = *count.borrow();
    format!("{}{}", number(count), if is_exact { "" } else { "+" })
}

pub fn size(bytes: impl Borrow<u64>) -> String {
    let size = bytesize::ByteSize(*bytes.borrow());
    size.display().si().to_string()
}

pub fn duration(ms: impl Borrow<u64>) -> String {
    match *ms.borrow() {
        ms @ ..1_000 => format!("{ms} ms"),
        ms @ 1_000..120_000 => format!("{:.1} s", ms as f64 / 1e3),
        ms @ 120_000..7_200_000 => count((ms + 30_000) / 60_000, "minute"),
        ms @ 7_200_000..172_800_000 => count((ms + 1_800_000) / 3_600_000, "hour"),
        ms => count(ms.saturating_add(43_200_000) / 86_400_000, "day"),
    }
}

pub fn elapsed(start: impl Borrow<Time>, end: impl Borrow<Time>) -> String {
    duration(end.borrow().since(*start.borrow()).as_millis() as u64)
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Lays JSON out by moving only white space, so that numbers and key order stay as they are.
pub fn pretty(text: &str) -> String {
    match is_json(text) {
        true => pretty_start(text),
        false => text.to_owned(),
    }
}

/// Works like [`pretty`], for text that is known to be JSON or its first part.
pub fn pretty_start(json: &str) -> String {
    // Indentation grows with the square of the nesting, so what outgrows this room stays as it came.
    let mut room = Cursor::new(vec![0; json.len() * 8 + 4_096].into_boxed_slice());
    let mut formatter = jsonxf::Formatter::pretty_printer();
    match formatter.format_stream_unbuffered(&mut json.as_bytes(), &mut room) {
        Ok(()) => String::from_utf8_lossy(&room.get_ref()[..room.position() as usize]).into_owned(),
        Err(_) => json.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn laying_out_json_keeps_digits_and_order() {
        assert_eq!(
            pretty(r#"{"z":820982911946154508123,"a":2.50}"#),
            "{\n  \"z\": 820982911946154508123,\n  \"a\": 2.50\n}"
        );
        assert_eq!(pretty("{ not json"), "{ not json");
    }

    #[test]
    fn a_count_that_was_cut_short_shows_only_its_first_digit() {
        let read = |found, is_exact| rough_number(RoughCount::new(found, is_exact));
        assert_eq!(read(4_213, true), "4,213");
        assert_eq!(read(4_213, false), "4,000+");
        assert_eq!(read(10_001, false), "10,000+");
        assert_eq!(read(0, true), "0");
    }

    #[test]
    fn deep_nesting_is_left_as_it_came() {
        let deep = "[".repeat(30_000) + &"]".repeat(30_000);
        assert_eq!(pretty(&deep), deep);
    }
}
