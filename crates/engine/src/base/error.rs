//! Why the engine did not do something.

use rehook_model::Problem;
use rehook_model::config::ConfigError;
use rehook_model::script::CompileError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller can do something about it.
    #[error(transparent)]
    Problem(#[from] Problem),
    #[error(transparent)]
    Store(#[from] rehook_store::Error),
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Problem(error.into())
    }
}

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        Self::Problem(error.into())
    }
}

/// For work that the store runs for many callers at once, none of whom could mend a problem.
impl From<Error> for rehook_store::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error,
            Error::Problem(problem) => Self::Database(problem.detail),
        }
    }
}

/// The store's own words stay in the log: a sender learns only to try again.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Problem(problem) => problem,
            Error::Store(rehook_store::Error::Deadline) => Self::refused(
                "count_timeout",
                "finding these runs took too long; narrow the range with from and to",
            ),
            Error::Store(rehook_store::Error::Overloaded) => Self::overloaded(),
            Error::Store(rehook_store::Error::Open(why) | rehook_store::Error::Format(why)) => {
                Self::new(503, "unavailable", why)
            }
            Error::Store(error) => {
                tracing::error!(%error, "a request failed in the store");
                Self::new(
                    503,
                    "unavailable",
                    "the database cannot be used just now; try again, and see the server's log",
                )
            }
        }
    }
}
