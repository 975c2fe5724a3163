//! The rows of `meta` that describe a file rather than its data, and keep a server off it.

use crate::tx::sql;
use crate::value::params;
use crate::{Error, Result, Tx};

pub(super) const TAKEN_AT: &str = "file.taken_at";
pub(super) const DIGEST: &str = "file.digest";
/// 0 from just before PostgreSQL's commit, and 1 after it.
pub(super) const MOVED: &str = "file.moved";
/// The rest of `meta`.
pub(super) const UNMARKED: &str = " WHERE name NOT LIKE 'file.%'";

pub(crate) fn get(tx: &mut Tx<'_>, name: &str) -> Result<Option<i64>> {
    let get = sql!("SELECT value FROM meta WHERE name = ?1");
    tx.row(get, &params![name])
}

pub(crate) fn set(tx: &mut Tx<'_>, name: &str, value: i64) -> Result<()> {
    let set = sql!(
        "INSERT INTO meta (name, value) VALUES (?1, ?2)
         ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    );
    tx.write(set, &params![name, value])
}

pub(super) fn clear(tx: &mut Tx<'_>) -> Result<()> {
    let clear = sql!("DELETE FROM meta WHERE name LIKE 'file.%'");
    tx.write(clear, &[])
}

/// Tells which secret key the database's settings are encrypted with.
pub(super) fn key_fingerprint(tx: &mut Tx<'_>) -> Result<Option<i64>> {
    get(tx, "secret_key")
}

/// A server on a backup, or on a file that has been moved, would do again what has been done since.
pub(crate) fn check_servable(tx: &mut Tx<'_>) -> Result<()> {
    let why = match (get(tx, TAKEN_AT)?, get(tx, MOVED)?) {
        (None, None) => return Ok(()),
        (Some(_), _) => {
            "this file is a backup, and serving it as it is could repeat writes; keep it elsewhere, and give it to \
             `rehook restore`"
        }
        (None, Some(0)) => {
            "a move of this database to PostgreSQL was cut off at its end; run `rehook move` again, and if that \
             finds PostgreSQL not empty, the move is complete"
        }
        (None, Some(_)) => {
            "this database has been moved to PostgreSQL; name that one in REHOOK_DATABASE, or as `database` under \
             [server] in rehook.toml"
        }
    };
    Err(Error::Open(why.into()))
}
