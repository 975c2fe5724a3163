//! Why the store could not do something.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message holds a stored value, so all are safe to log.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(String),
    #[error("the query ran past its deadline")]
    Deadline,
    #[error("too much is waiting to be written")]
    Overloaded,
    #[error("the store is closed")]
    Closed,
    #[error("a stored value cannot be read: {0}")]
    Corrupt(String),
    #[error("another node has taken this work over")]
    Fenced,
    /// The database is in a format that this build does not write.
    #[error("{0}")]
    Format(String),
    #[error("{0}")]
    Open(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::OperationInterrupted) => Self::Deadline,
            _ => Self::Database(error.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&tokio_postgres::error::SqlState::QUERY_CANCELED) {
            return Self::Deadline;
        }
        let cause = std::error::Error::source(&error);
        // A server error's detail can quote a row, so only its message is kept.
        Self::Database(match (error.as_db_error(), cause) {
            (Some(from_server), _) => from_server.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(format!("bad JSON at column {}", error.column()))
    }
}
