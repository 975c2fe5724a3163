//! Reads `rehook.toml`, and finds the line that an error is about.

use std::ops::Range;
use std::path::Path;

use rehook_model::config::Project;
use rehook_model::typography;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::variables::{self, Variables};
use super::{Folder, Mistake, files, keys};
use crate::failure::Result;

pub const FILE: &str = "rehook.toml";

type Value<'i> = Spanned<DeValue<'i>>;

/// Variables are filled in only for the part that is asked for, so that a command needs no
/// secret that it does not use.
pub struct Manifest {
    text: String,
    variables: Variables,
}

impl Manifest {
    pub fn read(folder: &Folder) -> Result<Self> {
        let Some(text) = folder.read_settings(FILE)? else {
            let path = folder.path().join(FILE);
            let remedy = remedy_for_missing(folder.path());
            return Err(format!("there is no {}; {remedy}", path.display()).into());
        };
        // A failed save can leave an empty file, and deploying that would remove every source and hook.
        if text.trim().is_empty() {
            let remedy = "restore it; for a folder with no sources or hooks, write [server]";
            let mistake = Mistake::in_settings(FILE, &text, 0, "the file is empty");
            return Err(mistake.with_remedy(remedy.to_owned()).into());
        }
        DeTable::parse(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let remedy = "write key = \"value\" once for each key; use 'single quotes' around text with backslashes";
            let remedy = typography::remedy(line_at(&text, offset)).unwrap_or(remedy);
            Mistake::in_settings(FILE, &text, offset, error.message())
                .with_remedy(remedy.to_owned())
        })?;
        let variables = match folder.read_settings(variables::FILE)? {
            Some(text) => Variables::parse(&text)?,
            None => Variables::without_file(files::misnamed(folder.path(), variables::FILE)),
        };
        Ok(Self { text, variables })
    }

    /// Reads every table but `[server]`. The scripts are not read yet.
    pub fn project(&self) -> Result<Project> {
        let mut root = self.root();
        if let DeValue::Table(tables) = root.get_mut() {
            tables.remove("server");
        }
        self.deserialize(root, 0)
    }

    /// The value that `path` leads to, if the file has one.
    pub fn section<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.value_at(path)
            .map(|value| self.deserialize(value, path.len()))
            .transpose()
    }

    /// Returns a digest of `[server]` as written. It needs none of that table's variables, and reveals no secret.
    pub fn server_digest(&self) -> String {
        let server = self.value_at(&["server"]);
        let table = server.as_ref().and_then(|it| it.get_ref().as_table());
        let written = |value: &Value<'_>| self.text.get(value.span()).unwrap_or_default();
        let lines = (table.into_iter().flatten())
            .map(|(key, value)| format!("{} = {}\n", key.get_ref(), written(value)));
        rehook_model::digest(&[lines.collect::<String>().as_bytes()]).to_string()
    }

    /// Points at the key that `path` leads to; if the file lacks it, at the table that should hold it.
    pub fn mistake_at(&self, path: &[impl AsRef<str>], message: &str) -> Mistake {
        let mut offset = 0;
        let root = self.root();
        let mut value = &root;
        for name in path {
            let table = value.get_ref().as_table();
            let Some((key, inner)) = table.and_then(|t| t.get_key_value(name.as_ref())) else {
                break;
            };
            offset = key.span().start;
            value = inner;
        }
        self.mistake(offset, path, message)
    }

    fn mistake(&self, offset: usize, path: &[impl AsRef<str>], message: &str) -> Mistake {
        let path: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
        let message = format!("{}: {message}", path.join("."));
        Mistake::in_settings(FILE, &self.text, offset, &message)
    }

    /// Parses the text again, because the tree borrows from it. [`Self::read`] has checked that it parses.
    fn root(&self) -> Value<'_> {
        let (table, _) = DeTable::parse_recoverable(&self.text);
        Spanned::new(0..0, DeValue::Table(table.into_inner()))
    }

    fn value_at(&self, path: &[&str]) -> Option<Value<'_>> {
        path.iter()
            .try_fold(self.root(), |value, key| value.get_ref().get(*key).cloned())
    }

    fn deserialize<T: DeserializeOwned>(&self, mut value: Value<'_>, depth: usize) -> Result<T> {
        self.expand(&mut value)?;
        let read = |value: Value<'_>| T::deserialize(ValueDeserializer::from(value));
        let result = read(keys::strict(&value, depth)).and_then(|_| read(value));
        result.map_err(|error| self.explain(&error).into())
    }

    fn expand(&self, value: &mut Value<'_>) -> Result {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) => {
                let expanded = self.variables.expand(text).map_err(|message| {
                    let path = find(&self.root(), &span).map(|(path, _)| path);
                    self.mistake(span.start, &path.unwrap_or_default(), &message)
                })?;
                *text = expanded.into();
                Ok(())
            }
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.expand(item)),
            DeValue::Table(table) => table.iter_mut().try_for_each(|(_, v)| self.expand(v)),
            _ => Ok(()),
        }
    }

    /// Rewords serde's error, which may quote a secret.
    fn explain(&self, error: &toml::de::Error) -> Mistake {
        let span = error.span().unwrap_or_default();
        let root = self.root();
        let (path, value) = find(&root, &span).unwrap_or((Vec::new(), &root));
        let mistake = |message: &str| self.mistake(span.start, &path, message);
        let message = error.message();
        if let Some(remedy) = keys::remedy_for_unknown(message, &path) {
            return mistake("there is no such key").with_remedy(remedy);
        }
        if let Some(key) = message.strip_prefix("missing field ") {
            let key = heck::AsSnakeCase(key);
            return mistake(&format!("the key {key} is missing; add it"));
        }
        let is_mismatch =
            message.starts_with("invalid type") || message.starts_with("invalid value");
        if let Some((_, expected)) = message.rsplit_once(", expected ").filter(|_| is_mismatch) {
            let found = value.get_ref().type_str();
            let wanted = in_words(expected);
            return mistake(&format!("this {found} cannot be used; write {wanted}"));
        }
        mistake(&self.as_written(message.to_owned(), value))
    }

    /// Puts `${NAME}` back wherever `message` quotes a string of `value` with it filled in.
    fn as_written(&self, message: String, value: &Value<'_>) -> String {
        let restore = |message, inner| self.as_written(message, inner);
        match value.get_ref() {
            DeValue::String(written) => {
                let expanded = self.variables.expand(written).unwrap_or_default();
                message.replace(&format!("{expanded:?}"), &format!("{written:?}"))
            }
            DeValue::Array(items) => items.iter().fold(message, restore),
            DeValue::Table(table) => table.values().fold(message, restore),
            _ => message,
        }
    }
}

