//! The dashboard's sessions, and the one-time links that start them. Each is known by its secret's hash.

use rehook_model::Time;

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Stores a session that acts as the token with the hash `token`, and drops the sessions that have run out.
pub fn add(tx: &mut Tx<'_>, hash: &[u8], token: &[u8], ends_at: Time, now: Time) -> Result<()> {
    let delete = sql!("DELETE FROM sessions WHERE ends_at <= ?1");
    tx.write(delete, &params![now])?;
    let insert = sql!("INSERT INTO sessions (hash, token_hash, ends_at) VALUES (?1, ?2, ?3)");
    tx.write(insert, &params![hash, token, ends_at])
}

/// Returns the hash of the token that the session acts as.
pub fn token_of(tx: &mut Tx<'_>, hash: &[u8], now: Time) -> Result<Option<Vec<u8>>> {
    let one = sql!("SELECT token_hash FROM sessions WHERE hash = ?1 AND ends_at > ?2");
    tx.row(one, &params![hash, now])
}

/// Works like [`token_of`], and ends the session. Of several callers that try at once, only one gets the token.
pub fn take(tx: &mut Tx<'_>, hash: &[u8], now: Time) -> Result<Option<Vec<u8>>> {
    let one = sql!("DELETE FROM sessions WHERE hash = ?1 AND ends_at > ?2 RETURNING token_hash");
    tx.row(one, &params![hash, now])
}
