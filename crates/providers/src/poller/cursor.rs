//! Compares a poller's cursor values.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rehook_model::{Edge, Period, Time};

fn both<T: std::str::FromStr>(a: &str, b: &str) -> Option<(T, T)> {
    a.parse().ok().zip(b.parse().ok())
}

/// Compares numbers and times by value. For any other text, the value that the API listed later is the later.
fn compare(listed_later: &str, other: &str) -> Ordering {
    let a = listed_later;
    let b = other;
    let by_value = (both::<i128>(a, b).map(|(a, b)| a.cmp(&b)))
        .or_else(|| {
            both::<f64>(a, b)
                .filter(|(a, b)| a.is_finite() && b.is_finite())
                .map(|(a, b)| a.total_cmp(&b))
        })
        .or_else(|| both::<Timestamp>(a, b).map(|(a, b)| a.cmp(&b)))
        .or_else(|| both::<DateTime>(a, b).map(|(a, b)| a.cmp(&b)));
    by_value.unwrap_or(if a == b {
        Ordering::Equal
    } else {
        Ordering::Greater
    })
}

pub(super) fn descends(values: &[String]) -> bool {
    let ends = values.first().zip(values.last());
    ends.is_some_and(|(first, last)| compare(last, first).is_lt())
}

/// Whether a cursor at `value` would hide all that comes after it: it is a time more than a day from now,
/// or a number a hundred times one of the `others` that looks like a Unix time.
pub(super) fn is_far_ahead<'a>(
    value: &str,
    others: impl Iterator<Item = &'a String>,
    now: Time,
) -> bool {
    if let Ok(number) = value.parse::<f64>() {
        let mut others = others.filter_map(|other| other.parse::<f64>().ok());
        return others.any(|other| (1e9..1e13).contains(&other) && number > other * 100.0);
    }
    let tomorrow = now + Period::days(1).0;
    Time::parse_in(value, Edge::From, &TimeZone::UTC).is_ok_and(|time| time > tomorrow)
}

/// The latest cursor value that has been seen, and the one before it. An empty value comes before all others.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Marks {
    pub latest: String,
    pub before: String,
}

impl Marks {
    pub fn see(&mut self, value: &str) {
        match compare(value, &self.latest) {
            Ordering::Greater => {
                self.before = std::mem::replace(&mut self.latest, value.to_owned())
            }
            Ordering::Less if compare(value, &self.before).is_gt() => {
                self.before = value.to_owned()
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_two(values: &[&str]) -> (String, String) {
        let mut marks = Marks::default();
        values.iter().for_each(|value| marks.see(value));
        (marks.before, marks.latest)
    }

    #[test]
    fn cursors_go_by_value_and_not_by_spelling() {
        assert_eq!(
            last_two(&["9", "820982911946154508", "820982911946154507"]),
            ("820982911946154507".into(), "820982911946154508".into())
        );
        assert_eq!(
            last_two(&["2026-01-01T10:00:00Z", "2026-01-01T11:00:00+02:00"]).1,
            "2026-01-01T10:00:00Z"
        );
        assert_eq!(
            last_two(&["cus_z", "cus_a", "cus_a"]),
            ("cus_z".into(), "cus_a".into())
        );
    }
}
