//! Masks the secrets in settings for display, and restores them when masked settings are sent back.

use serde::Serialize;
use serde_json::{Map, Value};
use url::{Position, Url};

use super::{AccountConfig, ConfigError, HookConfig, SourceConfig};

/// This mark replaces whatever is masked.
pub const HIDDEN: &str = "…";

/// Settings as JSON.
pub type Keys = Map<String, Value>;

/// The kind of value under a key, which decides how it is masked.
#[derive(Clone, Copy)]
pub(super) enum Holds {
    Secret,
    /// The credentials and the query of a URL may be secret.
    Url,
    SecretList,
    SecretsByName,
    Table(Shape),
    TablesByName(Shape),
}

/// The keys of a table that have secrets or tables in them.
pub(super) type Shape = &'static [(&'static str, Holds)];

pub(super) const HOOK: Shape = &[
    ("forward", Holds::Url),
    ("signingSecret", Holds::Secret),
    ("secrets", Holds::SecretsByName),
];
pub(super) const ACCOUNT: Shape = &[
    ("accessToken", Holds::Secret),
    ("clientSecret", Holds::Secret),
    ("privateKey", Holds::Secret),
    ("baseUrl", Holds::Url),
];
pub(super) const SOURCE: Shape = &[
    ("secrets", Holds::SecretList),
    ("url", Holds::Url),
    ("headers", Holds::SecretsByName),
    ("auth", Holds::Table(&[])),
    ("api", Holds::Table(ACCOUNT)),
    ("accounts", Holds::TablesByName(ACCOUNT)),
];

/// Replaces a URL's credentials and query with [`HIDDEN`].
pub fn cut_url(text: &str) -> String {
    let Ok(url) = Url::parse(text) else {
        return HIDDEN.to_owned();
    };
    let has_login = !url.username().is_empty() || url.password().is_some();
    let has_query = url.query().or(url.fragment()).is_some();
    if !has_login && !has_query {
        return text.to_owned();
    }
    let login = if has_login { "…@" } else { "" };
    let query = if has_query { "?…" } else { "" };
    let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
    format!("{}://{login}{host_and_path}{query}", url.scheme())
}

fn nth_mark(index: usize) -> String {
    format!("{HIDDEN}{}", index + 1)
}

/// Returns what follows the mark at the start of `text`. Three typed dots count as the mark.
fn after_mark(text: &str) -> Option<&str> {
    let text = text.trim();
    text.strip_prefix(HIDDEN).or(text.strip_prefix("..."))
}

