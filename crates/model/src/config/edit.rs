//! Turns the body of a PUT or a PATCH, and the settings that are stored, into the new settings.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::masking::{self, ACCOUNT, HIDDEN, HOOK, Holds, Keys, SOURCE, Shape, keys_of};
use super::{AccountConfig, ConfigError, HookConfig, ProviderKind, SourceConfig};
use crate::Problem;

/// Answers have these fields besides the settings. Edits ignore them, so that an answer can be sent back as it is.
const STATUS: [&str; 10] = [
    "fromFiles",
    "path",
    "quarantined",
    "poller",
    "completeThrough",
    "firstSeenAt",
    "hasCredentials",
    "active",
    "errors",
    "name",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// Keys that are left out get their defaults, but secrets are kept.
    Put,
    /// A JSON merge patch.
    Patch,
}

#[derive(Clone)]
pub struct Edit {
    pub verb: Verb,
    /// The version that the caller last saw, or 0 if the caller expects that nothing is stored yet.
    version: Option<i64>,
    keys: Keys,
}

fn camel(key: &str) -> String {
    let mut words = key.split('_');
    let mut text = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        text.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        text.extend(letters);
    }
    text
}

/// Converts `rehook.toml`'s snake_case keys to camelCase. Keys that users choose are kept, but
/// account names are lowercased.
fn respell(keys: &mut Keys, shape: Shape) {
    let rename = |keys: &mut Keys, to: fn(&str) -> String| {
        let all = std::mem::take(keys).into_iter();
        keys.extend(all.map(|(key, value)| (to(&key), value)));
    };
    rename(keys, camel);
    for (key, holds) in shape {
        match (holds, keys.get_mut(*key)) {
            (Holds::Table(shape), Some(Value::Object(table))) => respell(table, shape),
            (Holds::TablesByName(shape), Some(Value::Object(all))) => {
                rename(all, str::to_lowercase);
                let tables = all.values_mut().filter_map(Value::as_object_mut);
                tables.for_each(|table| respell(table, shape));
            }
            _ => {}
        }
    }
}

/// Applies a JSON merge patch, but keeps its nulls. [`Edit::apply`] drops all nulls at the end.
fn merge(keys: &mut Keys, patch: Keys) {
    for (key, value) in patch {
        match (keys.get_mut(&key), value) {
            (Some(Value::Object(table)), Value::Object(patch)) => merge(table, patch),
            (_, value) => drop(keys.insert(key, value)),
        }
    }
}

fn is_set(keys: &Keys, key: &str) -> bool {
    keys.get(key).is_some_and(|value| !value.is_null())
}

fn keep(keys: &mut Keys, stored: &Value, key: &str) {
    keys.entry(key).or_insert_with(|| stored[key].clone());
}

/// Keeps the secret that goes with the kind of credentials that is given.
fn keep_credentials(keys: &mut Keys, stored: &Value) {
    let secret = match () {
        () if is_set(keys, "keyId") => "privateKey",
        () if is_set(keys, "clientId") => "clientSecret",
        () => "accessToken",
    };
    keep(keys, stored, secret);
}

/// Rewrites an error's key in camelCase, as a request body spells it.
pub fn in_body(mut error: ConfigError) -> ConfigError {
    // Users choose the keys of these tables, so those keys keep their spelling.
    let is_named = |table: &String| ["accounts", "headers", "every", "filter"].contains(&&**table);
    if let Some((key, tables)) = error.path.split_last_mut()
        && !tables.last().is_some_and(is_named)
    {
        *key = camel(key);
    }
    error
}

impl Edit {
    /// `name` is the name in the request's path.
    pub fn new(verb: Verb, name: &str, mut keys: Keys) -> Result<Self, Problem> {
        let named = keys.get("name").and_then(Value::as_str);
        if named.is_some_and(|it| !it.eq_ignore_ascii_case(name)) {
            let remedy =
                "name: it is not the one in the path, and nothing can be renamed; remove this key";
            return Err(Problem::invalid(remedy));
        }
        keys.retain(|key, _| !STATUS.contains(&key.as_str()));
        let version = match keys.remove("version") {
            None | Some(Value::Null) => None,
            Some(Value::String(pointer)) if pointer.starts_with('/') => {
                keys.insert("itemVersion".to_owned(), pointer.into());
                None
            }
            Some(other) => Some(other.as_i64().ok_or_else(|| {
                Problem::invalid("version: give the number that was last shown, or leave it out")
            })?),
        };
        Ok(Self {
            verb,
            version,
            keys,
        })
    }

    pub fn check_version(&self, current: Option<i64>) -> Result<(), Problem> {
        let Some(seen) = self.version.filter(|it| *it != current.unwrap_or(0)) else {
            return Ok(());
        };
        let state = match current {
            Some(current) => {
                format!("it is at version {current}; get it again, and redo the change")
            }
            None => "it does not exist; leave version out to make it".to_owned(),
        };
        let detail = format!("this change is for version {seen}, but {state}");
        Err(Problem::refused("version_conflict", detail))
    }

