//! Why a command failed, and the exit status that says so.

use std::process::ExitCode;

use console::style;
use rehook_model::Problem;

use crate::folder::Mistake;
use crate::output::text::clean;
use crate::output::{self, note};

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The command was typed wrongly.
    Usage(String),
    Failed(String),
    /// The API's refusal, with its answer as it came.
    Refused {
        problem: Problem,
        json: String,
    },
    /// Something in the project folder is wrong.
    Mistake(Box<Mistake>),
    /// The output already shows the failure, as it does for a run that failed.
    Shown,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    /// Ends a command whose output shows how it went.
    pub fn unless(went_well: bool) -> Result {
        if went_well { Ok(()) } else { Err(Self::Shown) }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Usage(_) => ExitCode::from(2),
            Self::Refused { problem, .. } if problem.code == "invalid_request" => ExitCode::from(2),
            _ => ExitCode::FAILURE,
        }
    }

    pub fn report(&self) {
        let label = style("error:").for_stderr().red().bold();
        match self {
            Self::Usage(message) | Self::Failed(message) => note!("{label} {}", clean(message)),
            Self::Refused { problem, json } => {
                if output::is_json() {
                    output::json(json);
                }
                let Problem { detail, code, .. } = problem;
                note!("{label} {}", clean(&format!("{detail} ({code})")));
            }
            Self::Mistake(mistake) => note!("{}", mistake.render()),
            Self::Shown => {}
        }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Failed(message.to_owned())
    }
}

impl From<Mistake> for Failure {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(Box::new(mistake))
    }
}

impl From<rehook_engine::Error> for Failure {
    fn from(error: rehook_engine::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
