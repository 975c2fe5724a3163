//! A source's accounts, the types that it has been sent, and how far each has been reconciled.

use std::collections::BTreeSet;

use rehook_model::{SourceId, Time};

use crate::catalog::{Part, changes};
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// A source, an account and a type. The last two may be empty.
pub type Seen<'a> = (SourceId, &'a str, &'a str);

/// What is stored about a [`Seen`].
pub struct Known {
    pub source: SourceId,
    pub account: String,
    pub event_type: String,
    /// `None` for an account that has never been seen.
    pub is_active: Option<bool>,
    pub is_enabled: bool,
    pub is_delivered: bool,
}

from_row!(Known: source, account, event_type, is_active, is_enabled, is_delivered);

/// Looks up what is stored about each of `seen`, and holds off [`facts::lock`](crate::facts::lock) for their sources
/// until the transaction ends. One statement does both, to save each commit of deliveries a round trip.
pub fn admit(tx: &mut Tx<'_>, seen: &BTreeSet<Seen<'_>>) -> Result<Vec<Known>> {
    let one = sql!(
        "SELECT CAST(?1 AS BIGINT), CAST(?2 AS TEXT), CAST(?3 AS TEXT),
                (SELECT active FROM accounts WHERE source_id = ?1 AND name = ?2),
                COALESCE((SELECT enabled FROM accounts WHERE source_id = ?1 AND name = ?2), 1),
                COALESCE((SELECT delivered FROM source_types WHERE source_id = ?1 AND type = ?3), 0)
                /*pg , CAST(pg_advisory_xact_lock_shared(?1) AS TEXT) */"
    );
    let rows = seen.iter().map(|it| params![it.0, it.1, it.2]);
    tx.rows_each(one, rows)
}

/// Notes accounts as seen, unless they were seen before.
pub fn see<'a>(
    tx: &mut Tx<'_>,
    accounts: impl IntoIterator<Item = (SourceId, &'a str)>,
    now: Time,
) -> Result<()> {
    let add = sql!(
        "INSERT INTO accounts (source_id, name, first_seen_at, active, switched_at) VALUES (?1, ?2, ?3, 1, 0)
         ON CONFLICT DO NOTHING"
    );
    let rows = accounts.into_iter().map(|it| params![it.0, it.1, now]);
    tx.write_each(add, rows)
}

/// Marks the account as active or not, unless it was last switched after `at`: deliveries come in any order.
pub fn switch(tx: &mut Tx<'_>, source: SourceId, name: &str, active: bool, at: Time) -> Result<()> {
    let switch = sql!(
        "UPDATE accounts SET active = ?3, switched_at = ?4
         WHERE source_id = ?1 AND name = ?2 AND active <> ?3 AND switched_at <= ?4"
    );
    tx.write(switch, &params![source, name, active, at])
}

/// Returns whether the setting changed.
pub fn set_enabled(tx: &mut Tx<'_>, source: SourceId, name: &str, enabled: bool) -> Result<bool> {
    let set = sql!(
        "UPDATE accounts SET enabled = ?3 WHERE source_id = ?1 AND name = ?2 AND enabled <> ?3"
    );
    Ok(tx.execute(set, &params![source, name, enabled])? > 0)
}

#[derive(Debug, Clone)]
pub struct AccountRow {
    pub name: String,
    pub first_seen_at: Time,
    pub active: bool,
    /// When the app was last uninstalled, or installed again.
    pub switched_at: Time,
    pub enabled: bool,
}

from_row!(AccountRow: name, first_seen_at, active, switched_at, enabled);

impl AccountRow {
    /// Whether reconciliations read the account without being asked for it by name.
    pub fn is_watched(&self) -> bool {
        self.active && self.enabled
    }
}

/// Lists all accounts by name, or only the one that is `named`.
pub fn list(tx: &mut Tx<'_>, source: SourceId, named: Option<&str>) -> Result<Vec<AccountRow>> {
    let all = sql!(
        "SELECT name, first_seen_at, active, switched_at, enabled FROM accounts
         WHERE source_id = ?1 AND CAST(?2 AS TEXT) IS NULL ORDER BY name"
    );
    let one = sql!(
        "SELECT name, first_seen_at, active, switched_at, enabled FROM accounts
         WHERE source_id = ?1 AND name = ?2"
    );
    let select = if named.is_some() { one } else { all };
    tx.rows(select, &params![source, named])
}

/// Returns up to `limit` names that come after `after` and have `part` in them, in order.
pub fn names(
    tx: &mut Tx<'_>,
    source: SourceId,
    part: &str,
    after: &str,
    limit: usize,
) -> Result<Vec<String>> {
    // Unlike LIKE, this gives no character a meaning.
    let some = sql!(
        "SELECT name FROM accounts
         WHERE source_id = ?1 AND name > ?2 AND (CAST(?3 AS TEXT) = '' OR REPLACE(name, ?3, '') <> name)
         ORDER BY name LIMIT ?4"
    );
    tx.rows(some, &params![source, after, part, limit])
}

