//! Reading the unified diff of a write's content.

use std::collections::BTreeSet;

use rehook_model::RunError;

/// Returns the lines from the first hunk on. The names of files before it say nothing here.
pub fn hunks(diff: &str) -> impl Iterator<Item = &str> {
    let is_name = |line: &&str| line.starts_with("--- ") || line.starts_with("+++ ");
    let lines = diff.lines().skip_while(is_name);
    lines.filter(|line| !line.starts_with('\\'))
}

/// Returns what a diff changes, with the values left out: the same for one edit of the code on any event.
pub(crate) fn shape(diff: &str) -> BTreeSet<String> {
    let changed = hunks(diff).filter_map(|line| {
        let sign = line.get(..1).filter(|sign| matches!(*sign, "+" | "-"))?;
        Some(format!("{sign}{}", without_values(line[1..].trim())))
    });
    changed.collect()
}

/// The server writes a JSON body as `path: value` lines, and any other text as it is.
fn without_values(line: &str) -> String {
    let path = line.split_once(": ").map(|(path, _)| path);
    match path.filter(|path| !path.contains(' ')) {
        Some(path) => without_indexes(path),
        None => RunError::new("", line).pattern(),
    }
}

/// Turns `items[3].sku` into `items[].sku`, so that orders of any length agree.
fn without_indexes(path: &str) -> String {
    path.split_inclusive('[')
        .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(old: &str, new: &str) -> BTreeSet<String> {
        shape(&format!(
            "--- sent\n+++ would send\n@@ -1,2 +1,2 @@\n id: 1\n-{old}\n+{new}\n"
        ))
    }

    #[test]
    fn diffs_that_differ_only_in_values_and_indexes_have_one_shape() {
        assert_eq!(
            edit(r#"items[0].name: "Ann""#, r#"items[0].name: "ANN""#),
            edit(r#"items[12].name: "Bo""#, r#"items[12].name: "BO""#),
        );
        assert_eq!(
            edit("order 17 sent", "order 17 left"),
            edit("order 9 sent", "order 9 left")
        );
    }

    #[test]
    fn a_change_of_another_field_has_another_shape() {
        assert_ne!(
            edit("address1: 1", "address1: 2"),
            edit("address2: 1", "address2: 2")
        );
    }
}
