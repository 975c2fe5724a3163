//! Alerts, and which of their notifications have been sent.

use rehook_model::api::{Alert, AlertKind, AlertState, Paging};
use rehook_model::{AlertId, Time, WorkspaceId};

use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    Url,
    Email,
}

#[derive(Debug, Clone)]
pub struct AlertRow {
    pub workspace: WorkspaceId,
    pub alert: Alert,
    url_told: Option<AlertState>,
    email_told: Option<AlertState>,
}

impl AlertRow {
    /// Returns the last state that was sent to `channel`.
    pub fn told(&self, channel: Channel) -> Option<AlertState> {
        match channel {
            Channel::Url => self.url_told,
            Channel::Email => self.email_told,
        }
    }
}

macro_rules! select_alerts {
    () => {
        "SELECT id, cleared_at, workspace_id, kind, subject, text, COALESCE(url_error, email_error), url_told, email_told
           FROM alerts "
    };
}

fn read(row: &mut Row<'_>) -> Result<AlertRow> {
    let id: AlertId = row.get()?;
    let cleared_at: Option<Time> = row.get()?;
    Ok(AlertRow {
        workspace: row.get()?,
        alert: Alert {
            id,
            kind: row.get()?,
            subject: row.get()?,
            state: cleared_at.map_or(AlertState::Open, |_| AlertState::Cleared),
            text: row.get()?,
            opened_at: id.created_at(),
            cleared_at,
            send_error: row.get()?,
        },
        url_told: row.get()?,
        email_told: row.get()?,
    })
}

/// Opens an alert as `id`, or changes the text of the one that is open. Returns whether it is new.
pub fn open(
    tx: &mut Tx<'_>,
    id: AlertId,
    workspace: WorkspaceId,
    kind: AlertKind,
    subject: &str,
    text: &str,
) -> Result<bool> {
    let insert = sql!(
        "INSERT INTO alerts (id, workspace_id, kind, subject, text, settled) VALUES (?1, ?2, ?3, ?4, ?5, 0)
         ON CONFLICT (workspace_id, kind, subject) WHERE cleared_at IS NULL DO UPDATE SET text = excluded.text
         RETURNING id"
    );
    let stored = tx.row(insert, &params![id, workspace, kind, subject, text])?;
    Ok(stored == Some(id))
}

/// Clears the alert, and returns whether it was open.
pub fn clear(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    kind: AlertKind,
    subject: &str,
    now: Time,
) -> Result<bool> {
    let clear = sql!(
        "UPDATE alerts SET cleared_at = ?4
          WHERE workspace_id = ?1 AND kind = ?2 AND subject = ?3 AND cleared_at IS NULL"
    );
    Ok(tx.execute(clear, &params![workspace, kind, subject, now])? > 0)
}

/// Returns the alerts of every workspace that are open or may have a notification left to send, oldest first.
pub fn unsettled(tx: &mut Tx<'_>) -> Result<Vec<AlertRow>> {
    let all = sql!(select_alerts!(), "WHERE settled = 0 ORDER BY id");
    tx.all(all, &[], read)
}

/// Records that `state` was sent to `channel`, or why sending failed.
pub fn note_telling(
    tx: &mut Tx<'_>,
    alerts: &[AlertId],
    channel: Channel,
    outcome: Result<AlertState, &str>,
) -> Result<()> {
    let note = match channel {
        Channel::Url => {
            sql!(
                "UPDATE alerts SET url_told = COALESCE(?2, url_told), url_error = ?3 WHERE id = ?1"
            )
        }
        Channel::Email => sql!(
            "UPDATE alerts SET email_told = COALESCE(?2, email_told), email_error = ?3 WHERE id = ?1"
        ),
    };
    let row = |id: &AlertId| params![*id, outcome.ok(), outcome.err()];
    tx.write_each(note, alerts.iter().map(row))
}

/// Stops notifying of these cleared alerts, and deletes those that cleared before `kept_from`.
pub fn settle(tx: &mut Tx<'_>, alerts: &[AlertId], kept_from: Time) -> Result<()> {
    let update = sql!("UPDATE alerts SET settled = 1 WHERE id = ?1");
    tx.write_each(update, alerts.iter().map(|id| params![*id]))?;
    let forget = sql!("DELETE FROM alerts WHERE id < ?1 AND settled = 1 AND cleared_at < ?2");
    tx.write(forget, &params![AlertId::first_at(kept_from), kept_from])
}

/// Lists alerts newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    state: Option<AlertState>,
    page: Paging<AlertId>,
) -> Result<Vec<Alert>> {
    let select = sql!(
        select_alerts!(),
        "WHERE workspace_id = ?1 AND id < ?2
           AND COALESCE(CAST(?3 AS BIGINT), -1) <> CASE WHEN cleared_at IS NULL THEN 1 ELSE 0 END
         ORDER BY id DESC LIMIT ?4"
    );
    let before = page.before.unwrap_or(AlertId(i64::MAX));
    let values = params![workspace, before, state, page.limit + 1];
    tx.all(select, &values, |row| Ok(read(row)?.alert))
}