/// Returns the encrypted settings of every account that was added through the API.
pub fn configs(tx: &mut Tx<'_>) -> Result<Vec<(SourceId, String, Vec<u8>)>> {
    let all = sql!("SELECT source_id, name, config FROM accounts WHERE config IS NOT NULL");
    tx.rows(all, &[])
}

pub fn config(tx: &mut Tx<'_>, source: SourceId, name: &str) -> Result<Option<Vec<u8>>> {
    let one = sql!("SELECT config FROM accounts WHERE source_id = ?1 AND name = ?2");
    tx.value(one, &params![source, name])
}

pub fn set_config(
    tx: &mut Tx<'_>,
    source: SourceId,
    name: &str,
    sealed: Option<&[u8]>,
) -> Result<()> {
    changes::note(tx, &Part::Account(source, name.to_owned()))?;
    let set = sql!("UPDATE accounts SET config = ?3 WHERE source_id = ?1 AND name = ?2");
    tx.write(set, &params![source, name, sealed])
}

pub fn remove(tx: &mut Tx<'_>, source: SourceId, name: &str) -> Result<()> {
    changes::note(tx, &Part::Account(source, name.to_owned()))?;
    for remove in [
        sql!("DELETE FROM accounts WHERE source_id = ?1 AND name = ?2"),
        sql!("DELETE FROM watermarks WHERE source_id = ?1 AND account = ?2"),
    ] {
        tx.write(remove, &params![source, name])?;
    }
    Ok(())
}

#[derive(Debug, Clone)]
pub struct TypeRow {
    pub event_type: String,
    /// When it was first delivered, or named in the settings.
    pub first_seen_at: Time,
    pub delivered: bool,
    /// When the schedule last came to it.
    pub looked_at: Option<Time>,
}

from_row!(TypeRow: event_type, first_seen_at, delivered, looked_at);

pub fn see_type(
    tx: &mut Tx<'_>,
    source: SourceId,
    event_type: &str,
    delivered: bool,
    now: Time,
) -> Result<()> {
    let see = sql!(
        "INSERT INTO source_types (source_id, type, first_seen_at, delivered) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (source_id, type) DO UPDATE SET delivered = 1 WHERE excluded.delivered = 1"
    );
    tx.write(see, &params![source, event_type, now, delivered])
}

pub fn types(tx: &mut Tx<'_>, source: SourceId) -> Result<Vec<TypeRow>> {
    let all = sql!(
        "SELECT type, first_seen_at, delivered, looked_at FROM source_types WHERE source_id = ?1 ORDER BY type"
    );
    tx.rows(all, &params![source])
}

pub fn look_at_types(tx: &mut Tx<'_>, source: SourceId, types: &[String], now: Time) -> Result<()> {
    let look = sql!("UPDATE source_types SET looked_at = ?3 WHERE source_id = ?1 AND type = ?2");
    tx.write_each(look, types.iter().map(|it| params![source, it, now]))
}

#[derive(Debug, Clone)]
pub struct Watermark {
    pub account: String,
    pub event_type: String,
    /// Every record before this time has been compared.
    pub through: Option<Time>,
    /// Why the last try did not move it.
    pub error: Option<String>,
}

from_row!(Watermark: account, event_type, through, error);

/// Returns the watermarks of all accounts, or only of the one that is `named`.
pub fn watermarks(
    tx: &mut Tx<'_>,
    source: SourceId,
    named: Option<&str>,
) -> Result<Vec<Watermark>> {
    let all = sql!(
        "SELECT account, type, NULLIF(through, 0), error FROM watermarks
         WHERE source_id = ?1 AND CAST(?2 AS TEXT) IS NULL"
    );
    let one = sql!(
        "SELECT account, type, NULLIF(through, 0), error FROM watermarks
         WHERE source_id = ?1 AND account = ?2"
    );
    let select = if named.is_some() { one } else { all };
    tx.rows(select, &params![source, named])
}

/// Saves a watermark, which never moves back.
pub fn advance(tx: &mut Tx<'_>, source: SourceId, mark: &Watermark) -> Result<()> {
    let save = sql!(
        "INSERT INTO watermarks (source_id, account, type, through, error) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (source_id, account, type) DO UPDATE
         SET error = excluded.error,
             through = CASE WHEN excluded.through > watermarks.through THEN excluded.through
                            ELSE watermarks.through END"
    );
    let event_type = &mark.event_type;
    let through = mark.through.unwrap_or_default();
    let values = params![source, &mark.account, event_type, through, &mark.error];
    tx.write(save, &values)
}
