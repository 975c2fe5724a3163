//! How much one pass of a script may do.

use rehook_model::RunError;

const MOST_ACTIONS: usize = 1_000;
/// This counts actions, steps, sleeps and timers together.
const MOST_REQUESTS: usize = 10_000;
/// This counts replies and step values together: 64 MiB.
const MOST_ANSWER_BYTES: usize = 64 << 20;

/// How much one pass has used.
#[derive(Debug, Default)]
pub(super) struct Used {
    pub actions: usize,
    pub requests: usize,
    pub answer_bytes: usize,
}

impl Used {
    pub fn excess(&self) -> Option<RunError> {
        let remedy = "split the work among runs with ctx.call";
        let (code, what) = match self {
            Self { actions, .. } if *actions > MOST_ACTIONS => {
                ("too_many_actions", format!("{MOST_ACTIONS} actions"))
            }
            Self { requests, .. } if *requests > MOST_REQUESTS => (
                "too_many_actions",
                format!("{MOST_REQUESTS} actions, steps and timers"),
            ),
            Self { answer_bytes, .. } if *answer_bytes > MOST_ANSWER_BYTES => (
                "journal_too_large",
                format!("{} MiB of replies and step values", MOST_ANSWER_BYTES >> 20),
            ),
            _ => return None,
        };
        Some(RunError::new(
            code,
            format!("the run went past the limit of {what}; {remedy}"),
        ))
    }
}
