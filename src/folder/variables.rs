//! Expands `${NAME}` from the environment, or else from `.env`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use rehook_model::typography;

use super::Mistake;

pub const FILE: &str = ".env";

/// The parser would expand `$` and take `=#` for a comment, and so spoil secrets that hold them.
/// These stand in for the two while it reads. Neither can be typed.
const DOLLAR: &str = "\u{0}";
const EQUALS_HASH: &str = "=\u{1}";

static IS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Makes all of Rehook's own variables count as unset from now on.
pub fn ignore_environment() {
    IS_IGNORED.store(true, Ordering::Relaxed);
}

/// Reads one of Rehook's own variables. An empty one counts as unset.
pub fn environment(name: &str) -> Option<String> {
    if IS_IGNORED.load(Ordering::Relaxed) {
        return None;
    }
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub struct Variables {
    from_file: HashMap<String, String>,
    /// The remedy to suggest if `.env` exists under a slightly different name.
    misnamed: Option<String>,
}

impl Variables {
    pub fn without_file(misnamed: Option<String>) -> Self {
        let from_file = HashMap::new();
        Self {
            from_file,
            misnamed,
        }
    }

    pub fn parse(text: &str) -> Result<Self, Mistake> {
        refuse_pasted_values(text)?;
        let text = text.replace('$', DOLLAR).replace("=#", EQUALS_HASH);
        let mut from_file = HashMap::new();
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            let (name, value) = entry.map_err(|error| unreadable(&text, &error))?;
            from_file.insert(name, value.replace(DOLLAR, "$").replace('\u{1}', "#"));
        }
        Ok(Self {
            from_file,
            misnamed: None,
        })
    }

    /// Fills in each `${NAME}`. `$${` gives `${`, and a value is never expanded again.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let reference = after.split_once('}').filter(|(name, _)| is_name(name));
            let Some((name, after)) = reference else {
                let message = "a variable is written ${NAME}, with letters, digits and underscores; for a plain ${, write $${";
                return Err(message.to_owned());
            };
            expanded += &self.value(name)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn value(&self, name: &str) -> Result<String, String> {
        let value = std::env::var(name).ok();
        let value = value.or_else(|| self.from_file.get(name).cloned());
        value.ok_or_else(|| {
            let mut names = self.from_file.keys();
            let alike = names.find(|it| it.eq_ignore_ascii_case(name));
            let alike = alike.map(|it| format!("{FILE} has {it}, and letter case counts"));
            let remedy = alike.or_else(|| self.misnamed.clone());
            let remedy = remedy.unwrap_or(format!("export it, or add {name}=… to {FILE}"));
            format!("the variable {name} is not set; {remedy}")
        })
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Curly quotes or an invisible space around a value would become part of it, and a secret would then verify nothing.
fn refuse_pasted_values(text: &str) -> Result<(), Mistake> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let (name, value) = line.split_once('=').unwrap_or_default();
        let value = value.split(" #").next().unwrap_or_default().trim_ascii();
        let is_odd = value.starts_with(typography::is_curly_quote)
            || value.trim_matches(typography::is_odd_space) != value;
        if is_odd && !name.trim_start().starts_with('#') {
            let message = "this value has curly quotes or an invisible space around it, which would become part of it";
            let remedy = "type it again without them; to keep them, put straight quotes around the whole value";
            return Err(
                Mistake::in_settings(FILE, text, offset, message).with_remedy(remedy.to_owned())
            );
        }
        offset += line.len();
    }
    Ok(())
}

/// Replaces the parser's error, which quotes the line with any secret in it, and has no line number.
fn unreadable(text: &str, error: &dotenvy::Error) -> Mistake {
    let offset = match error {
        dotenvy::Error::LineParse(line, _) => text.find(line.trim_end()),
        _ => None,
    };
    let remedy = "write NAME=value, and put single quotes around a value that holds spaces, quotes or backslashes";
    Mistake::in_settings(FILE, text, offset.unwrap_or(0), "this line cannot be read")
        .with_remedy(remedy.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(file: &str, text: &str) -> Result<String, String> {
        Variables::parse(file).unwrap().expand(text)
    }

    #[test]
    fn dollars_and_hashes_in_a_value_are_kept() {
        for (written, value) in [
            ("pa$$w0rd$HOME", "pa$$w0rd$HOME"),
            ("\"a${B}c\"", "a${B}c"),
            ("#first", "#first"),
            ("a#b=#c # comment", "a#b=#c"),
            ("'a # b\\c'", "a # b\\c"),
            ("\"line 1\nline 2\"", "line 1\nline 2"),
        ] {
            let file = format!("# it's a comment\nexport IN_FILE={written}\n");
            assert_eq!(expand(&file, "${IN_FILE}").as_deref(), Ok(value));
        }
    }

    #[test]
    fn a_doubled_dollar_escapes_a_reference() {
        let expanded = expand("IN_FILE=x", "$${IN_FILE} ${IN_FILE} $5 $$");
        assert_eq!(expanded.as_deref(), Ok("${IN_FILE} x $5 $$"));
    }

    #[test]
    fn a_malformed_reference_is_refused() {
        for text in ["${", "${}", "${A B}", "${A:-default}"] {
            assert!(expand("", text).unwrap_err().contains("${NAME}"), "{text}");
        }
    }
}
