//! The repository's files.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Those at any depth in `folder`, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(self::files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// The Rust code in these files and folders, without its unit tests.
pub fn code_in(places: &[&str]) -> String {
    let paths = places.iter().map(|it| root().join(it));
    let paths = paths.flat_map(|it| match it.is_dir() {
        true => files(&it, "rs"),
        false => vec![it],
    });
    let without_tests = |path: PathBuf| {
        let mut text = fs::read_to_string(&path).unwrap();
        text.truncate(text.find("#[cfg(test)]\nmod tests {").unwrap_or(text.len()));
        text
    };
    let paths = paths.filter(|it| !it.ends_with("tests.rs"));
    paths.map(without_tests).collect()
}