/// Whether `text` is a `${NAME}` reference. The API does not expand those, so it would be a secret
/// that anyone can guess.
fn is_variable(text: &str) -> bool {
    let name = text.trim().strip_prefix("${");
    name.and_then(|it| it.strip_suffix('}'))
        .is_some_and(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Serializes `settings`, leaving out the keys that are not set.
pub(super) fn keys_of(settings: &impl Serialize) -> Keys {
    let Ok(Value::Object(mut keys)) = serde_json::to_value(settings) else {
        return Keys::new();
    };
    drop_nulls(&mut keys);
    keys
}

pub(super) fn drop_nulls(keys: &mut Keys) {
    keys.retain(|_, value| !value.is_null());
    let tables = keys.values_mut().filter_map(Value::as_object_mut);
    tables.for_each(drop_nulls);
}

fn hide(value: &mut Value, holds: Holds) {
    match (holds, value) {
        (Holds::Url, Value::String(url)) => *url = cut_url(url),
        (Holds::SecretList, Value::Array(list)) => {
            *list = (0..list.len()).map(|at| nth_mark(at).into()).collect();
        }
        (Holds::SecretsByName, Value::Object(all)) => {
            all.values_mut().for_each(|it| hide(it, Holds::Secret));
        }
        (Holds::TablesByName(shape), Value::Object(all)) => {
            all.values_mut()
                .for_each(|it| hide(it, Holds::Table(shape)));
        }
        (Holds::Table(shape), Value::Object(keys)) => hide_in(keys, shape),
        (_, value) => *value = HIDDEN.into(),
    }
}

fn hide_in(keys: &mut Keys, shape: Shape) {
    for (key, holds) in shape {
        if let Some(value) = keys.get_mut(*key) {
            hide(value, *holds);
        }
    }
}

fn shown(settings: &impl Serialize, shape: Shape) -> Keys {
    let mut keys = keys_of(settings);
    hide_in(&mut keys, shape);
    keys
}

impl HookConfig {
    pub fn shown(&self) -> Keys {
        shown(self, HOOK)
    }
}

impl SourceConfig {
    pub fn shown(&self) -> Keys {
        shown(self, SOURCE)
    }
}

impl AccountConfig {
    pub fn shown(&self) -> Keys {
        shown(self, ACCOUNT)
    }
}

/// Replaces each mark with the `stored` value that it stands for. A mark with no such value is an error.
pub(super) fn restore_in(keys: &mut Keys, stored: &Value, shape: Shape) -> Result<(), ConfigError> {
    for (key, holds) in shape {
        if let Some(value) = keys.get_mut(*key) {
            restore(value, &stored[key], *holds).map_err(|error| error.within(&[key]))?;
        }
    }
    Ok(())
}

fn restore(value: &mut Value, stored: &Value, holds: Holds) -> Result<(), ConfigError> {
    let refuse = |message: &str| ConfigError {
        path: Vec::new(),
        message: message.to_owned(),
    };
    let unknown =
        || refuse("… stands for a stored secret, and there is no such one; give the secret itself");
    let variable = || refuse("${NAME} is filled in only in rehook.toml; give the value itself");
    let by_name = |all: &mut Keys, holds| {
        all.iter_mut().try_for_each(|(name, value)| {
            restore(value, &stored[name], holds).map_err(|error| error.within(&[name]))
        })
    };
    match (holds, value) {
        (_, Value::Null) => {}
        (Holds::Secret, Value::String(text)) if after_mark(text) == Some("") => {
            *text = stored.as_str().ok_or_else(unknown)?.to_owned();
        }
        (Holds::Secret | Holds::Url, Value::String(text)) if is_variable(text) => {
            return Err(variable());
        }
        (Holds::Url, Value::String(text))
            if [HIDDEN, "//...@", "?..."]
                .iter()
                .any(|it| text.contains(it)) =>
        {
            let typed = text.trim().replace("//...@", "//…@").replace("?...", "?…");
            let whole = stored.as_str().filter(|url| cut_url(url) == typed);
            let remedy =
                "… stands for a hidden part of the stored URL; to change the URL, give all of it";
            *text = whole.ok_or_else(|| refuse(remedy))?.to_owned();
        }
        (Holds::Secret | Holds::Url, Value::String(_)) => {}
        (Holds::SecretList, Value::Array(list)) => {
            for item in list {
                if item.as_str().is_some_and(is_variable) {
                    return Err(variable());
                }
                if let Some(number) = item.as_str().and_then(after_mark) {
                    let index = number.parse::<usize>().ok().and_then(|n| n.checked_sub(1));
                    let kept = index.and_then(|index| stored.get(index));
                    *item = kept.ok_or_else(unknown)?.clone();
                }
            }
        }
        (Holds::SecretsByName, Value::Object(all)) => by_name(all, Holds::Secret)?,
        (Holds::TablesByName(shape), Value::Object(all)) => by_name(all, Holds::Table(shape))?,
        (Holds::Table(shape), Value::Object(keys)) => restore_in(keys, stored, shape)?,
        // The usual error for a wrong type would quote the value.
        (Holds::Secret | Holds::Url, _) => return Err(refuse("it must be a string")),
        (Holds::SecretList, _) => return Err(refuse("it must be a list of strings")),
        (_, _) => return Err(refuse("it must be an object")),
    }
    Ok(())
}
