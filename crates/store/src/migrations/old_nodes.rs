//! Makes sure that no node of an earlier format works on a PostgreSQL database that is being upgraded.

use std::time::{Duration, Instant};

use crate::{Error, Result, Tx};

/// No lease is longer, so one that seems to be was written by another clock.
const LONGEST_LEASE: Duration = Duration::from_secs(7);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A transaction sees `pg_stat_activity` as it first read it, unless that snapshot is cleared.
const END_SESSIONS: &str = "SELECT pg_stat_clear_snapshot();
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name IN (SELECT sessions FROM nodes) AND application_name <> current_setting('application_name')
      AND datname = current_database() AND usename = current_user";

/// When the last lease runs out, and PostgreSQL's time, in milliseconds.
fn last_expiry(tx: &mut Tx<'_>) -> Result<(u64, u64)> {
    let ask = "SELECT COALESCE(MAX(expires_at), 0), (extract(epoch FROM clock_timestamp()) * 1000)::bigint FROM nodes";
    tx.value(ask, &[])
}

/// Refuses if a node renews its lease. Otherwise it waits until every lease has run out, and ends those nodes'
/// sessions. A node that had only stalled must then connect again, and finds the new format.
pub(super) fn shut_out(tx: &mut Tx<'_>, format: usize) -> Result<()> {
    if !tx.0.is_postgres() {
        return Ok(());
    }
    tracing::info!("the database is in format {format}; waiting until nothing else uses it");
    let (expiry, now) = last_expiry(tx)?;
    let deadline =
        Instant::now() + Duration::from_millis(expiry.saturating_sub(now)).min(LONGEST_LEASE);
    let check_not_renewed = |tx: &mut Tx<'_>| match last_expiry(tx)?.0 > expiry {
        true => Err(Error::Format(format!(
            "a node of an earlier Rehook is running on this database, which is in format {format} and has been left \
             untouched; stop every node of that version, and then start this one, which upgrades the database"
        ))),
        false => Ok(()),
    };
    while Instant::now() < deadline {
        std::thread::sleep(LOOK_EVERY);
        check_not_renewed(tx)?;
    }
    // A stalled node's open transaction would hold up the lock, and it may connect again until the lock is held.
    tx.0.script(&format!("{END_SESSIONS}; LOCK TABLE nodes"))?;
    check_not_renewed(tx)?;
    tx.0.script(&format!("{END_SESSIONS}; DELETE FROM nodes"))
}
