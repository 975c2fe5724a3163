//! Connections outside a [`Store`](crate::Store), for work on a whole database. They have no deadlines.

use std::fs::File;
use std::path::Path;

use rehook_model::Secret;
use rusqlite::OpenFlags;

use super::postgres::Address;
use super::sqlite::{self, Sqlite};
use crate::tx::Connection;
use crate::{Error, Result, Tx};

pub(crate) struct Direct(Box<dyn Connection>);

impl Direct {
    /// Opens an existing SQLite file. A statement is interrupted once `is_cancelled` returns true.
    pub fn sqlite(
        path: &Path,
        is_writable: bool,
        is_cancelled: impl FnMut() -> bool + Send + 'static,
    ) -> Result<Self> {
        let flags = match is_writable {
            true => OpenFlags::SQLITE_OPEN_READ_WRITE,
            false => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        let mut db = Sqlite::open(path, flags)?;
        db.0.progress_handler(20_000, Some(is_cancelled))?;
        db.script("PRAGMA cache_size = -8000")?;
        Ok(Self(Box::new(db)))
    }

    pub fn in_memory() -> Result<Self> {
        let db = Sqlite::open(":memory:".as_ref(), OpenFlags::default())?;
        Ok(Self(Box::new(db)))
    }

    pub fn postgres(url: &Secret) -> Result<Self> {
        let patient = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;";
        let db = Address::parse(url.expose())?.connect(patient);
        Ok(Self(Box::new(db.map_err(super::postgres::cannot_connect)?)))
    }

    pub fn tx(&mut self) -> Tx<'_> {
        Tx(&mut *self.0)
    }

    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.0.script(sql)
    }
}

/// Keeps servers off a SQLite database for as long as the file is held.
pub(crate) fn keep_servers_out(database: &Path) -> Result<File> {
    sqlite::lock(database).map_err(|error| match error {
        Error::Open(why) if why.contains("already running") => Error::Open(format!(
            "a Rehook server is running on {}; stop it first",
            database.display()
        )),
        other => other,
    })
}
