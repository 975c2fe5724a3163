//! Unified diffs of a write's content.

use std::collections::BTreeSet;

use console::Style;
use rehook_model::RunError;

use super::{Detail, more};
use crate::output::say;
use crate::output::text::excerpt;

const BRIEF_LINES: usize = 30;
const WIDTH: usize = 200;

/// The lines from the first hunk on. The names of files before it say nothing here.
fn hunks(diff: &str) -> impl Iterator<Item = &str> {
    let is_name = |line: &&str| line.starts_with("--- ") || line.starts_with("+++ ");
    let lines = diff.lines().skip_while(is_name);
    lines.filter(|line| !line.starts_with('\\'))
}

pub fn print(indent: usize, diff: &str, detail: Detail) {
    let mut lines = hunks(diff).skip_while(|line| line.starts_with("@@"));
    let (most, width) = match detail {
        Detail::Brief => (BRIEF_LINES, WIDTH),
        Detail::Full => (usize::MAX, usize::MAX),
    };
    for line in lines.by_ref().take(most) {
        let (style, line) = match line.chars().next() {
            Some('+') => (Style::new().green(), line),
            Some('-') => (Style::new().red(), line),
            Some('@') => (Style::new().dim(), " …"),
            _ => (Style::new().dim(), line),
        };
        say!("{:indent$}{}", "", style.apply_to(excerpt(line, width)));
    }
    more(indent, lines.count(), "line");
}

/// What a diff changes, with the values left out: the same for one edit of the code on any event.
pub fn shape(diff: &str) -> BTreeSet<String> {
    let changed = hunks(diff).filter_map(|line| {
        let sign = line.get(..1).filter(|sign| matches!(*sign, "+" | "-"))?;
        Some(format!("{sign}{}", without_values(line[1..].trim())))
    });
    changed.collect()
}

fn without_values(line: &str) -> String {
    match line
        .strip_prefix('"')
        .and_then(|rest| rest.split_once("\":"))
    {
        Some((key, _)) => key.to_owned(),
        // An item of a JSON array is all value.
        None if line.starts_with('"') => String::new(),
        None => RunError::new("", line.trim_end_matches(',')).pattern(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(old: &str, new: &str) -> BTreeSet<String> {
        shape(&format!(
            "--- sent\n+++ now\n@@ -1,2 +1,2 @@\n {{\n-  {old}\n+  {new}\n"
        ))
    }

    #[test]
    fn diffs_that_differ_only_in_values_have_one_shape() {
        assert_eq!(
            edit(r#""name": "Ann","#, r#""name": "ANN","#),
            edit(r#""name": "Bo""#, r#""name": "BO""#),
        );
        assert_eq!(
            edit("order 17 sent", "order 17 left"),
            edit("order 9 sent", "order 9 left")
        );
    }

    #[test]
    fn a_change_of_another_field_has_another_shape() {
        assert_ne!(
            edit(r#""a": 1"#, r#""a": 2"#),
            edit(r#""b": 1"#, r#""b": 2"#)
        );
    }
}
