//! The stored format, and the steps from each format to the next.
//!
//! A new store goes through every step, as an old one goes through those that it lacks, so there is one way to each
//! schema. `schema.snap` shows the result. Times are Unix milliseconds, enums are the codes in the model, and the ids
//! of events, runs, batches and audit entries hold their creation time.
//!
//! A step is SQL, written for SQLite and adapted for PostgreSQL. It follows these rules:
//!
//! - Once its format has been released, it never changes.
//! - All steps run in one transaction with the new format's number, so a kill at any point leaves the old format.
//! - It does no work for each event, run or journal, because the server is down meanwhile. Large values carry
//!   [a version](crate::packing) and are read as they are, and a step that needs more adds a [job](crate::jobs).
//! - It keeps `meta`, and the columns `expires_at` and `sessions` of `nodes`, which every format reads.

mod old_nodes;
#[cfg(test)]
mod tests;

use crate::backup::marks;
use crate::db::postgres_sql;
use crate::{Error, Result, Tx, meta, nodes};

const STEPS: [&str; 2] = [
    concat!(
        include_str!("1/nodes.sql"),
        include_str!("1/workspaces.sql"),
        include_str!("1/catalog.sql"),
        include_str!("1/events.sql"),
        include_str!("1/runs.sql"),
        include_str!("1/recovery.sql"),
        include_str!("1/alerts.sql"),
        include_str!("1/tallies.sql"),
    ),
    include_str!("2.sql"),
];

/// The format that this build writes.
pub(crate) const FORMAT: usize = STEPS.len();

/// Whether the database has the table that every format has.
pub(crate) fn has_tables(tx: &mut Tx<'_>) -> Result<bool> {
    let ask = match tx.0.is_postgres() {
        true => "SELECT to_regclass('meta') IS NOT NULL",
        false => "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'meta')",
    };
    tx.value(ask, &[])
}

/// The store's format, which must be this build's or an earlier one.
pub(crate) fn format_of(tx: &mut Tx<'_>) -> Result<usize> {
    match meta::get(tx, "format")?.and_then(|it| usize::try_from(it).ok()) {
        Some(format @ 1..=FORMAT) => Ok(format),
        Some(format) if format > FORMAT => Err(Error::Format(format!(
            "the database was written by a newer Rehook, and has been left untouched: it is in format {format}, \
             and this version knows up to {FORMAT}; upgrade Rehook"
        ))),
        _ => Err(not_ours()),
    }
}

pub(crate) fn not_ours() -> Error {
    Error::Open("the database is not Rehook's; name an empty one".into())
}

/// Fails unless the store is in this build's format.
pub(crate) fn check_current(tx: &mut Tx<'_>) -> Result<()> {
    match format_of(tx)? {
        FORMAT => Ok(()),
        format => Err(Error::Format(format!(
            "the database is in format {format}, of an earlier Rehook; start this version's server once, which upgrades it"
        ))),
    }
}

/// Takes the store from one format to a later one. An empty database is in format 0.
pub(crate) fn apply(tx: &mut Tx<'_>, from: usize, to: usize) -> Result<()> {
    for step in &STEPS[from..to] {
        match tx.0.is_postgres() {
            true => tx.0.script(&postgres_sql::schema(step))?,
            false => tx.0.script(step)?,
        }
    }
    meta::set(tx, "format", to as i64)
}

/// Brings the store to this build's format for a server that is starting, in a transaction that no other can be in.
/// A server with the wrong key could not serve the store afterwards, so it must not upgrade it.
pub(crate) fn migrate(tx: &mut Tx<'_>, key_fingerprint: i64) -> Result<()> {
    if !has_tables(tx)? {
        apply(tx, 0, FORMAT)?;
    }
    let format = format_of(tx)?;
    marks::check_servable(tx)?;
    if nodes::agree_on(tx, "secret_key", key_fingerprint)? != key_fingerprint {
        let remedy = "the database's secrets were encrypted with another key; set REHOOK_SECRET_KEY to the key that \
                      its other nodes use, or restore .rehook/secret.key";
        return Err(Error::Open(remedy.into()));
    }
    if format < FORMAT {
        old_nodes::shut_out(tx, format)?;
        tracing::info!("upgrading the database from format {format} to {FORMAT}");
        apply(tx, format, FORMAT)?;
    }
    Ok(())
}
