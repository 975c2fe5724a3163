//! Making a source, and changing its settings and secrets.

use askama::Template;
use rehook_model::api::Source;
use rehook_model::config::{Keys, ProviderKind};
use serde_json::{Value, json};

use super::fields::{self, Group, Kind};
use crate::dashboard::{Screen, View, render, words};
use crate::extract::Path;

/// Returns the placeholders that stand for the source's secrets.
pub(super) fn secrets(source: &Source) -> &[Value] {
    let list = source.settings.get("secrets").and_then(Value::as_array);
    list.map_or(&[], Vec::as_slice)
}

/// Returns a patch that keeps the source's secrets. The page's script puts a new one before them.
pub(super) fn keeping_secrets(source: &Source) -> Value {
    json!({ "version": source.version, "unsigned": false, "secrets": secrets(source) })
}

#[derive(Template)]
#[template(path = "sources/settings.html")]
struct Settings {
    view: View,
    source: Source,
    groups: Vec<Group>,
    is_editable: bool,
}

impl Settings {
    fn without_secret(&self, mark: &Value) -> Value {
        let others = secrets(&self.source).iter().filter(|it| *it != mark);
        json!({ "version": self.source.version, "secrets": others.collect::<Vec<_>>() })
    }
}

pub(super) async fn show(view: View, Path(name): Path<String>) -> Screen {
    let source = view.engine.sources(&view.caller).get(&name).await?;
    let mut settings = source.settings.clone();
    settings.insert("unsigned".to_owned(), source.unsigned.into());
    let mut groups = fields::of_source(source.provider, &settings);
    let is_editable = view.is_admin() && !source.from_files;
    if !is_editable {
        for group in &mut groups {
            group.fields.retain(|field| !field.value.is_empty());
        }
        groups.retain(|group| !group.fields.is_empty());
    }
    render(Settings {
        view,
        source,
        groups,
        is_editable,
    })
}

#[derive(Template)]
#[template(path = "sources/new.html")]
struct New {
    view: View,
    provider: ProviderKind,
    groups: Vec<Group>,
}

pub(super) async fn new(view: View) -> Screen {
    view.require("PUT", "/api/sources/{source}")?;
    let provider = view.params()?.take("provider")?.unwrap_or_default();
    render(New {
        view,
        provider,
        groups: fields::of_source(provider, &Keys::new()),
    })
}
