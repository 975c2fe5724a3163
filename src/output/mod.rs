//! Writing to the standard streams.
//!
//! A reader that goes away (`| head`) neither stops a command halfway nor makes it fail.

pub mod table;
pub mod text;

use std::fmt;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::failure::Result;

static IS_JSON: AtomicBool = AtomicBool::new(false);
static WRITE_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Prints a line for people: on standard output, or on standard error under `--json`.
macro_rules! say {
    () => { $crate::output::say_line(format_args!("")) };
    ($($part:tt)+) => { $crate::output::say_line(format_args!($($part)+)) };
}

/// Prints a line that is no part of the result, on standard error.
macro_rules! note {
    ($($part:tt)+) => { $crate::output::note_line(format_args!($($part)+)) };
}

pub(crate) use {note, say};

pub fn use_json() {
    IS_JSON.store(true, Ordering::Relaxed);
    console::set_colors_enabled(console::colors_enabled_stderr());
}

pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn say_line(line: fmt::Arguments<'_>) {
    if is_json() {
        note_line(line);
    } else {
        write(format!("{line}\n").as_bytes());
    }
}

pub fn note_line(line: fmt::Arguments<'_>) {
    prompt(&format!("{line}\n"));
}

/// Prints text on standard error, with no line ending.
pub fn prompt(text: &str) {
    // If standard error fails, there is nowhere left to report it.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints JSON text. On a terminal, control characters are written as JSON escapes.
pub fn json(text: &str) {
    let text = text.trim_end();
    if io::stdout().is_terminal() {
        write(format!("{}\n", text::clean(text)).as_bytes());
    } else {
        write(format!("{text}\n").as_bytes());
    }
}

pub fn write(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        WRITE_ERROR.get_or_init(|| error);
    }
}

/// Whether output is going nowhere, so that an endless command can stop.
pub fn is_closed() -> bool {
    WRITE_ERROR.get().is_some()
}

/// Fails if output was lost that its reader wanted, as on a full disk.
pub fn finish() -> Result {
    match WRITE_ERROR.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}
