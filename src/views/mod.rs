//! The API's answers as people read them. All text from outside passes through `output::text`.

pub mod batch;
pub mod deploy;
mod diff;
pub mod event;
mod journal;
pub mod receipt;
pub mod recovery;
pub mod rehearsal;
pub mod run;
pub mod test;

use console::style;
use reqwest::StatusCode;

use crate::output::say;
use crate::output::text::{self, count};

const BRIEF_LINES: usize = 12;
const BRIEF_WIDTH: usize = 160;
/// A body no longer than this reads better as it is than laid out.
const SHORT_BODY: usize = 100;
/// A brief view lays out no more of a body than this, and so cannot count its lines.
const LONG_BODY: usize = 200_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    /// Headers are shown, and nothing is cut.
    Full,
}

impl Detail {
    pub fn from_flag(is_full: bool) -> Self {
        if is_full { Self::Full } else { Self::Brief }
    }
}

pub fn heading(title: &str) {
    say!("\n{}", style(text::one_line(title)).bold());
}

pub fn http_status(status: StatusCode) {
    match status.is_success() {
        true => say!("{}", style(status).green()),
        false => say!("{}", style(status).red()),
    }
}

/// Prints a body, indented. An empty one takes no line.
pub fn body(indent: usize, bytes: &[u8], detail: Detail) {
    let (text, is_whole) = match str::from_utf8(bytes) {
        Ok(short) if short.len() <= SHORT_BODY => (text::clean(short), true),
        Ok(long) if long.len() > LONG_BODY && detail == Detail::Brief => {
            (text::start_of_payload(long, LONG_BODY), false)
        }
        _ => (text::payload(bytes), true),
    };
    let mut lines = text.lines();
    let margin = " ".repeat(indent);
    if detail == Detail::Full {
        // The lines go out in one write, as a large body has a great many lines.
        let all: String = lines.flat_map(|line| ["\n", &margin, line]).collect();
        if let Some(all) = all.strip_prefix('\n') {
            say!("{all}");
        }
        return;
    }
    for line in lines.by_ref().take(BRIEF_LINES) {
        say!("{margin}{}", console::truncate_str(line, BRIEF_WIDTH, "…"));
    }
    if is_whole {
        more(indent, lines.count(), "line");
    } else {
        let rest = format!("… the rest of {}", text::size(bytes.len() as u64));
        say!("{margin}{}", style(rest).dim());
    }
}

/// Says how much was left out, if anything was.
fn more(indent: usize, left_out: usize, noun: &str) {
    if left_out > 0 {
        let rest = count(left_out as u64, &format!("more {noun}"));
        say!("{:indent$}{}", "", style(format!("… {rest}")).dim());
    }
}

fn headers<'a>(indent: usize, headers: impl IntoIterator<Item = (&'a String, &'a String)>) {
    for (name, value) in headers {
        let line = text::one_line(&format!("{name}: {value}"));
        say!("{:indent$}{}", "", style(line).dim());
    }
}
