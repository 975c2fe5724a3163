//! Instants, and the ways people write them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use utoipa::ToSchema;

use crate::Period;

/// An instant, to the millisecond. RFC 3339 in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

/// Which end of a range a time is written for. A date alone means the whole of that day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    From,
    To,
}

impl Time {
    /// Later than any real time.
    pub const NEVER: Self = Self(i64::MAX);

    pub const fn from_ms(ms: i64) -> Self {
        Self(ms)
    }

    pub const fn ms(self) -> i64 {
        self.0
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    /// The calendar month in UTC, as in 202701.
    pub fn month(self) -> i64 {
        let date = TimeZone::UTC.to_datetime(self.timestamp());
        i64::from(date.year()) * 100 + i64::from(date.month())
    }

    /// Reads RFC 3339, a date with or without a time of day in `zone`, or an age such as `3h`.
    pub fn parse_typed(text: &str, edge: Edge, zone: &TimeZone, now: Time) -> Result<Self, String> {
        match text.parse::<Period>() {
            Ok(age) => Ok(now - age.0),
            Err(_) => Self::parse_in(text, edge, zone)
                .map_err(|cause| format!("{cause}, or an age such as 3h")),
        }
    }

    /// Reads RFC 3339, or a date with or without a time of day in `zone`.
    pub fn parse_in(text: &str, edge: Edge, zone: &TimeZone) -> Result<Self, String> {
        const FORMS: &str = "write 2026-10-18, 2026-10-18 09:00 or 2026-10-18T09:00:00Z";
        let text = text.trim();
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Ok(instant.into());
        }
        let dashed = text.replace(['/', '.'], "-");
        let date = Date::strptime("%Y-%m-%d", &dashed).ok();
        let local = match (date.filter(|date| date.year() >= 1000), edge) {
            (Some(date), Edge::From) => date.at(0, 0, 0, 0),
            (Some(date), Edge::To) => date.at(23, 59, 59, 999_000_000),
            (None, _) => match text.parse::<DateTime>() {
                Ok(local) if text.contains(':') => local,
                _ if begins_with_day_or_month(&dashed) => {
                    return Err(format!(
                        "{text:?} is ambiguous, as the day or the month may come first; {FORMS}"
                    ));
                }
                _ => return Err(format!("{text:?} is not a time; {FORMS}")),
            },
        };
        // Around a change of the clocks, a day has one start but a time of day may happen twice.
        let choices = zone.to_ambiguous_timestamp(local);
        let instant = if date.is_some() {
            choices.compatible()
        } else {
            choices.unambiguous()
        };
        instant.map(Self::from).map_err(|_| {
            format!("{text:?} is ambiguous, as the clocks change then; add the offset, as in 2026-10-25T02:30:00+02:00")
        })
    }
}

fn begins_with_day_or_month(dashed: &str) -> bool {
    let is_short_number = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
    dashed
        .split('-')
        .take(2)
        .filter(|part| is_short_number(part))
        .count()
        == 2
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self(instant.as_millisecond())
    }
}

fn whole_ms(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(whole_ms(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(whole_ms(span)).max(0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let instant = text.parse::<Timestamp>();
        instant
            .map(Self::from)
            .map_err(|_| format!("{text:?} is not an RFC 3339 time, such as 2026-10-18T09:00:00Z"))
    }
}

/// A number in the store's compact format, and text everywhere else.
impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.collect_str(self)
        } else {
            to.serialize_i64(self.0)
        }
    }
}

impl<'de> serde::Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            String::deserialize(from)?
                .parse()
                .map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(from).map(Self)
        }
    }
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
        for (text, edge, instant) in [
            ("2026-10-18T09:00:00Z", Edge::To, "2026-10-18T09:00:00.000Z"),
            (
                "2026-10-18t09:00:00+01:00",
                Edge::From,
                "2026-10-18T08:00:00.000Z",
            ),
            (" 2026-10-18 09:00 ", Edge::From, "2026-10-18T07:00:00.000Z"),
            ("2026-10-18", Edge::From, "2026-10-17T22:00:00.000Z"),
            ("2026/10/18", Edge::To, "2026-10-18T21:59:59.999Z"),
            ("3h", Edge::From, "2026-10-20T09:00:00.000Z"),
        ] {
            assert_eq!(typed(text, edge).as_deref(), Ok(instant), "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_times_is_refused() {
        for text in ["03/04/2026", "3.4.26", "03-04-2026", "2026-10-25 02:30"] {
            assert!(
                typed(text, Edge::From).unwrap_err().contains("ambiguous"),
                "{text}"
            );
        }
        for text in ["", "yesterday", "2026-02-30", "12", "20261018"] {
            assert!(
                typed(text, Edge::From).unwrap_err().contains("not a time"),
                "{text}"
            );
        }
    }
}
