//! Values as people read them.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use rehook_model::Time;
pub use rehook_wording::text::{count, elapsed, number, pretty, size};
use rehook_wording::text::{is_json, pretty_start};

pub static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// Escapes characters that could move a terminal's cursor or reorder its text. Line breaks and tabs are kept.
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

/// Formats a payload for reading. JSON is pretty-printed, and binary data is only described.
pub fn payload(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok("") => "(empty)".to_owned(),
        Ok(text) => clean(&pretty(text)),
        Err(_) => format!("({} of binary data)", size(bytes.len() as u64)),
    }
}

/// Formats the first `most` bytes of a payload as [`payload`] does.
pub fn start_of_payload(whole: &str, most: usize) -> String {
    let start = &whole[..whole.floor_char_boundary(most)];
    match is_json(whole) {
        true => clean(&pretty_start(start)),
        false => clean(start),
    }
}

/// Formats a time in the local zone, in a form that `--from` and `--to` accept.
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
}
