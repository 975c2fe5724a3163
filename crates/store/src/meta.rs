//! The `meta` table, which holds single numbers by name.

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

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
