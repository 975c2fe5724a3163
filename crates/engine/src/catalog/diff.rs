//! What a version of a hook changed.

use std::time::Duration;

use rehook_model::api::{Version, VersionDiff};
use rehook_model::config::Keys;
use serde_json::Value;
use similar::TextDiff;

use crate::{Caller, Engine, Result};

/// Past this, the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(30);

fn code(settings: &Keys) -> String {
    let text = settings.get("code").and_then(Value::as_str);
    let lines = text.unwrap_or_default().lines();
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// One for each setting, variable and secret.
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

impl Engine {
    /// `version` is as [`Engine::hook_version`] gives it. The first is compared with nothing.
    pub async fn hook_diff(
        &self,
        caller: &Caller,
        name: &str,
        version: &Version,
    ) -> Result<VersionDiff> {
        let old = match version.version - 1 {
            ..=0 => None,
            before => {
                let before = before.to_string();
                self.hook_version(caller, name, &before).await?.settings
            }
        };
        let (old, none) = (old.unwrap_or_default(), Keys::new());
        let new = version.settings.as_ref().unwrap_or(&none);
        Ok(VersionDiff {
            settings: between(&lines(&old), &lines(new), 1),
            code: between(&code(&old), &code(new), 3),
        })
    }
}
