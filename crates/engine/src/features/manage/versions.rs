//! The earlier versions of hooks and sources, removed ones included.

use std::sync::Arc;
use std::time::Duration;

use rehook_model::Problem;
use rehook_model::api::{Page, Paging, Version, VersionDiff};
use rehook_model::config::Keys;
use rehook_store::catalog::{Part, history};
use serde_json::Value;
use similar::TextDiff;

use crate::base::scripts::Scripts;
use crate::base::{CallerDb, Result};

/// Past this, the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(30);

pub struct Versions {
    pub(crate) db: CallerDb,
    pub(crate) scripts: Arc<Scripts>,
}

impl Versions {
    async fn hook_part(&self, name: &str) -> Result<Part> {
        let catalog = self.db.catalog().await?;
        let hook = catalog.any_hook_named(self.db.workspace(), name)?;
        Ok(Part::Hook(hook.id()))
    }

    async fn source_part(&self, name: &str) -> Result<Part> {
        let catalog = self.db.catalog().await?;
        let source = catalog.any_source_named(self.db.workspace(), name)?;
        Ok(Part::Source(source.row.id))
    }

    async fn versions(&self, of: Part, page: Paging<i64>) -> Result<Page<Version>> {
        let all = self.db.read(move |tx, _| Ok(history::list(tx, &of, page)?));
        Ok(Page::cut(all.await?, page.limit, |it| it.version))
    }

    async fn version(&self, of: Part, text: &str) -> Result<Version> {
        let missing = || Problem::not_found(format!("version {text:?}; a version is a number"));
        let number: i64 = text.parse().map_err(|_| missing())?;
        let part = of.clone();
        let read = self.db.read(move |tx, _| {
            let before = Some(number.saturating_add(1));
            let made = history::list(tx, &part, Paging { limit: 0, before })?.pop();
            let found = made.zip(history::settings(tx, &part, number)?);
            let (made, sealed) =
                found.ok_or_else(|| Problem::not_found(format!("version {number}")))?;
            Ok((made, tx.node.vault.open::<Keys>(&sealed)?))
        });
        let (mut version, mut settings) = read.await?;
        if let Part::Hook(hook) = of {
            // On or off is not a matter of versions: going back to one must not switch the hook.
            settings.remove("enabled");
            if let Some(code) = self.scripts.code(hook, number).await? {
                settings.insert("code".to_owned(), code.into());
            }
        }
        version.settings = Some(settings);
        Ok(version)
    }

    pub async fn hook_versions(&self, name: &str, page: Paging<i64>) -> Result<Page<Version>> {
        self.versions(self.hook_part(name).await?, page).await
    }

    pub async fn hook_version(&self, name: &str, number: &str) -> Result<Version> {
        self.version(self.hook_part(name).await?, number).await
    }

    pub async fn source_versions(&self, name: &str, page: Paging<i64>) -> Result<Page<Version>> {
        self.versions(self.source_part(name).await?, page).await
    }

    pub async fn source_version(&self, name: &str, number: &str) -> Result<Version> {
        self.version(self.source_part(name).await?, number).await
    }

    /// Compares a version, as [`hook_version`](Self::hook_version) gives it, with the one before. The first is compared with nothing.
    pub async fn hook_diff(&self, name: &str, version: &Version) -> Result<VersionDiff> {
        let old = match version.version - 1 {
            ..=0 => None,
            before => self.hook_version(name, &before.to_string()).await?.settings,
        };
        let new = version.settings.clone().unwrap_or_default();
        let old = old.unwrap_or_default();
        Ok(VersionDiff {
            settings: between(&lines(&old), &lines(&new), 1),
            code: between(&code(&old), &code(&new), 3),
        })
    }
}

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
