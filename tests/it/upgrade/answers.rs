//! Compares the API's answers with those that the release gave just before it was killed.

use serde_json::{Value, json};

use super::opening::Upgraded;

/// A later version may add fields to an object. Lists keep their length and order, and values stay as they were.
fn compare(place: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                let place = format!("{place}.{name}");
                match new.get(name) {
                    Some(new) => compare(&place, old, new, differences),
                    None => differences.push(format!("{place} was {old}, and is missing")),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{place}[{index}]"), old, new, differences);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let (old, new) = (old.len(), new.len());
            differences.push(format!("{place} had {old} items, and has {new}"));
        }
        _ if old == new => {}
        _ => differences.push(format!("{place} was {old}, and is {new}")),
    }
}

#[track_caller]
fn assert_none(differences: &[String]) {
    let first = &differences[..differences.len().min(40)];
    let count = differences.len();
    assert!(count == 0, "{count} differences:\n{}", first.join("\n"));
}

/// Asserts that `actual` has all that `expected` has.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    let mut differences = Vec::new();
    compare("", &expected, actual, &mut differences);
    assert!(differences.is_empty(), "{differences:#?} in {actual:#}");
}

pub fn are_as_recorded(server: &Upgraded) {
    let mut differences = Vec::new();
    assert!(!server.fixture.answers.is_empty());
    for old in &server.fixture.answers {
        let mut new = old.ask_again(server);
        if let Some(action) = server.route.copied_by()
            && old.path.starts_with("/api/audit")
            && let Some(entries) = new.answer["items"].as_array_mut()
        {
            entries.retain(|it| it["action"] != action);
        }
        let old_reply = json!({ "status": old.status, "answer": old.answer });
        let new_reply = json!({ "status": new.status, "answer": new.answer });
        let place = format!("{} ", old.path);
        compare(&place, &old_reply, &new_reply, &mut differences);
    }
    assert_none(&differences);
    assert!(server.destinations.sent().is_empty());
}

#[test]
fn a_comparison_allows_new_fields_and_no_other_change() {
    let count = |new: Value| {
        let mut differences = Vec::new();
        compare("", &json!({ "a": [1], "b": null }), &new, &mut differences);
        differences.len()
    };
    assert_eq!(count(json!({ "a": [1], "b": null, "c": 2 })), 0);
    assert_eq!(count(json!({ "a": [1] })), 1);
    assert_eq!(count(json!({ "a": [1, 2], "b": null })), 1);
    assert_eq!(count(json!({ "a": [2], "b": 0 })), 2);
}
