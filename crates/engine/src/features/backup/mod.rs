//! Backups, restores, and the move to PostgreSQL. None needs a server, and all block.

mod hold;

use std::path::Path;

use rehook_model::api::AuditEntry;
use rehook_model::{IdSource, Secret, Time, WorkspaceId};
use rehook_store::backup::{self, Snapshot};
pub use rehook_store::backup::{Progress, Stage};
use rehook_store::{Database, Error, Tx, audit};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::hold::{Held, HeldHook};
use crate::base::vault::Vault;
use crate::base::{Clock, Result};

type Key = [u8; 32];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    pub taken_at: Time,
    pub events: u64,
    pub runs: u64,
    pub bytes: u64,
    /// Whether the key that was at hand is the one that a restore will ask for.
    pub key_matches: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub taken_at: Time,
    pub events: u64,
    pub runs: u64,
    pub held: Held,
}

#[derive(Debug, Serialize)]
pub struct Moved {
    pub events: u64,
    pub runs: u64,
    pub rows: u64,
}

/// The key does not go into the backup.
pub fn take(
    database: &Database,
    path: &Path,
    may_replace: bool,
    key: Option<&Key>,
    progress: &Progress,
) -> Result<Taken> {
    let taken_at = Clock::system().now();
    let written = backup::write(database, path, may_replace, taken_at, progress)?;
    Ok(Taken {
        taken_at,
        events: written.contents.events,
        runs: written.contents.runs,
        bytes: written.bytes,
        key_matches: key.is_some_and(|key| fits(key, written.key_fingerprint)),
    })
}

/// With `resume`, the caller vouches that no server has run since the backup, so nothing is held.
pub fn restore(
    path: &Path,
    database: &Database,
    key: &Key,
    resume: bool,
    progress: &Progress,
) -> Result<Restored> {
    let (mut snapshot, taken_at) = Snapshot::of_backup(path, progress)?;
    check_key(&mut snapshot, key)?;
    let (contents, held) = snapshot.load_into(database, |tx| {
        let now = Clock::system().now();
        let held = match resume {
            true => Held::default(),
            false => hold::scripts(tx, now)?,
        };
        let details = json!({ "takenAt": taken_at, "resume": resume, "held": held });
        record(tx, "restore", details, now).map(|()| held)
    })?;
    Ok(Restored {
        taken_at,
        events: contents.events,
        runs: contents.runs,
        held,
    })
}

/// Nothing can happen between the copy and its use, so all work carries on as after a restart.
pub fn move_to_postgres(file: &Path, url: Secret, key: &Key, progress: &Progress) -> Result<Moved> {
    let mut snapshot = Snapshot::of_stopped_server(file, progress)?;
    check_key(&mut snapshot, key)?;
    let (contents, ()) = snapshot.load_into(&Database::Postgres(url), |tx| {
        record(tx, "move", json!({}), Clock::system().now())
    })?;
    Ok(Moved {
        events: contents.events,
        runs: contents.runs,
        rows: contents.rows,
    })
}

fn fits(key: &Key, fingerprint: Option<i64>) -> bool {
    fingerprint.is_none_or(|wanted| wanted == Vault::new(key).fingerprint)
}

fn check_key(snapshot: &mut Snapshot, key: &Key) -> Result<()> {
    if fits(key, snapshot.key_fingerprint()?) {
        return Ok(());
    }
    let why = "the secrets were encrypted with another key; give the one that their server used, from its \
               .rehook/secret.key or its REHOOK_SECRET_KEY";
    Err(Error::Open(why.into()).into())
}

fn record(tx: &mut Tx<'_>, action: &str, details: Value, at: Time) -> Result<(), Error> {
    let entry = AuditEntry {
        id: IdSource::new(0).next(at),
        at,
        actor: "command line".to_owned(),
        action: action.to_owned(),
        target: "database".to_owned(),
        details,
    };
    audit::add(tx, WorkspaceId::DEFAULT, &entry)
}
