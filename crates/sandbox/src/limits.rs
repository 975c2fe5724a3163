//! Every fixed limit on a script, and the errors for those that stop it.

use std::time::Duration;

use rehook_model::script::{ScriptError, ScriptErrorKind};

pub const KB: usize = 1024;
pub const MB: usize = 1024 * KB;

/// For all the files of one program together.
pub const SOURCE_BYTES: usize = 5 * MB;
pub const SOURCE_FILES: usize = 500;
/// For each file, and again for the engine's check of them all.
pub const COMPILE_TIME: Duration = Duration::from_secs(20);

pub const STACK_BYTES: usize = 4 * MB;
/// Leaves room beyond [`STACK_BYTES`] for native code, which the engine does not count.
pub const THREAD_STACK_BYTES: usize = 16 * MB;

pub const LOG_LINES: usize = 1_000;
pub const LOG_BYTES: usize = 256 * KB;
/// A longer log line or error message is cut.
pub const MESSAGE_BYTES: usize = 16 * KB;
pub const UNHANDLED_REJECTIONS_LOGGED: usize = 20;

/// The output of a run, or the value of a step, as JSON.
pub const VALUE_BYTES: usize = MB;
/// A request's body, an email, a GraphQL call, or the data for another hook.
pub const BODY_BYTES: usize = 25 * MB;
/// A request's URL and headers together.
pub const HEAD_BYTES: usize = 64 * KB;
/// Both for the requests of one turn, and for those that await an answer.
pub const REQUESTS: usize = 10_000;

pub const STEP_NAME_BYTES: usize = 256;
pub const DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

/// A number of bytes as people write it.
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

pub fn error(kind: ScriptErrorKind, message: String) -> ScriptError {
    ScriptError {
        kind,
        message,
        location: None,
        stack: None,
        action: None,
    }
}
