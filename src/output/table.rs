//! Aligned columns.

use console::{Alignment, Style, measure_text_width, pad_str};

use super::say;
use super::text::one_line;

/// One line of text that is safe to print.
pub struct Cell {
    text: String,
    style: Style,
    alignment: Alignment,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self {
            text: one_line(&text.to_string()),
            style,
            alignment: Alignment::Left,
        }
    }

    pub fn dim(text: impl ToString) -> Self {
        Self::styled(text, Style::new().dim())
    }

    pub fn optional(text: Option<impl ToString>) -> Self {
        text.map_or_else(|| Self::dim("-"), Self::new)
    }

    pub fn count(count: u64) -> Self {
        Self {
            alignment: Alignment::Right,
            ..Self::new(super::text::number(count))
        }
    }
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
    indent: usize,
}

impl Table {
    pub fn with_header(titles: &[&str]) -> Self {
        let title = |title| Cell::styled(title, Style::new().bold());
        Self {
            rows: vec![titles.iter().map(title).collect()],
            indent: 0,
        }
    }

    /// A table with no header, to go under a heading.
    pub fn indented() -> Self {
        Self {
            rows: Vec::new(),
            indent: 2,
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// Adds `name: value`, if there is a value.
    pub fn field(&mut self, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.row([Cell::dim(format!("{name}:")), Cell::new(value)]);
        }
    }

    pub fn print(&self) {
        let mut widths = Vec::new();
        for row in &self.rows {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(&cell.text).max(*width);
            }
        }
        for row in &self.rows {
            let mut line = " ".repeat(self.indent);
            for (cell, width) in row.iter().zip(&widths) {
                let text = cell.style.apply_to(&cell.text).to_string();
                line += &pad_str(&text, *width, cell.alignment, None);
                line += "  ";
            }
            say!("{}", line.trim_end());
        }
    }
}