fn remedy_for_missing(folder: &Path) -> String {
    let above = || {
        let absolute = std::path::absolute(folder).ok()?;
        let project = absolute.ancestors().find(|it| it.join(FILE).is_file())?;
        Some(format!(
            "this is inside the project folder {}; go there, or name it with --dir",
            project.display()
        ))
    };
    let remedy = files::misnamed(folder, FILE).or_else(above);
    remedy.unwrap_or("run `rehook init`, or name the project folder with --dir".to_owned())
}

fn line_at(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = text.lines().nth(before.matches('\n').count());
    line.unwrap_or_default()
}

/// Finds the innermost key or value at `span`, and the keys that lead to it.
fn find<'v, 'i>(value: &'v Value<'i>, span: &Range<usize>) -> Option<(Vec<String>, &'v Value<'i>)> {
    let inner = match value.get_ref() {
        DeValue::Array(items) => items.iter().find_map(|item| find(item, span)),
        DeValue::Table(table) => table.iter().find_map(|(key, inner)| {
            let at_key = (key.span() == *span).then(|| (Vec::new(), inner));
            let (mut path, found) = find(inner, span).or(at_key)?;
            path.insert(0, key.get_ref().to_string());
            Some((path, found))
        }),
        _ => None,
    };
    inner.or_else(|| (value.span() == *span).then(|| (Vec::new(), value)))
}

/// Translates what serde expected into TOML's terms.
fn in_words(expected: &str) -> &str {
    match expected {
        "a sequence" => "a list, as in [\"…\"]",
        "a string" => "text in quotes",
        "a boolean" => "true or false, without quotes",
        "u32" | "u64" => "a whole number that is not negative, without quotes",
        table if table == "a map" || table.starts_with("struct ") => "a table of keys",
        other => other,
    }
}
