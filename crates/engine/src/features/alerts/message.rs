//! Folds alerts into few messages, and words them.

use std::collections::BTreeMap;

use rehook_model::api::{Alert, AlertKind, AlertState};
use rehook_model::script::Email;
use rehook_model::{WorkspaceId, digest};
use rehook_store::alerts::{AlertRow, Channel};
use serde_json::{Value, json};

use crate::base::Workspace;

const MOST_LINES: usize = 10;
const MOST_LISTED: usize = 100;

/// The alerts of one kind that have opened, or that have cleared.
pub(super) struct Message {
    workspace: String,
    is_default_workspace: bool,
    kind: AlertKind,
    pub state: AlertState,
    pub alerts: Vec<Alert>,
}

impl Message {
    /// Gives the messages in the order to send them. Cleared alerts come first, so the last word on a subject is its state.
    pub fn fold(workspace: &Workspace, channel: Channel, untold: &[AlertRow]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<Alert>>::new();
        for row in untold {
            let alert = &row.alert;
            let is_open = row.alert.state == AlertState::Open;
            let opening = row.told(channel).is_none().then_some(AlertState::Open);
            let clearing = (!is_open).then_some(AlertState::Cleared);
            for state in opening.into_iter().chain(clearing) {
                let group = groups.entry((is_open, state, alert.kind)).or_default();
                group.push(alert.clone());
            }
        }
        let message = |((_, state, kind), alerts)| Self {
            workspace: workspace.name.clone(),
            is_default_workspace: workspace.id == WorkspaceId::DEFAULT,
            kind,
            state,
            alerts,
        };
        groups.into_iter().map(message).collect()
    }

    fn title(&self) -> String {
        let verb = match self.state {
            AlertState::Open => "alert",
            AlertState::Cleared => "cleared",
        };
        let about = match &self.alerts[..] {
            [only] => only.subject.clone(),
            many => format!("{} alerts", many.len()),
        };
        let place = match self.is_default_workspace {
            true => String::new(),
            false => format!(" in {}", self.workspace),
        };
        format!("Rehook {verb}{place}: {} ({about})", self.kind)
    }

    fn body(&self) -> String {
        let line = |alert: &Alert| match self.state {
            AlertState::Open => alert.text.clone(),
            AlertState::Cleared => format!(
                "{}: the alert that opened at {} has cleared.",
                alert.subject, alert.opened_at
            ),
        };
        let mut lines: Vec<String> = self.alerts.iter().take(MOST_LINES).map(line).collect();
        if self.alerts.len() > MOST_LINES {
            let more = self.alerts.len() - MOST_LINES;
            lines.push(format!("And {more} more. See: rehook alerts --all"));
        }
        lines.join("\n")
    }

    pub fn json(&self) -> Value {
        // Slack reads these three as links and mentions.
        let text = format!("{}\n{}", self.title(), self.body()).replace('&', "&amp;");
        let text = text.replace('<', "&lt;").replace('>', "&gt;");
        let listed = self.alerts.iter().take(MOST_LISTED).map(|alert| {
            json!({
                "id": alert.id, "subject": alert.subject, "text": alert.text,
                "openedAt": alert.opened_at, "clearedAt": alert.cleared_at,
            })
        });
        json!({
            "kind": self.kind, "state": self.state, "text": text, "workspace": self.workspace,
            "count": self.alerts.len(), "alerts": listed.collect::<Vec<_>>(),
        })
    }

    pub fn email(&self, to: &str) -> Email {
        Email {
            to: vec![to.to_owned()],
            subject: self.title(),
            text: Some(self.body()),
            ..Email::default()
        }
    }

    /// The key stays the same when the message is sent again.
    pub fn key(&self, salt: i64) -> u128 {
        let ids = self.alerts.iter().map(|alert| alert.id.0);
        let numbers = ids.chain([salt, self.state.code()]);
        digest(&[&numbers.flat_map(i64::to_be_bytes).collect::<Vec<_>>()])
    }
}

#[cfg(test)]
mod tests {
    use rehook_model::{AlertId, Time};

    use super::*;

    #[test]
    fn quoted_text_cannot_mention_a_slack_channel() {
        let kind = AlertKind::ReconcileFailed;
        let state = AlertState::Open;
        let alert = Alert {
            id: AlertId(1),
            kind,
            subject: "shop".into(),
            state,
            text: "<!channel> & co".into(),
            opened_at: Time::default(),
            cleared_at: None,
            send_error: None,
        };
        let message = Message {
            workspace: "default".into(),
            is_default_workspace: true,
            kind,
            state,
            alerts: vec![alert],
        };
        let json = message.json();
        let title = "Rehook alert: reconcile_failed (shop)";
        assert_eq!(json["text"], format!("{title}\n&lt;!channel&gt; &amp; co"));
        assert_eq!(json["alerts"][0]["text"], "<!channel> & co");
    }
}
