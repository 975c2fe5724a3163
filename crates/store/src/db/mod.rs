//! The two databases: all that differs between them is here.

mod checkpoint;
pub(crate) mod direct;
mod empty_log;
mod joined_writes;
pub(crate) mod postgres;
mod postgres_sql;
mod postgres_tls;
mod postgres_wire;
mod recopy;
pub(crate) mod sqlite;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use crate::tx::sql;
use crate::{Error, Result, Tx};

/// The version of the schema that this build reads and writes.
const FORMAT: i64 = 1;
/// Written for SQLite; `postgres_sql` adapts the types. Times are Unix milliseconds, and enums are the
/// codes in the model. Ids of events, runs, batches and audit entries hold their creation time.
const SCHEMA: &str = concat!(
    include_str!("../schema/nodes.sql"),
    include_str!("../schema/workspaces.sql"),
    include_str!("../schema/catalog.sql"),
    include_str!("../schema/events.sql"),
    include_str!("../schema/runs.sql"),
    include_str!("../schema/recovery.sql"),
    include_str!("../schema/alerts.sql"),
    include_str!("../schema/tallies.sql"),
);

/// Work for a database thread.
pub(crate) trait Job: Send {
    /// Gives whether to keep what it wrote.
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

/// Makes the tables of a new store, or checks that an existing one can be used.
fn migrate(tx: &mut Tx<'_>, has_tables: bool, schema: &str) -> Result<()> {
    if !has_tables {
        tx.0.script(schema)?;
        tx.0.script(&format!(
            "INSERT INTO meta (name, value) VALUES ('format', {FORMAT})"
        ))?;
    }
    check_format(tx)?;
    crate::backup::marks::check_servable(tx)
}

pub(crate) fn check_format(tx: &mut Tx<'_>) -> Result<()> {
    match tx.first(sql!("SELECT value FROM meta WHERE name = 'format'"), &[], |row| row.get::<i64>())? {
        Some(FORMAT) => Ok(()),
        Some(_) => Err(Error::Open("the database was written by a newer Rehook, and has been left untouched; upgrade Rehook".into())),
        None => Err(Error::Open("the database is not Rehook's; name an empty one".into())),
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::JoinHandle<()>> {
    let thread = std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(work);
    thread.map_err(|error| Error::Open(format!("cannot start a thread for the database: {error}")))
}
