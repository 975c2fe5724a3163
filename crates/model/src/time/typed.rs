//! The ways that people write a time.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::tz::TimeZone;

use super::Time;
use crate::Period;

const FORMS: &str = "write 2026-10-18, 2026-10-18 09:00 or 2026-10-18T09:00:00Z";

/// Which end of a range a time is written for. A date alone means the whole of that day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    From,
    To,
}

impl Time {
    /// Reads what [`parse_in`](Self::parse_in) does, `now`, an age such as `3h` or `3 hours ago`,
    /// and `today` or `yesterday` in place of a date.
    pub fn parse_typed(text: &str, edge: Edge, zone: &TimeZone, now: Time) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(age) = text.strip_suffix(" ago").unwrap_or(text).parse::<Period>() {
            return Ok(now - age.0);
        }
        let today = zone.to_datetime(now.timestamp()).date();
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        let day = match first.to_lowercase().as_str() {
            "now" if rest.is_empty() => return Ok(now),
            "today" => Some(today),
            "yesterday" => today.yesterday().ok(),
            _ => None,
        };
        let dated = day.map(|day| format!("{day} {rest}"));
        Self::parse_in(dated.as_deref().unwrap_or(text), edge, zone)
            .map_err(|cause| format!("{cause}, or an age such as 3h"))
    }

    /// Reads a time with an offset, or a date with or without a time of day in `zone`.
    pub fn parse_in(text: &str, edge: Edge, zone: &TimeZone) -> Result<Self, String> {
        let text = text.trim();
        if let Some(instant) = with_offset(text) {
            return Ok(instant.into());
        }
        let (written, zone_name) = split_zone_name(text);
        let is_utc = |name: &str| ["utc", "gmt"].contains(&name.to_lowercase().as_str());
        let (zone, zone_name) = match zone_name {
            Some(name) if is_utc(name) => (&TimeZone::UTC, None),
            other => (zone, other),
        };
        let dashed = written.replace(['/', '.'], "-");
        let date = Date::strptime("%Y-%m-%d", &dashed).ok();
        let local = match (date, edge) {
            (Some(date), Edge::From) => Some(date.at(0, 0, 0, 0)),
            (Some(date), Edge::To) => Some(date.at(23, 59, 59, 999_000_000)),
            (None, _) => with_time_of_day(written, &dashed),
        };
        let Some(local) = local.filter(|local| local.year() >= 1000) else {
            let cause = match begins_with_day_or_month(&dashed) {
                true => "is ambiguous, as the day or the month may come first",
                false => "is not a time",
            };
            return Err(format!("{text:?} {cause}; {FORMS}"));
        };
        // Around a change of the clocks, a day has one start but a time of day may happen twice.
        let choices = zone.to_ambiguous_timestamp(local);
        let instant = if date.is_some() {
            choices.compatible()
        } else {
            choices.unambiguous()
        };
        let ambiguous = |cause: &str| {
            format!(
                "{text:?} is ambiguous, as {cause}; add the offset, as in 2026-10-25T02:30:00+02:00"
            )
        };
        let instant = instant.map_err(|_| ambiguous("the clocks change then"))?;
        // Several zones share a name such as CST, so only the name of the user's own zone is accepted.
        let own = zone.to_offset_info(instant);
        match zone_name {
            Some(name) if !name.eq_ignore_ascii_case(own.abbreviation()) => {
                Err(ambiguous(&format!("{name} is not the time zone here")))
            }
            _ => Ok(instant.into()),
        }
    }
}

/// Parses a time with an offset: RFC 3339, or the forms that mail, HTTP and git use.
fn with_offset(text: &str) -> Option<Timestamp> {
    let spaced = || text.replace(" +", "+").replace(" -", "-").parse().ok();
    let mailed = || DateTimeParser::new().parse_timestamp(text).ok();
    // The RFC 2822 parser treats any zone name that it does not know as UTC.
    let is_plain = |name: &str| ["GMT", "UTC"].contains(&name);
    spaced().or_else(|| mailed().filter(|_| split_zone_name(text).1.is_none_or(is_plain)))
}