    /// Removes and returns a key of the body that is not a setting.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Problem> {
        let value = self.keys.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| Problem::invalid(format!("{key}: {error}")))
    }

    pub fn changes_nothing(&self) -> bool {
        self.verb == Verb::Patch && self.keys.is_empty()
    }

    fn apply<T: DeserializeOwned>(self, stored: &Value, shape: Shape) -> Result<T, Problem> {
        let mut keys = match (self.verb, stored) {
            (Verb::Patch, Value::Object(stored)) => stored.clone(),
            _ => Keys::new(),
        };
        merge(&mut keys, self.keys);
        masking::restore_in(&mut keys, stored, shape)?;
        masking::drop_nulls(&mut keys);
        serde_path_to_error::deserialize(Value::Object(keys))
            .map_err(|error| Problem::invalid(error.to_string()))
    }

    /// `script` is the path of the code that came with this edit.
    pub fn hook(
        mut self,
        stored: Option<&HookConfig>,
        script: Option<&str>,
    ) -> Result<HookConfig, Problem> {
        let stored = Value::from(stored.map(keys_of));
        let keys = &mut self.keys;
        respell(keys, HOOK);
        let named = keys.remove("script").filter(|path| !path.is_null());
        if script.is_none() && named.is_some_and(|path| path != stored["script"]) {
            let remedy = "the API reads no files; give the script's text as code";
            return Err(ConfigError::at("script", remedy).into());
        }
        match (script, is_set(keys, "forward")) {
            (Some(_), true) => {
                let remedy = "a hook has code or a forward; remove one of the two";
                return Err(ConfigError::at("forward", remedy).into());
            }
            (Some(path), false) => {
                keys.insert("script".to_owned(), path.into());
                keys.insert("forward".to_owned(), Value::Null);
                keys.entry("signingSecret").or_insert(Value::Null);
            }
            (None, true) => drop(keys.insert("script".to_owned(), Value::Null)),
            (None, false) => {}
        }
        for key in ["script", "forward", "signingSecret", "secrets"] {
            keep(keys, &stored, key);
        }
        if !is_set(keys, "script") && !is_set(keys, "forward") {
            let remedy = "a hook needs code, the text of a module, or forward, a URL";
            return Err(ConfigError::at("code", remedy).into());
        }
        // Answers show secrets as a list of names, so a list names the stored secrets to keep.
        if let Some(Value::Array(names)) = keys.get("secrets") {
            let all = stored["secrets"].as_object().into_iter().flatten();
            let mut secrets: Keys = all.map(|(name, _)| (name.clone(), Value::Null)).collect();
            for name in names {
                let kept = name.as_str().and_then(|name| secrets.get_mut(name));
                let remedy =
                    "a list names stored secrets to keep; give new ones as {\"NAME\": \"value\"}";
                *kept.ok_or_else(|| ConfigError::at("secrets", remedy))? = HIDDEN.into();
            }
            keys.insert("secrets".to_owned(), secrets.into());
        }
        self.apply(&stored, HOOK)
    }

    pub fn source(mut self, stored: Option<&SourceConfig>) -> Result<SourceConfig, Problem> {
        let stored = Value::from(stored.map(keys_of));
        let keys = &mut self.keys;
        respell(keys, SOURCE);
        let provider = |name: Option<&Value>| ProviderKind::deserialize(name?).ok();
        let is_same = provider(keys.get("provider")) == provider(stored.get("provider"));
        // One provider's secrets are of no use to another.
        if self.verb == Verb::Put && is_same {
            if keys.get("unsigned") != Some(&Value::Bool(true)) {
                keep(keys, &stored, "secrets");
            }
            for key in ["url", "headers", "api", "accounts"] {
                keep(keys, &stored, key);
            }
            if let Some(Value::Object(api)) = keys.get_mut("api") {
                keep_credentials(api, &stored["api"]);
            }
            let accounts = keys.get_mut("accounts").and_then(Value::as_object_mut);
            for (name, account) in accounts.into_iter().flatten() {
                if let Value::Object(account) = account {
                    keep_credentials(account, &stored["accounts"][name]);
                }
            }
        }
        self.apply(&stored, SOURCE)
    }

    pub fn account(mut self, stored: Option<&AccountConfig>) -> Result<AccountConfig, Problem> {
        let stored = Value::from(stored.map(keys_of));
        respell(&mut self.keys, ACCOUNT);
        if self.verb == Verb::Put {
            keep_credentials(&mut self.keys, &stored);
        }
        self.apply(&stored, ACCOUNT)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const SECRET: &str = "hush[a-z0-9]{1,8}";
    const URL: &str = "https?://(hush(:hush[0-9])?@)?a\\.example(:81)?(/[a-z{}]{0,4}){0,2}(\\?k=hush[0-9])?(#hush)?";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_shown_has_no_secret_and_changes_nothing_when_sent_back(
            secrets in prop::collection::vec(SECRET, 0..3),
            headers in prop::collection::btree_map("[aB_/~-]{1,4}", SECRET, 0..3),
            (token, url) in (prop::option::of(SECRET), prop::option::of(URL)),
            verb in prop::sample::select(vec![Verb::Put, Verb::Patch]),
        ) {
            let stored: SourceConfig = serde_json::from_value(json!({
                "provider": "poller", "secrets": secrets, "headers": headers, "url": url,
                "api": { "clientId": "i", "keyId": "k", "privateKey": token },
                "accounts": { "my_shop": { "accessToken": token, "baseUrl": url } },
            })).unwrap();
            prop_assert!(!json!(stored.shown()).to_string().contains("hush"));
            let saved = Edit::new(verb, "s", stored.shown()).unwrap().source(Some(&stored));
            prop_assert_eq!(json!(saved.unwrap()), json!(stored));
        }
    }
}
