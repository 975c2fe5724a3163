//! The fixed limits on a script, and the errors that report a broken limit.

use std::time::Duration;

use rehook_model::script::{ScriptError, ScriptErrorKind, Turn};

pub const KB: usize = 1024;
pub const MB: usize = 1024 * KB;

/// These two limits apply to all the files of one program together.
pub const SOURCE_BYTES: usize = 5 * MB;
pub const SOURCE_FILES: usize = 500;
/// This limit applies to each file, and again to QuickJS's check of the whole program.
pub const COMPILE_TIME: Duration = Duration::from_secs(20);

pub const STACK_BYTES: usize = 4 * MB;
/// A thread needs more than [`STACK_BYTES`], because QuickJS does not count native code.
pub const THREAD_STACK_BYTES: usize = 16 * MB;

pub const LOG_LINES: usize = 1_000;
pub const LOG_BYTES: usize = 256 * KB;
/// A longer log line or error message is cut.
pub const MESSAGE_BYTES: usize = 16 * KB;
pub const UNHANDLED_REJECTIONS_LOGGED: usize = 20;

/// This limits the JSON of a run's output or a step's value.
pub const VALUE_BYTES: usize = MB;
/// This limits a request's body, an email, a GraphQL call, and the data for another hook.
pub const BODY_BYTES: usize = 25 * MB;
/// This limits a request's URL and headers together.
pub const HEAD_BYTES: usize = 64 * KB;
/// This limits both the requests of one turn and the requests that await an answer.
pub const REQUESTS: usize = 10_000;

pub const STEP_NAME_BYTES: usize = 256;
pub const DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

/// Formats a number of bytes for a message.
pub fn size(bytes: usize) -> String {
    match bytes {
        _ if bytes >= MB => format!("{} MB", (bytes as f64 / MB as f64 * 10.0).round() / 10.0),
        _ if bytes >= KB => format!("{} KB", bytes / KB),
        _ => format!("{bytes} bytes"),
    }
}

pub fn out_of_time(timeout: Duration) -> ScriptError {
    let timeout = humantime::format_duration(timeout);
    let message = format!(
        "The script was still running after its timeout of {timeout}. \
         Look for an endless loop, or raise the hook's `timeout`."
    );
    error(ScriptErrorKind::Timeout, message)
}

pub fn out_of_memory(limit: usize) -> ScriptError {
    let message = format!(
        "The script used more than its {} of memory. \
         Hold less at once, or raise the hook's `memory`.",
        size(limit)
    );
    error(ScriptErrorKind::Memory, message)
}

pub fn out_of_stack() -> ScriptError {
    let message = "The script ran out of stack. \
                   Look for endless recursion, or for data that is nested too deeply.";
    error(ScriptErrorKind::Stack, message.into())
}

/// Returns a turn that only ends its run with `error`.
pub fn failed_turn(error: ScriptError) -> Turn {
    Turn {
        end: Some(Err(error)),
        ..Turn::default()
    }
}

pub fn error(kind: ScriptErrorKind, message: String) -> ScriptError {
    ScriptError {
        kind,
        message,
        location: None,
        stack: None,
        action: None,
    }
}
