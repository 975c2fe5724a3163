//! The two databases: all that differs between them is here.

mod checkpoint;
pub(crate) mod direct;
mod empty_log;
mod joined_writes;
pub(crate) mod postgres;
pub(crate) mod postgres_sql;
mod postgres_tls;
mod postgres_wire;
mod recopy;
pub(crate) mod sqlite;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use crate::{Error, Result, Tx};

/// Work for a database thread.
pub(crate) trait Job: Send {
    /// Returns whether to keep what it wrote.
    fn run(&mut self, tx: &mut Tx<'_>) -> bool;

    /// Whether SQLite's write-ahead log must be emptied after the commit, for the job to have succeeded.
    fn empties_log(&self) -> bool {
        false
    }

    /// Called once, with whether the transaction began and, if the job wanted that, committed.
    fn finish(self: Box<Self>, ended: Result<()>);
}

pub(crate) type WriteJob = Box<dyn Job>;
pub(crate) type ReadJob = (Box<dyn Job>, Duration);

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::JoinHandle<()>> {
    let thread = std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(work);
    thread.map_err(|error| Error::Open(format!("cannot start a thread for the database: {error}")))
}
