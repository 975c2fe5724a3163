//! An execution's log, within its limits.

use rehook_model::script::LogLine;

use super::convert::for_display;
use super::draws::now_ms;
use crate::limits;

#[derive(Default)]
pub struct Logs {
    of_this_turn: Vec<LogLine>,
    lines: usize,
    bytes: usize,
    is_full: bool,
}

impl Logs {
    /// Adds a line, and returns whether the log has room for more.
    pub fn write(&mut self, level: &str, message: &str) -> bool {
        if self.is_full {
            return false;
        }
        let message = for_display(message);
        self.lines += 1;
        self.bytes += message.len();
        self.is_full = self.lines > limits::LOG_LINES || self.bytes > limits::LOG_BYTES;

        if self.is_full {
            let notice = format!(
                "The rest of this log was dropped: an attempt keeps {} lines or {}.",
                limits::LOG_LINES,
                limits::size(limits::LOG_BYTES)
            );
            self.push("warn", notice);
        } else {
            self.push(level, message);
        }
        !self.is_full
    }

    pub fn take(&mut self) -> Vec<LogLine> {
        std::mem::take(&mut self.of_this_turn)
    }

    fn push(&mut self, level: &str, message: String) {
        self.of_this_turn.push(LogLine {
            at_ms: now_ms(),
            level: level.to_owned(),
            message,
        });
    }
}
