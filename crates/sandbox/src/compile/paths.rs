//! Resolves imports to files. Stored programs rely on these rules: see [`super::instrument`].

use std::collections::BTreeMap;

pub fn is_relative(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("." | ".."))
}

/// Removes `.` and `..` from a path. Returns `None` if the path leaves the project folder.
pub fn normalise(path: &str) -> Option<String> {
    if path.starts_with(['/', '\\']) || path.contains(['\0', '\n', ':']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Lists the files that a relative import may mean, best first. The list is never empty.
pub fn candidates(importer: &str, specifier: &str) -> Option<Vec<String>> {
    let folder = importer.rsplit_once('/').map_or(".", |(folder, _)| folder);
    let path = normalise(&format!("{folder}/{specifier}"))?;
    let index = |extension| normalise(&format!("./{path}/index.{extension}"));

    if matches!(specifier.rsplit('/').next(), Some("" | "." | "..")) {
        return Some(vec![index("ts")?, index("js")?]);
    }
    Some(match path.rsplit_once('.') {
        Some((_, "ts" | "mts" | "json")) => vec![path.clone()],
        // TypeScript has its authors import a file by the name that it would compile to.
        Some((stem, "js")) => vec![format!("{stem}.ts"), path.clone()],
        Some((stem, "mjs")) => vec![format!("{stem}.mts"), path.clone()],
        _ => vec![
            format!("{path}.ts"),
            format!("{path}.js"),
            index("ts")?,
            index("js")?,
            format!("{path}.json"),
        ],
    })
}

/// Returns the file that an import resolved to when the program was compiled.
pub fn resolve<T>(files: &BTreeMap<String, T>, importer: &str, specifier: &str) -> Option<String> {
    candidates(importer, specifier)?
        .into_iter()
        .find(|candidate| files.contains_key(candidate))
}
