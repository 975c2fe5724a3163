//! Alerts: what needs a person, told once when it opens and once when it clears.

mod disk;
mod hooks;
mod message;
mod post;
mod rhythm;
mod rounds;
mod sign;
mod sources;
mod watch;

use lettre::message::Mailboxes;
use rehook_model::api::{Alert, AlertKind, AlertState, Page, Paging};
use rehook_model::config::{ConfigError, Project, http_url};
use rehook_model::{AlertId, WorkspaceId};
use rehook_store::{Tx, alerts};

pub(crate) use self::watch::watch;
use crate::engine::Core;
use crate::{Caller, Engine, Result};

const LONGEST_TEXT: usize = 1_000;

pub(crate) fn check(project: &Project) -> Result<(), ConfigError> {
    if let Some(url) = &project.alerts.url {
        http_url("url", url.expose())?;
    }
    let Some(email) = &project.alerts.email else {
        return Ok(());
    };
    let mailboxes = email.parse::<Mailboxes>().unwrap_or_default();
    if mailboxes.iter().next().is_none() || email.contains(char::is_control) {
        let remedy = "write it as ops@example.com, with commas between several addresses";
        return Err(ConfigError::at("email", remedy));
    }
    if project.email.is_none() {
        let remedy =
            "there is no mail server to send it through; add [email] with smtp_url and from";
        return Err(ConfigError::at("email", remedy));
    }
    Ok(())
}

impl Core {
    /// With a text, opens the alert, or changes its text if it is open. With none, clears it.
    pub(crate) fn set_alert(
        &self,
        tx: &mut Tx<'_>,
        workspace: WorkspaceId,
        kind: AlertKind,
        subject: &str,
        text: Option<String>,
    ) -> Result<()> {
        let now = self.clock.now();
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
        if alerts::open(tx, self.ids.next(now), workspace, kind, subject, &text)? {
            tracing::warn!(%kind, subject, "alert: {text}");
        }
        Ok(())
    }
}

impl Engine {
    pub async fn alerts(
        &self,
        caller: &Caller,
        state: Option<AlertState>,
        page: Paging<AlertId>,
    ) -> Result<Page<Alert>> {
        let workspace = caller.workspace;
        let found = self.read(move |_, tx| Ok(alerts::list(tx, workspace, state, page)?));
        Ok(Page::cut(found.await?, page.limit, |alert| alert.id))
    }
}
