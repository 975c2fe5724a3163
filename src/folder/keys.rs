//! Which keys `rehook.toml` takes.
//!
//! The model's types also accept the API's camelCase, and have a `files` field that the file must not
//! set. To keep the types as the only list of keys, a NUL is appended to each key that the file may not
//! use. The types then refuse the key where it names a field, and accept it where users choose the names.

use heck::ToSnakeCase;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const INVALID_SUFFIX: char = '\0';

/// Returns a copy of `value`, which is at `depth`, that deserializes only if its keys are in snake_case.
pub fn strict<'i>(value: &Spanned<DeValue<'i>>, depth: usize) -> Spanned<DeValue<'i>> {
    let DeValue::Table(table) = value.get_ref() else {
        return value.clone();
    };
    let mut copy = DeTable::new();
    for (key, inner) in table {
        let mut key = key.clone();
        if !is_allowed(key.get_ref(), depth) {
            key.get_mut().to_mut().push(INVALID_SUFFIX);
        }
        copy.insert(key, strict(inner, depth + 1));
    }
    Spanned::new(value.span(), DeValue::Table(copy))
}

fn is_allowed(key: &str, depth: usize) -> bool {
    !key.contains(char::is_uppercase) && (depth, key) != (0, "files")
}

/// Returns a remedy if `message` is serde's error for an unknown key. `path` leads to that key.
pub fn remedy_for_unknown(message: &str, path: &[String]) -> Option<String> {
    let (_, expected) = message
        .strip_prefix("unknown field ")?
        .rsplit_once(", expected ")?;
    let (key, tables) = path.split_last()?;
    let quoted = expected.split('`').skip(1).step_by(2);
    let mut known: Vec<&str> = quoted.filter(|key| is_allowed(key, tables.len())).collect();
    if tables.is_empty() {
        known.insert(0, "server");
    }
    let typed = key.to_snake_case();
    let nearest = known
        .iter()
        .map(|known| (strsim::jaro(&typed, known), known))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    Some(match nearest {
        Some((_, key)) => format!("did you mean {key}?"),
        None => format!("remove it, or use one of: {}", known.join(", ")),
    })
}
