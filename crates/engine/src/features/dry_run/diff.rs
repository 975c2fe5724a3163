//! Shows how a write differs from the one that was sent.

use std::fmt::Write;
use std::time::Duration;

use rehook_model::api::ActionRequest;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use similar::TextDiff;

use crate::base::Result;

const DEEPEST: usize = 32;

/// An object's members, in their order, as written.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Writes each value on a line with its whole path, so that a changed line explains itself.
fn flatten(path: &str, json: &RawValue, depth: usize, lines: &mut String) {
    let dot = if path.is_empty() { "" } else { "." };
    let mut inner = Vec::new();
    if depth < DEEPEST && json.get().starts_with('{') {
        let members = serde_json::from_str(json.get()).map(|Members(all)| all);
        for (name, value) in members.unwrap_or_default() {
            inner.push((format!("{path}{dot}{}", name.escape_debug()), value));
        }
    } else if depth < DEEPEST && json.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json.get()).unwrap_or_default();
        for (index, value) in items.into_iter().enumerate() {
            inner.push((format!("{path}[{index}]"), value));
        }
    }
    if inner.is_empty() {
        let colon = if path.is_empty() { "" } else { ": " };
        writeln!(lines, "{path}{colon}{json}").ok();
    }
    for (path, value) in inner {
        flatten(&path, value, depth + 1, lines);
    }
}

fn lines(request: &ActionRequest, flat: bool) -> String {
    let mut lines = format!("{} {}\n", request.method, request.url);
    match serde_json::from_str::<&RawValue>(&request.body) {
        Ok(json) if flat => flatten("", json, 0, &mut lines),
        _ => lines += &format!("{}\n", request.body),
    }
    lines
}

pub(super) fn between(sent: &ActionRequest, next: &ActionRequest) -> String {
    // Bodies that differ only in spacing are shown as they are.
    let pairs = [true, false].map(|flat| (lines(sent, flat), lines(next, flat)));
    let Some((old, new)) = pairs.into_iter().find(|(old, new)| old != new) else {
        return "The bodies differ past their first 64 KiB, or in bytes that are not text.\n"
            .to_owned();
    };
    let patience = Duration::from_millis(50);
    let mut config = TextDiff::configure();
    let diff = config.timeout(patience).diff_lines(&old, &new);
    let mut unified = diff.unified_diff();
    unified.context_radius(1).header("sent", "would send");
    unified.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_value_is_shown_with_its_path_and_all_its_digits() {
        let post = |body: &str| ActionRequest {
            method: "POST".into(),
            url: "https://wms/x".into(),
            body: body.into(),
            ..Default::default()
        };
        let diff = between(
            &post(r#"{"z":1,"items":[{"id":820982911946154508,"n":2.50}]}"#),
            &post(r#"{"z":1,"items":[{"id":820982911946154508,"n":3}]}"#),
        );
        assert!(
            diff.ends_with(" items[0].id: 820982911946154508\n-items[0].n: 2.50\n+items[0].n: 3\n"),
            "{diff}"
        );
    }
}
