//! Why a batch has paused itself.

const QUOTE: &str = ", the latest with: ";

/// Returns the message of a batch whose runs keep failing. It quotes the error of the latest one.
pub fn failing(failures: u32, judged: u32, last_error: &str) -> String {
    format!("{failures} of its last {judged} runs failed{QUOTE}{last_error}")
}

/// A batch's message without the error that it quotes, which may hold a piece of a payload.
pub fn scrubbed(message: &str) -> &str {
    message.split_once(QUOTE).map_or(message, |(own, _)| own)
}
