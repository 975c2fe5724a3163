//! How states, counts, sizes and durations read on a page.

pub(crate) use rehook_wording::text::*;

/// `scheduled_retry` reads `Scheduled retry`.
pub(crate) fn label(word: &str) -> String {
    match word {
        "api" => "API".to_owned(),
        word => capitalised(&word.replace('_', " ")),
    }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// Makes a sentence of an engine's message, which is written to follow a colon.
pub(crate) fn sentence(message: &str) -> String {
    capitalised(message.trim_end_matches('.')) + "."
}

/// Returns the colour of any of the model's states.
pub(crate) fn tone(state: &str) -> &'static str {
    match state {
        "succeeded" | "completed" | "passes" | "cleared" => "good",
        "failed" | "fails" | "stopped" | "open" => "bad",
        "scheduled_retry" | "unprocessed" | "unknown" | "paused" | "changed" => "warn",
        "pending" | "running" | "waiting" | "new" => "busy",
        _ => "plain",
    }
}
