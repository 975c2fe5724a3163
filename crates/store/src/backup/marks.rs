//! The rows of `meta` that describe a file rather than its data, and keep a server off it.

pub(super) use crate::meta::{get, set};
use crate::tx::sql;
use crate::{Error, Result, Tx};

pub(super) const TAKEN_AT: &str = "file.taken_at";
pub(super) const DIGEST: &str = "file.digest";
/// 0 from just before PostgreSQL's commit, and 1 after it.
pub(super) const MOVED: &str = "file.moved";
/// The condition for the other rows of `meta`.
pub(super) const UNMARKED: &str = " WHERE name NOT LIKE 'file.%'";

pub(super) fn clear(tx: &mut Tx<'_>) -> Result<()> {
    let clear = sql!("DELETE FROM meta WHERE name LIKE 'file.%'");
    tx.write(clear, &[])
}

/// Tells which secret key the database's settings are encrypted with.
pub(super) fn key_fingerprint(tx: &mut Tx<'_>) -> Result<Option<i64>> {
    get(tx, "secret_key")
}

/// Refuses a backup, or a file that has been moved. A server on either would repeat what has been done since.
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
