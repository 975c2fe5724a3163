//! Sends the alerts that have opened or cleared, and tries again until they have gone.

use std::collections::HashMap;
use std::time::Duration;

use rehook_egress::{Client, Request, destination};
use rehook_model::api::AlertState;
use rehook_model::config::{AlertsConfig, http_url};
use rehook_model::{AlertId, Time, WorkspaceId};
use rehook_store::alerts::{self, AlertRow, Channel};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::message::Message;
use super::sign::DAY;
use crate::base::mail::Mailer;
use crate::base::{Db, Result, Settings, Tasks};

/// A channel pauses this long between sends, so that alerts share messages. Each failure doubles the pause.
const PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
const TIMEOUT: Duration = Duration::from_secs(10);
const TOLD_FOR: Duration = DAY.saturating_mul(7);
const KEPT_FOR: Duration = DAY.saturating_mul(90);

pub(super) struct Outbox {
    guarded: Client,
    tasks: Tasks,
    outlets: HashMap<(WorkspaceId, Channel), Outlet>,
}

/// One channel of one workspace. Each sends by itself, so a dead one holds up no other.
#[derive(Default)]
struct Outlet {
    /// The task gives whether every message was sent.
    sending: Option<JoinHandle<bool>>,
    failures: u32,
    began_at: Time,
}

impl Outlet {
    fn is_free(&self, now: Time) -> bool {
        let pause = PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.sending.is_none() && now >= self.began_at + pause.min(LONGEST_PAUSE)
    }
}

fn channels(config: &AlertsConfig) -> impl Iterator<Item = Channel> {
    let url = config.url.as_ref().map(|_| Channel::Url);
    let email = config.email.as_ref().map(|_| Channel::Email);
    url.into_iter().chain(email)
}

impl Outbox {
    pub fn new(guarded: Client, tasks: Tasks) -> Self {
        Self {
            guarded,
            tasks,
            outlets: HashMap::new(),
        }
    }

    pub async fn round(&mut self, db: &Db, now: Time) -> Result<()> {
        // Finished sends are collected before the alerts are read, so that what they sent is seen as sent.
        for outlet in self.outlets.values_mut() {
            if let Some(task) = outlet.sending.take_if(|task| task.is_finished()) {
                let went = task.await.unwrap_or(false);
                outlet.failures = if went { 0 } else { outlet.failures + 1 };
            }
        }
        let store = &db.store;
        let catalog = db.catalog();
        let mut untold = HashMap::<_, Vec<AlertRow>>::new();
        let mut settled = Vec::new();
        for row in store.read(alerts::unsettled).await? {
            let config = &catalog.workspace(row.workspace)?.settings.alerts;
            let is_stale = row.alert.cleared_at.is_some_and(|at| at < now - TOLD_FOR);
            let is_owed = |channel: &Channel| row.told(*channel) != Some(row.alert.state);
            let owed: Vec<Channel> = channels(config).filter(is_owed).collect();
            if is_stale || (owed.is_empty() && row.alert.state == AlertState::Cleared) {
                settled.push(row.alert.id);
                continue;
            }
            for channel in owed {
                let rows = untold.entry((row.workspace, channel)).or_default();
                rows.push(row.clone());
            }
        }
        for ((id, channel), rows) in untold {
            let outlet = self.outlets.entry((id, channel)).or_default();
            let workspace = catalog.workspace(id)?;
            if outlet.is_free(now) {
                let sender = Sender {
                    db: db.clone(),
                    client: catalog.client_for_settings(id, &self.guarded),
                    stopping: self.tasks.stopping.clone(),
                    settings: workspace.settings.clone(),
                    channel,
                };
                let messages = Message::fold(workspace, channel, &rows);
                // A shutdown waits for it, so that a message that went is known to have gone.
                outlet.sending = Some(self.tasks.tracker.spawn(sender.deliver(messages)));
                outlet.began_at = now;
            }
        }
        if !settled.is_empty() {
            let settle = store.write(move |tx| alerts::settle(tx, &settled, now - KEPT_FOR));
            settle.await?;
        }
        Ok(())
    }
}

struct Sender {
    db: Db,
    client: Client,
    stopping: CancellationToken,
    settings: Settings,
    channel: Channel,
}

impl Sender {
    /// Stops at the first failure, as the messages make sense only in order.
    async fn deliver(self, messages: Vec<Message>) -> bool {
        let channel = self.channel;
        for message in messages {
            if self.stopping.is_cancelled() {
                return false;
            }
            let sent = match channel {
                Channel::Url => self.post(&message).await,
                Channel::Email => self.mail(&message).await,
            };
            if let Err(cause) = &sent {
                tracing::warn!(cause, "cannot send an alert; it will be tried again");
            }
            let went = sent.is_ok();
            let state = message.state;
            let ids: Vec<AlertId> = message.alerts.iter().map(|alert| alert.id).collect();
            let noted = self.db.store.write(move |tx| {
                let outcome = sent.as_ref().map(|()| state).map_err(String::as_str);
                alerts::note_telling(tx, &ids, channel, outcome)
            });
            if noted.await.is_err() || !went {
                return false;
            }
        }
        true
    }

    /// The error names only the host: the path of a Slack webhook is its secret.
    async fn post(&self, message: &Message) -> Result<(), String> {
        let url = self.settings.alerts.url.as_ref();
        let url = http_url("url", url.map_or("", |url| url.expose()));
        let url = url.map_err(|error| error.to_string())?;
        let request = Request {
            method: http::Method::POST,
            headers: vec![("content-type".into(), "application/json".into())],
            body: message.json().to_string().into(),
            follow_redirects: false,
            ..Request::get(url.clone(), Instant::now() + TIMEOUT, 4_096)
        };
        let what = match self.client.send(request).await {
            Ok(reply) if (200..300).contains(&reply.status) => return Ok(()),
            Ok(reply) => format!("answered {}", reply.status),
            Err(error) => error.to_string(),
        };
        let host = destination(&url);
        Err(format!("POST {host} {what}; check url in [alerts]"))
    }

    async fn mail(&self, message: &Message) -> Result<(), String> {
        let no_server = "there is no mail server; add [email] with smtp_url and from";
        let server = self.settings.email.as_ref().ok_or(no_server)?;
        let to = self.settings.alerts.email.as_ref().ok_or(no_server)?;
        let mailer = Mailer::new(server).map_err(|error| error.to_string())?;
        let guard = self.client.guard_for(mailer.destination());
        let deadline = Instant::now() + TIMEOUT;
        let key = message.key(self.db.node.salt);
        let sent = mailer.send(message.email(to), key, &guard, deadline);
        sent.await.map_err(|failure| failure.message)
    }
}
