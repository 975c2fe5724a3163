//! The states of a run, and why one failed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::digest::digest;
use crate::named::named_enum;
use crate::script::Location;

named_enum! {
    RunStatus, "a status" {
        Pending = 0 "pending",
        /// Never stored: a run is running while a node holds its lease.
        Running = 1 "running",
        Waiting = 2 "waiting",
        ScheduledRetry = 3 "scheduled_retry",
        Succeeded = 4 "succeeded",
        Failed = 5 "failed",
        Cancelled = 6 "cancelled",
        Unprocessed = 7 "unprocessed",
    }
}

impl RunStatus {
    /// Whether a chain whose latest run has this status is unresolved.
    pub fn is_unresolved(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::Unprocessed | Self::ScheduledRetry
        )
    }

    pub fn is_finished(self) -> bool {
        self >= Self::Succeeded
    }
}

named_enum! {
    Origin, "an origin" {
        Webhook = 0 "webhook",
        Api = 1 "api",
        Poller = 2 "poller",
        Replayed = 3 "replayed",
        Reconciled = 4 "reconciled",
        Called = 5 "called",
        Test = 6 "test",
    }
}

named_enum! {
    /// A hook's queues, in order of priority.
    Lane, "a lane" {
        Live = 0 "live",
        Retry = 1 "retry",
        Batch = 2 "batch",
        /// Retries held while their destination is down. One is due here only when its curve ends.
        Parked = 3 "parked",
    }
}

named_enum! {
    /// How to take a finished chain up again.
    #[derive(Default)]
    Mode, "a mode" {
        #[default]
        Replay = 0 "replay",
        Retry = 1 "retry",
    }
}

/// Why a run, or one attempt of it, did not succeed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunError {
    pub code: String,
    pub message: String,
    pub location: Option<Location>,
    pub stack: Option<String>,
}

impl RunError {
    pub const OUTCOME_UNKNOWN: &str = "outcome_unknown";
    const LONGEST_MESSAGE: usize = 2_000;

    pub fn new(code: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > Self::LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(Self::LONGEST_MESSAGE));
            message.push('…');
        }
        Self {
            code: code.to_owned(),
            message,
            location: None,
            stack: None,
        }
    }

    /// Returns the message with its ids and numbers left out, so that one cause reads one way.
    pub fn pattern(&self) -> String {
        let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '@' | '.');
        let mut pattern = String::new();
        for piece in self.message.split_inclusive(|c| !is_in_word(c)) {
            let word = piece.trim_end_matches(|c| !is_in_word(c));
            let word = word.trim_end_matches('.');
            let before_colon = pattern.strip_suffix(':');
            let url = before_colon.and_then(|it| it.rsplit_once("://"));
            let is_port = url.is_some_and(|(_, host)| !host.contains(['/', ' ']));
            let is_host = pattern.ends_with("://") || is_port;
            let is_status = pattern.ends_with("answered ") && word.len() == 3;
            let varies = word.contains(|c: char| c.is_ascii_digit() || c == '@');
            let is_left_out = varies && !is_host && !is_status;
            pattern.push_str(if is_left_out { "…" } else { word });
            pattern.push_str(&piece[word.len()..]);
        }
        pattern
    }

    /// Names the cause: the same for errors whose code and [`pattern`](Self::pattern) agree.
    pub fn group(&self) -> String {
        let hash = digest(&[self.code.as_bytes(), self.pattern().as_bytes()]);
        format!("err_{:012x}", hash >> 80)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(message: &str) -> String {
        RunError::new("script_error", message).group()
    }

    #[test]
    fn ids_and_numbers_do_not_split_a_group() {
        assert_eq!(
            group("order #1001 (9f1c2a7e-aaaa-4bbb-8ccc-1234567890ab) of a@x.com costs 2.50."),
            group("order #77 (00000000-dead-4bbb-beef-000000000000) of bo@y.org costs 3."),
        );
        assert_eq!(
            RunError::new("x", "POST https://wms2.example/orders/17 answered 503").pattern(),
            "POST https://wms2.example/orders/… answered 503"
        );
    }

    #[test]
    fn a_port_is_part_of_its_host() {
        assert_eq!(
            RunError::new("x", "GET http://10.0.0.1:8080/a:17 failed at 09:30").pattern(),
            "GET http://10.0.0.1:8080/a:… failed at …:…"
        );
    }

    #[test]
    fn causes_and_statuses_do() {
        assert_ne!(group("no sku"), group("no email"));
        assert_ne!(group("POST /x answered 503"), group("POST /x answered 422"));
    }

    #[test]
    fn statuses_read_in_any_case() {
        assert_eq!("Scheduled retry".parse(), Ok(RunStatus::ScheduledRetry));
        assert!("faild".parse::<RunStatus>().unwrap_err().contains("failed"));
    }
}
