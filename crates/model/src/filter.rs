//! The one filter behind the run list, counts, previews, batches and rehearsals.
//!
//! Whatever cannot be understood is an error, because ignoring it would select more runs.

use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::time::Edge;
use crate::{BatchId, Origin, RecoveryId, RunId, RunStatus, Time};

const NAMES: &str = "status, origin, resourceId, account, type, from, to, unresolved, replayable, \
                     errorGroup, hasFailedActions, eventId, batch, recovery, firstRun, lastRun";

#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Any of these: a list, or one string with commas.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "joined"
    )]
    #[schema(value_type = Option<String>, example = "failed,unprocessed")]
    #[param(value_type = Option<String>)]
    pub status: Vec<RunStatus>,
    /// Any of these: a list, or one string with commas.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "joined"
    )]
    #[schema(value_type = Option<String>, example = "webhook")]
    #[param(value_type = Option<String>)]
    pub origin: Vec<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The event's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub event_type: Option<String>,
    /// The earliest time of creation. Without an offset, it is in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// The latest time of creation. A date includes that day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Time>,
    /// The latest run of each chain that is unresolved; with `to`, its latest run up to then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unresolved: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayable: Option<bool>,
    /// The unresolved runs of this error group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_failed_actions: Option<bool>,
    /// An event's id, or its provider's id for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchId>,
    /// The runs of the events in this recovery's window, whenever they were created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<RecoveryId>,
    /// This run and later ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_run: Option<RunId>,
    /// This run and earlier ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<RunId>,
}

pub(crate) fn joined<T: ToString, S: Serializer>(items: &[T], to: S) -> Result<S::Ok, S::Error> {
    let words: Vec<_> = items.iter().map(T::to_string).collect();
    to.serialize_str(&words.join(","))
}

impl Filter {
    /// Reads names and values, as in a query string.
    pub fn from_pairs<N, V>(pairs: impl IntoIterator<Item = (N, V)>) -> Result<Self, String>
    where
        N: AsRef<str>,
        V: AsRef<str>,
    {
        let mut filter = Self::default();
        for (name, value) in pairs {
            let name = name.as_ref();
            let set = filter.set(name, value.as_ref().trim());
            set.map_err(|cause| format!("filter {name:?}: {cause}"))?;
        }
        match (filter.from, filter.to) {
            (Some(from), Some(to)) if from > to => Err(format!(
                "the range is reversed: from ({from}) is after to ({to}); swap them"
            )),
            _ => Ok(filter),
        }
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let text = || match value {
            "" => Err("it is empty; give a value, or leave the filter out".to_owned()),
            _ => Ok(value.to_owned()),
        };
        let not_a_flag = |_| format!("{value:?} is neither true nor false");
        let flag = || value.to_lowercase().parse().map_err(not_a_flag);
        let time = |edge| Time::parse_in(value, edge, &TimeZone::UTC);
        match name {
            "status" => add_each(&mut self.status, value),
            "origin" => add_each(&mut self.origin, value),
            "resourceId" => once(&mut self.resource_id, text()?),
            "account" => once(&mut self.account, text()?.to_lowercase()),
            "type" => once(&mut self.event_type, text()?),
            "from" => once(&mut self.from, time(Edge::From)?),
            "to" => once(&mut self.to, time(Edge::To)?),
            "unresolved" => once(&mut self.unresolved, flag()?),
            "replayable" => once(&mut self.replayable, flag()?),
            "errorGroup" => once(&mut self.error_group, text()?.to_lowercase()),
            "hasFailedActions" => once(&mut self.has_failed_actions, flag()?),
            "eventId" => once(&mut self.event_id, text()?),
            "batch" => once(&mut self.batch, value.parse()?),
            "recovery" => once(&mut self.recovery, value.parse()?),
            "firstRun" => once(&mut self.first_run, value.parse()?),
            "lastRun" => once(&mut self.last_run, value.parse()?),
            _ => Err(format!("there is no such filter; use {NAMES}")),
        }
    }

    /// Returns the pairs that [`from_pairs`](Self::from_pairs) reads back into this filter.
    pub fn to_pairs(&self) -> Vec<(String, String)> {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else {
            return Vec::new();
        };
        let pair = |(name, value)| match value {
            Value::String(text) => (name, text),
            other => (name, other.to_string()),
        };
        fields.into_iter().map(pair).collect()
    }
}

fn once<T>(field: &mut Option<T>, value: T) -> Result<(), String> {
    match field.replace(value) {
        None => Ok(()),
        Some(_) => Err("it is given twice; give it once".to_owned()),
    }
}

fn add_each<T: FromStr<Err = String> + PartialEq>(
    list: &mut Vec<T>,
    words: &str,
) -> Result<(), String> {
    for word in words.split(',') {
        let item = word.parse()?;
        if !list.contains(&item) {
            list.push(item);
        }
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(FilterVisitor)
    }
}

struct FilterVisitor;

impl<'de> serde::de::Visitor<'de> for FilterVisitor {
    type Value = Filter;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of filters")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Filter, A::Error> {
        let mut pairs = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, Value>()? {
            let values = match value {
                Value::Array(items) if !items.is_empty() => items,
                one => vec![one],
            };
            for value in values {
                let text = match value {
                    Value::String(text) => text,
                    Value::Bool(flag) => flag.to_string(),
                    Value::Number(number) if !number.is_f64() => number.to_string(),
                    other => {
                        let remedy = "give a string, or leave the filter out";
                        let message = format!("filter {name:?} is {other}; {remedy}");
                        return Err(A::Error::custom(message));
                    }
                };
                pairs.push((name.clone(), text));
            }
        }
        Filter::from_pairs(pairs).map_err(A::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<Filter, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn json_and_query_forms_agree() {
        let filter = read(r#"{"status": ["Failed", "unprocessed"], "resourceId": 820982911946154508, "to": "2026-10-18", "unresolved": true}"#).unwrap();
        assert_eq!(filter.status, [RunStatus::Failed, RunStatus::Unprocessed]);
        assert_eq!(filter.resource_id.as_deref(), Some("820982911946154508"));
        assert_eq!(filter.to.unwrap().to_string(), "2026-10-18T23:59:59.999Z");
        assert_eq!(Filter::from_pairs(filter.to_pairs()), Ok(filter));
    }

    #[test]
    fn nothing_unclear_widens_the_selection() {
        for (json, cause) in [
            (r#"{"status": "broken"}"#, "not a status"),
            (r#"{"status": []}"#, "leave the filter out"),
            (r#"{"status": ""}"#, "not a status"),
            (r#"{"stauts": "failed"}"#, "no such filter"),
            (r#"{"resourceId": null}"#, "leave the filter out"),
            (r#"{"account": " "}"#, "empty"),
            (r#"{"type": "a", "type": "b"}"#, "twice"),
            (r#"{"unresolved": "maybe"}"#, "neither"),
            (r#"{"from": "03/04/2026"}"#, "ambiguous"),
            (r#"{"from": "2026-04-03", "to": "2026-03-04"}"#, "reversed"),
        ] {
            assert!(read(json).unwrap_err().contains(cause), "{json}");
        }
    }
}
