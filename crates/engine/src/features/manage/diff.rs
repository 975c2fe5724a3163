//! What a version of a hook changed.

use std::time::Duration;

use rehook_model::api::VersionDiff;
use rehook_model::config::Keys;
use serde_json::Value;
use similar::TextDiff;

/// Past this, the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(30);

fn code(settings: &Keys) -> String {
    let text = settings.get("code").and_then(Value::as_str);
    let lines = text.unwrap_or_default().lines();
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Gives one line for each setting, variable and secret.
fn lines(settings: &Keys) -> String {
    let others = settings.iter().filter(|(key, _)| *key != "code");
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(table) => (table.iter())
            .map(|(name, value)| format!("{key}.{}: {value}\n", name.escape_debug()))
            .collect(),
        value => format!("{key}: {value}\n"),
    };
    others.map(line).collect()
}

fn between(old: &str, new: &str, context: usize) -> String {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    diff.unified_diff().context_radius(context).to_string()
}

pub(super) fn version_diff(old: &Keys, new: &Keys) -> VersionDiff {
    VersionDiff {
        settings: between(&lines(old), &lines(new), 1),
        code: between(&code(old), &code(new), 3),
    }
}
