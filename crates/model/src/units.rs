//! Quantities written with their unit: `30s`, `64MB`, `10/s`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use utoipa::ToSchema;

use crate::named::serde_as_string;

/// A length of time, such as `500ms`, `30s`, `10m`, `1h` or `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, example = "30s")]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(n: u64) -> Self {
        Self(Duration::from_secs(n))
    }

    pub const fn days(n: u64) -> Self {
        Self::seconds(n * 86_400)
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `M` would be months to the parser, and is minutes to people who type in capitals.
        if text.trim().ends_with('M') {
            return Err(format!(
                "{text:?} could be minutes or months; write m for minutes, or count in days"
            ));
        }
        humantime::parse_duration(&text.trim().to_lowercase())
            .map(Self)
            .map_err(|_| {
                format!("{text:?} is not a length of time; write it like 500ms, 30s, 10m, 1h or 7d")
            })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = self.0.as_millis();
        let units = [
            (86_400_000, "d"),
            (3_600_000, "h"),
            (60_000, "m"),
            (1_000, "s"),
        ];
        let whole = units
            .into_iter()
            .find(|(size, _)| ms > 0 && ms.is_multiple_of(*size));
        let (size, unit) = whole.unwrap_or((1, "ms"));
        write!(f, "{}{unit}", ms / size)
    }
}

serde_as_string!(Period);

/// A number of bytes, such as `64MB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, example = "64MB")]
pub struct Size(pub u64);

impl Size {
    pub const fn megabytes(n: u64) -> Self {
        Self(n * 1_000_000)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.trim().parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.as_u64()))
            .map_err(|_| format!("{text:?} is not a size; write it like 64MB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes if bytes.is_multiple_of(1_000_000) => write!(f, "{}MB", bytes / 1_000_000),
            bytes => write!(f, "{bytes}B"),
        }
    }
}

serde_as_string!(Size);

/// A pace, such as `10/s` or `100/m`. A number alone is per second.
#[derive(Debug, Clone, Copy, PartialEq, ToSchema)]
#[schema(value_type = String, example = "10/s")]
pub struct Rate(Pace);

#[derive(Debug, Clone, Copy, PartialEq)]
struct Pace {
    count: f64,
    per: Period,
}

impl Rate {
    pub const fn per_second(count: f64) -> Self {
        Self(Pace {
            count,
            per: Period::seconds(1),
        })
    }

    /// The time between two starts, in microseconds.
    pub fn interval_us(self) -> i64 {
        ((self.0.per.0.as_secs_f64() * 1e6 / self.0.count) as i64).max(1)
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, per) = text.split_once('/').unwrap_or((text, "s"));
        let count = count
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|count| count.is_finite() && *count > 0.0);
        let per = per
            .parse()
            .or_else(|_| format!("1{}", per.trim()).parse::<Period>());
        match (count, per) {
            (Some(count), Ok(per)) if !per.0.is_zero() => Ok(Self(Pace { count, per })),
            _ => Err(format!(
                "{text:?} is not a rate above zero; write it like 10/s or 100/m"
            )),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = self.0.per.to_string();
        let unit = per
            .strip_prefix('1')
            .filter(|rest| rest.starts_with(char::is_alphabetic));
        write!(f, "{}/{}", self.0.count, unit.unwrap_or(&per))
    }
}

impl serde::Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a rate, such as \"10/s\"")]
        enum Written {
            Number(f64),
            Text(String),
        }
        let text = match Written::deserialize(from)? {
            Written::Number(count) => count.to_string(),
            Written::Text(text) => text,
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown<T: FromStr + fmt::Display>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|value| value.to_string())
    }

    #[test]
    fn quantities_read_as_typed_and_show_in_one_form() {
        assert_eq!(shown::<Period>(" 90S").as_deref(), Some("90s"));
        assert_eq!(shown::<Period>("1h 30m").as_deref(), Some("90m"));
        assert_eq!(shown::<Period>("7 days").as_deref(), Some("7d"));
        assert_eq!(shown::<Size>("64 mb").as_deref(), Some("64MB"));
        assert_eq!(shown::<Rate>("10").as_deref(), Some("10/s"));
        assert_eq!(shown::<Rate>("100 / min").as_deref(), Some("100/m"));
        assert_eq!(shown::<Rate>("5/10s").as_deref(), Some("5/10s"));
    }

    #[test]
    fn unclear_quantities_are_refused() {
        assert_eq!(shown::<Period>("30"), None);
        assert_eq!(shown::<Period>("5M"), None);
        assert_eq!(shown::<Rate>("0/s"), None);
        assert_eq!(shown::<Rate>("inf"), None);
    }
}
