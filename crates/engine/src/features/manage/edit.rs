//! What the edits of hooks and of sources share.

use rehook_model::config::Verb;
use serde::Serialize;
use serde_json::{Value, json};

use super::change::Saved;
use crate::base::Result;

/// Gives what is being edited, or `None` if a PUT is to make it.
pub(super) fn existing<T>(found: Result<T>, verb: Verb) -> Result<Option<T>> {
    match verb {
        Verb::Put => Ok(found.ok()),
        Verb::Patch => found.map(Some),
    }
}

/// Names a switch for the audit log. A switch makes no version, and outlasts deploys.
pub(super) fn switch_action(noun: &str, enabled: bool) -> String {
    format!("{noun}.{}", if enabled { "enable" } else { "disable" })
}

/// Names the keys that an edit changed, for the audit log, which gets no values.
pub(super) fn changed_keys<T: Serialize>(before: Option<&T>, after: &T) -> Vec<String> {
    let before = json!(before);
    let after = json!(after);
    let keys = after.as_object().into_iter().flatten();
    let changed = keys.filter(|(key, value)| !before.is_null() && before[key] != **value);
    changed.map(|(key, _)| key.clone()).collect()
}

/// Gives the verb and the details for the audit log. `version` is the one before the edit.
pub(super) fn audit_entry(
    saved: Saved,
    version: Option<i64>,
    changed: Vec<String>,
) -> Option<(&'static str, Value)> {
    let version = version.unwrap_or(0) + 1;
    match saved {
        Saved::Added => Some(("create", json!({ "version": version }))),
        Saved::Changed => Some(("update", json!({ "version": version, "changed": changed }))),
        Saved::Unchanged => None,
    }
}
