//! Unified diffs of a write's content.

use console::Style;
use rehook_wording::diff::hunks;

use super::{Detail, more};
use crate::output::say;
use crate::output::text::excerpt;

const BRIEF_LINES: usize = 30;
const WIDTH: usize = 200;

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
