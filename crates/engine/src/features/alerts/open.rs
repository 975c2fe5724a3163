//! Opening, clearing and listing alerts.

use rehook_model::api::{Alert, AlertKind, AlertState, Page, Paging};
use rehook_model::{AlertId, WorkspaceId};
use rehook_store::alerts;

use crate::base::{CallerDb, Result, Transaction};

const LONGEST_TEXT: usize = 1_000;

/// With a text, opens the alert, or changes its text if it is open. With none, clears it.
pub(crate) fn set_alert(
    tx: &mut Transaction<'_>,
    workspace: WorkspaceId,
    kind: AlertKind,
    subject: &str,
    text: Option<String>,
) -> Result<()> {
    let now = tx.now();
    let Some(mut text) = text else {
        if alerts::clear(tx, workspace, kind, subject, now)? {
            tracing::info!(%kind, subject, "an alert has cleared");
        }
        return Ok(());
    };
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    // It may quote a provider, which must not be able to add lines to a message.
    let text = text.replace(char::is_control, " ");
    let id = tx.new_id();
    if alerts::open(tx, id, workspace, kind, subject, &text)? {
        tracing::warn!(%kind, subject, "alert: {text}");
    }
    Ok(())
}

pub(crate) async fn list_alerts(
    db: &CallerDb,
    state: Option<AlertState>,
    page: Paging<AlertId>,
) -> Result<Page<Alert>> {
    let found = db.read(move |tx, caller| Ok(alerts::list(tx, caller.workspace, state, page)?));
    Ok(Page::cut(found.await?, page.limit, |alert| alert.id))
}
