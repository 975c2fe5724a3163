//! A hook's versions, and what one of them changed.

use askama::Template;
use rehook_model::api::{Hook, Page, Paging, Version, VersionDiff};
use serde_json::Value;

use crate::dashboard::{Screen, View, address, render};
use crate::extract::Path;

const ROWS_IN_A_PAGE: usize = 20;

#[derive(Template)]
#[template(path = "hooks/versions.html")]
struct Versions {
    view: View,
    hook: Hook,
    versions: Page<Version>,
    shown: Version,
    diff: VersionDiff,
}

impl Versions {
    fn link(&self, to: &Version) -> String {
        let cursor = self.view.param("cursor");
        let version = to.version.to_string();
        address(&self.view.path, [("cursor", cursor), ("version", &version)])
    }

    /// Returns the body of the PUT that restores the version shown, if the viewer may restore it.
    fn restoring(&self) -> Option<Value> {
        let hook = &self.hook;
        let is_earlier = !hook.from_files && self.shown.version != hook.version;
        if !self.view.is_admin() || !(is_earlier || hook.removed) {
            return None;
        }
        let mut body = self.shown.settings.clone()?;
        // A PUT keeps the secrets that it leaves out. Sending the old ones would erase any that were added since.
        body.remove("secrets");
        body.remove("signingSecret");
        let current = if hook.removed { 0 } else { hook.version };
        body.insert("version".to_owned(), current.into());
        Some(body.into())
    }
}

pub(super) async fn show(view: View, Path(name): Path<String>) -> Screen {
    let mut query = view.params()?;
    let page = Paging {
        limit: ROWS_IN_A_PAGE,
        before: query.take("cursor")?,
    };
    let asked: Option<i64> = query.take("version")?;
    query.finish()?;
    let hook = view.engine.hooks(&view.caller).any(&name).await?;
    let history = view.engine.versions(&view.caller);
    let versions = history.hook_versions(&name, page).await?;
    let first = versions.items.first().map_or(hook.version, |it| it.version);
    let number = asked.unwrap_or(first).to_string();
    let shown = history.hook_version(&name, &number).await?;
    let diff = history.hook_diff(&name, &shown).await?;
    render(Versions {
        view,
        hook,
        versions,
        shown,
        diff,
    })
}
