//! What the server and a running script say to each other.
//!
//! They work in lockstep. The server sends a [`Start`], or one [`Answer`]; the script runs until it
//! can do nothing more, and the worker reports that as one [`Turn`]. The order of answers is thus
//! the only order that a script can observe, and the journal can reproduce it.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Header names, in lower case, with their values.
pub type Headers = Vec<(String, String)>;

/// A script and the files that it imports, compiled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The key in `modules` of the file whose default export is the hook.
    pub entry: String,
    /// By path from the project folder, with `/` between the parts.
    pub modules: BTreeMap<String, Module>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// The file as its author wrote it.
    pub source: String,
    pub javascript: String,
    pub source_map: String,
}

/// A place in a file as its author wrote it. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The text of that line.
    pub text: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Why a script was refused at deploy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    pub message: String,
    pub location: Option<Location>,
    pub remedy: Option<String>,
}

/// All that one execution of a script begins with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Start {
    pub event: ScriptEvent,
    pub run: ScriptRun,
    /// `ctx.env`: settings and secrets.
    pub env: BTreeMap<String, String>,
    /// `ctx.idempotencyKey(name)` is derived from this and the name.
    pub key_seed: u128,
    /// Steps whose function must not be called: [`Op::StepResult`] fetches their value.
    pub completed_steps: Vec<Scope>,
    /// Clock readings and random numbers to give out again, in order, before any new ones.
    pub draws: Vec<Draws>,
    /// Wall time from the start until the script is stopped.
    pub timeout_ms: u64,
    pub memory_bytes: u64,
    /// A worker's fair queue serves workspaces in rotation.
    pub workspace: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScriptEvent {
    pub id: String,
    pub event_type: String,
    pub account: Option<String>,
    pub resource_id: Option<String>,
    /// RFC 3339.
    pub occurred_at: Option<String>,
    pub headers: Headers,
    /// The exact bytes, for `text()` and `bytes()`.
    pub body: Bytes,
    /// The JSON text behind `event.data`, where that is not the body itself (a form, say).
    pub data: Option<Bytes>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScriptRun {
    pub id: String,
    pub attempt: u32,
    pub origin: String,
    pub is_test: bool,
}

/// The path of a step, which is also the scope of all that happens inside it. Empty outside any step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope(pub(crate) String);

impl Scope {
    /// Returns the step called `name` inside this scope; `occurrence` counts earlier ones of that name.
    pub fn step(&self, name: &str, occurrence: u32) -> Self {
        let name = name.replace('%', "%25");
        let name = name.replace('/', "%2F").replace('#', "%23");
        let separator = if self.is_root() { "" } else { "/" };
        Self(match occurrence {
            0 => format!("{}{separator}{name}", self.0),
            n => format!("{}{separator}{name}#{}", self.0, n + 1),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// This step's path and those of the steps around it.
    pub fn enclosing(&self) -> impl Iterator<Item = &str> {
        let outer = self.0.match_indices('/').map(|(at, _)| &self.0[..at]);
        outer.chain((!self.is_root()).then_some(self.as_str()))
    }

    /// Returns the path as people read it.
    pub fn label(&self) -> String {
        let path = self.0.replace("%2F", "/").replace("%23", "#");
        path.replace("%25", "%")
    }
}

/// A source of values that differ from one execution to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    /// `Date.now()` and `new Date()`.
    Clock,
    /// `Math.random()`.
    Math,
    /// `crypto.randomUUID()` and `crypto.getRandomValues()`.
    Crypto,
}

/// Consecutive values that one scope took from one stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draws {
    pub scope: Scope,
    pub stream: Stream,
    /// For the clock, the reading in Unix milliseconds. Otherwise a seed: the value at each index
    /// is a function of the seed and that index alone.
    pub value: u128,
    /// The index of the first value.
    pub first: u32,
    pub count: u32,
}

/// What a script did between two answers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Turn {
    /// Only the values that did not come from [`Start::draws`].
    pub draws: Vec<Draws>,
    pub requests: Vec<Request>,
    pub logs: Vec<LogLine>,
    /// Set once the hook's function has settled: its output as JSON (`None` for `undefined`), or its error.
    pub end: Option<Result<Option<String>, ScriptError>>,
}

/// Numbers the requests of one execution.
pub type OpId = u32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: OpId,
    /// The step that the request was made in. For the step and sleep operations, that step itself.
    pub scope: Scope,
    pub op: Op,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// Answered with a reply, whatever its status, or an error.
    Http(HttpRequest),
    /// Answered with the value of `data`, or an error. `variables` is JSON.
    ShopifyGraphql { query: String, variables: String },
    /// Answered like [`Op::Http`].
    ShopifyRest {
        method: String,
        path: String,
        body: Bytes,
    },
    /// Answered with a value or an error.
    Email(Email),
    /// Answered with the child's output, or an error. `data` is JSON.
    Call { hook: String, data: String },
    /// Answered with no value, in this execution or a later one.
    Sleep { ms: u64 },
    /// Answered with no value.
    Timer { ms: u64 },
    /// Withdraws a timer. Gets no answer.
    ClearTimer { timer: OpId },
    /// A step's function was called. Gets no answer.
    StepStarted,
    /// A step's function gave this JSON. Answered with the value that `step.run` resolves to.
    StepEnded { value: Option<String> },
    /// A step's function threw. Gets no answer.
    StepFailed { message: String },
    /// Asks for the value of one of [`Start::completed_steps`].
    StepResult,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    /// In upper case.
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Bytes,
    pub timeout_ms: Option<u64>,
    /// From `record: false`: done afresh each time, and its reply is never stored.
    pub unrecorded: bool,
    pub follow_redirects: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Email {
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub subject: String,
    pub text: Option<String>,
    pub html: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// JSON, or `None` for `undefined`.
    Value(Option<String>),
    Reply(Reply),
    /// Thrown in the script as an error with this `code` and `message`, and `details` if there is JSON for it.
    Error {
        code: String,
        message: String,
        details: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    /// With any content encoding undone.
    pub body: Bytes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    /// The real time, in Unix milliseconds.
    pub at_ms: i64,
    /// `debug`, `info`, `warn` or `error`.
    pub level: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScriptError {
    pub kind: ScriptErrorKind,
    pub message: String,
    /// The innermost place in the author's own files.
    pub location: Option<Location>,
    /// The frames in the author's files, one to a line.
    pub stack: Option<String>,
    /// The request whose failure this error is, or has among its causes.
    pub action: Option<OpId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScriptErrorKind {
    Thrown,
    Timeout,
    Memory,
    Stack,
}