fn split_zone_name(text: &str) -> (&str, Option<&str>) {
    let is_name = |word: &str| word.len() > 2 && word.bytes().all(|b| b.is_ascii_alphabetic());
    match text.rsplit_once(' ') {
        Some((before, name)) if is_name(name) => (before.trim_end(), Some(name)),
        _ => (text, None),
    }
}

fn with_time_of_day(text: &str, dashed: &str) -> Option<DateTime> {
    // The parser would ignore a zone in brackets.
    let is_local = text.contains(':') && !text.contains('[');
    let iso = text.parse().ok().filter(|_| is_local);
    let clocks = ["%H:%M", "%H:%M:%S", "%I %p", "%I:%M %p", "%I:%M:%S %p"];
    let read = |clock| DateTime::strptime(format!("%Y-%m-%d {clock}"), dashed).ok();
    iso.or_else(|| clocks.into_iter().find_map(read))
}

fn begins_with_day_or_month(dashed: &str) -> bool {
    let is_short_number = |part: &&str| part.len() <= 2 && part.parse::<u8>().is_ok();
    dashed.split('-').take(2).filter(is_short_number).count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(text: &str, edge: Edge) -> Result<String, String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-10-20T12:00:00Z".parse().unwrap();
        Time::parse_typed(text, edge, &berlin, now).map(|time| time.to_string())
    }

    #[test]
    fn each_spelling_gives_its_instant() {
        for (text, instant) in [
            ("2026-10-18T09:00:00Z", "18T09:00"),
            ("2026-10-18t09:00:00+01:00", "18T08:00"),
            ("2026-10-18 09:00:00 +0100", "18T08:00"),
            ("2026-10-18 09:00 -05:00", "18T14:00"),
            ("Sun, 18 Oct 2026 09:00:00 GMT", "18T09:00"),
            (" 2026-10-18 09:00 ", "18T07:00"),
            ("2026/10/18 9:00", "18T07:00"),
            ("2026-10-18 9pm", "18T19:00"),
            ("2026-10-18 12:30 AM", "17T22:30"),
            ("2026-10-18 09:00:00 UTC", "18T09:00"),
            ("2026-10-18 09:00:00.000 CEST", "18T07:00"),
            ("2026-10-18", "17T22:00"),
            ("3h", "20T09:00"),
            ("3 hours ago", "20T09:00"),
            ("NOW", "20T12:00"),
            ("today", "19T22:00"),
            ("Yesterday 17:30", "19T15:30"),
        ] {
            let instant = format!("2026-10-{instant}:00.000Z");
            assert_eq!(typed(text, Edge::From), Ok(instant), "{text}");
        }
    }

    #[test]
    fn a_day_that_ends_a_range_is_included() {
        for text in ["2026/10/19", "yesterday"] {
            let end = typed(text, Edge::To);
            assert_eq!(end.as_deref(), Ok("2026-10-19T21:59:59.999Z"), "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_times_is_refused() {
        for text in [
            "03/04/2026",
            "3.4.26",
            "03-04-2026",
            "03/04/26 09:00",
            "2026-10-25 02:30",
            "2026-10-18 09:00 CST",
        ] {
            let refusal = typed(text, Edge::From).unwrap_err();
            assert!(refusal.contains("ambiguous"), "{text}: {refusal}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "",
            "soon",
            "2026-02-30",
            "12",
            "20261018",
            "2026-10-18 9",
            "2026-10-18 13pm",
            "2026-10-18T09:00[Asia/Tokyo]",
            "Sun, 18 Oct 2026 09:00:00 CEST",
        ] {
            let refusal = typed(text, Edge::From).unwrap_err();
            assert!(refusal.contains("not a time"), "{text}: {refusal}");
        }
    }
}
