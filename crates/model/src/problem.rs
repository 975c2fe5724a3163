//! The errors that callers see.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::script::{CompileError, Location};
use crate::{BatchId, RunId};

/// An `application/problem+json` answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{detail}")]
pub struct Problem {
    pub status: u16,
    /// Stable, for programs.
    pub code: String,
    /// What happened, and what to do next.
    pub detail: String,
    #[serde(flatten)]
    pub about: Box<About>,
}

/// What a problem points to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct About {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_run_id: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_run_id: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_id: Option<BatchId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

impl Problem {
    pub fn new(status: u16, code: &str, detail: impl Into<String>) -> Self {
        Self {
            status,
            code: code.to_owned(),
            detail: detail.into(),
            about: Box::default(),
        }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(400, "invalid_request", detail)
    }

    /// `what` reads like `run run_…`.
    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(404, "not_found", format!("there is no {what}"))
    }

    pub fn overloaded() -> Self {
        Self::new(
            503,
            "overloaded",
            "the server has more to store than it can take just now; send this again shortly",
        )
    }

    /// Reports a request that is understood, but that a rule forbids.
    pub fn refused(code: &str, detail: impl Into<String>) -> Self {
        Self::new(409, code, detail)
    }
}

impl From<CompileError> for Problem {
    fn from(error: CompileError) -> Self {
        let prefix = error.location.as_ref().map(|at| format!("{at}: "));
        let prefix = prefix.unwrap_or_default();
        let remedy = error.remedy.map(|remedy| format!(". {remedy}"));
        let detail = format!("{prefix}{}{}", error.message, remedy.unwrap_or_default());
        let mut problem = Self::new(400, "compile_error", detail);
        problem.about.location = error.location;
        problem
    }
}
