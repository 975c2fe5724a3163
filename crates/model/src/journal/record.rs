//! What the journal stores.
//!
//! Variants are stored by name, and fields by position, under the version that the store puts in front of each
//! list of records. Within a version a field can only be added last, with `#[serde(default)]`.

#![expect(
    clippy::result_large_err,
    reason = "serde's code handles a script's stored result"
)]

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{ActionKind, ActionRequest};
use crate::script::{Answer, Draws, LogLine, Scope};
use crate::{RunError, Time};

/// Names one request within a chain: its scope, its content, and how many like it came before.
pub type Key = u128;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// The script starts from the top: a new attempt, or one taken up after a sleep or a crash.
    Begin(Begin),
    Draws(Draws),
    Issued(Issued),
    /// The run that a call started.
    Child {
        key: Key,
        run: i64,
    },
    Settled {
        key: Key,
        at: Time,
        outcome: Outcome,
    },
    /// The script was given the outcome.
    Delivered {
        key: Key,
    },
    /// The script did not survive this failure, so it is not given again.
    Fatal {
        key: Key,
    },
    /// New code made the same write from another step.
    Adopted {
        from: Key,
        to: Key,
        scope: Scope,
    },
    /// A write that an earlier run completed stood in for this run's.
    Reused {
        key: Key,
    },
    StepFailed {
        scope: Scope,
        at: Time,
        message: String,
    },
    Log(LogLine),
    /// The script can do nothing until a sleep or a call ends.
    Suspended,
    End {
        at: Time,
        #[serde(with = "crate::stored")]
        result: Result<Option<String>, RunError>,
    },
    /// One whole attempt of a forward.
    Forwarded(Forwarded),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Begin {
    pub run: i64,
    pub attempt: u32,
    /// Of the hook's code.
    pub version: i64,
    pub at: Time,
    pub consent: Consent,
}

/// What a person allowed when starting an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    /// The run inherits what its chain has completed. This holds for all its attempts.
    pub skip_completed: bool,
    /// A person started the attempt, so it uses the current code and takes failed calls up again.
    pub manual: bool,
    pub allow_changed: bool,
    /// The person was told that a write's outcome is unknown.
    pub resend_unknown: bool,
}

impl Consent {
    /// What is left of it for the next automatic attempt.
    pub fn automatic(self) -> Self {
        Self {
            skip_completed: self.skip_completed,
            ..Self::default()
        }
    }

    pub fn bits(self) -> i64 {
        let flags = [
            self.skip_completed,
            self.manual,
            self.allow_changed,
            self.resend_unknown,
        ];
        flags
            .into_iter()
            .zip(0..)
            .map(|(flag, bit)| i64::from(flag) << bit)
            .sum()
    }

    pub fn from_bits(bits: i64) -> Self {
        let [skip_completed, manual, allow_changed, resend_unknown] =
            [1, 2, 4, 8].map(|bit| bits & bit != 0);
        Self {
            skip_completed,
            manual,
            allow_changed,
            resend_unknown,
        }
    }
}

/// How the journal treats a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    Read,
    /// `repeatable`: sending it twice is known to do no harm.
    Write {
        repeatable: bool,
    },
    Call,
    /// Done afresh each time. Only its place in the order is kept.
    Unrecorded,
    Timer,
    Step,
    Sleep {
        until: Time,
    },
}

impl Class {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write { .. } | Self::Call)
    }
}

/// A request, as the journal sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub scope: Scope,
    pub class: Class,
    /// A digest of what makes it this request and no other, with secrets by name.
    pub content: u128,
    pub action: Option<Arc<Description>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub kind: ActionKind,
    /// For people, and for counting alike writes: `POST wms.example.com`.
    pub target: String,
    /// A digest of the exact target, such as the method, host and path.
    pub aim: u128,
    #[serde(with = "crate::stored")]
    pub request: ActionRequest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issued {
    pub key: Key,
    pub at: Time,
    pub ask: Ask,
    /// For a write, its idempotency key.
    pub idempotency: Option<u128>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// With secrets sealed.
    pub answer: Answer,
    pub failure: Option<Failure>,
}

impl Outcome {
    pub fn value(json: Option<String>) -> Self {
        Self {
            answer: Answer::Value(json),
            failure: None,
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let answer = Answer::Error {
            code: failure.code.clone(),
            message: failure.message.clone(),
            details: None,
        };
        Self {
            answer,
            failure: Some(failure),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub code: String,
    pub message: String,
    /// How long the other side asked us to wait.
    pub retry_after_ms: Option<u64>,
    /// The scheme, host and port, where the failure suggests that all of it is down.
    pub down: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, code: &str, message: impl Into<String>) -> Self {
        Self {
            kind,
            code: code.to_owned(),
            message: message.into(),
            retry_after_ms: None,
            down: None,
        }
    }

    pub fn refused(code: &str, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, code, message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// Trying again unchanged will not help.
    Refused,
    /// It did not take effect, and may work later.
    Unavailable,
    RateLimited,
    /// It was sent, and may have taken effect.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forwarded {
    pub attempt: u32,
    pub version: i64,
    pub at: Time,
    pub duration_ms: u64,
    /// Without credentials or query.
    pub url: String,
    pub status: Option<u16>,
    /// The start of the reply's body.
    pub reply: String,
    #[serde(with = "crate::stored")]
    pub error: Option<RunError>,
}
