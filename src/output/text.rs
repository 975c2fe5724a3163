//! Values as people read them.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use rehook_model::Time;
use serde::de::IgnoredAny;

pub static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// Spells out whatever could move a terminal's cursor or reorder its text. Keeps lines and tabs.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && !matches!(c, '\n' | '\t')) {
            cleaned += &format!("\\u{:04x}", u32::from(c));
        } else {
            cleaned.push(c);
        }
    }
    cleaned
}

pub fn one_line(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ")
}

/// One line of at most `width` columns.
pub fn excerpt(text: &str, width: usize) -> String {
    console::truncate_str(&one_line(text), width, "…").into_owned()
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Lays JSON out by moving only white space, so that numbers and key order stay as they are.
pub fn pretty(text: &str) -> String {
    let laid_out = is_json(text).then(|| jsonxf::pretty_print(text).ok());
    laid_out.flatten().unwrap_or_else(|| text.to_owned())
}

/// A payload for reading: laid out if it is JSON, and described if it is not text.
pub fn payload(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok("") => "(empty)".to_owned(),
        Ok(text) => clean(&pretty(text)),
        Err(_) => format!("({} of binary data)", size(bytes.len() as u64)),
    }
}

pub fn number(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Such as "1 run" or "1,200 runs".
pub fn count(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", number(count))
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// In the local zone, and in a form that `--from` and `--to` read.
pub fn time(time: Time) -> String {
    local(time, "%Y-%m-%d %H:%M:%S")
}

pub fn time_of_day(time: Time) -> String {
    local(time, "%H:%M:%S")
}

fn local(time: Time, format: &str) -> String {
    let local = LOCAL_ZONE.to_datetime(time.timestamp());
    local.strftime(format).to_string()
}

pub fn elapsed(start: Time, end: Time) -> String {
    match end.since(start) {
        span if span.as_secs() == 0 => format!("{} ms", span.as_millis()),
        span if span.as_secs() < 120 => format!("{:.1} s", span.as_secs_f64()),
        span => indicatif::HumanDuration(span).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(
            clean("a\x1b[2J\u{9b}b\rc\u{202e}\r\né"),
            "a\\u001b[2J\\u009bb\\u000dc\\u202e\né"
        );
    }

    #[test]
    fn laying_out_json_keeps_digits_and_order() {
        assert_eq!(
            pretty(r#"{"z":820982911946154508123,"a":2.50}"#),
            "{\n  \"z\": 820982911946154508123,\n  \"a\": 2.50\n}"
        );
        assert_eq!(pretty("{ not json"), "{ not json");
    }
}
