//! Finds the server, and decides which token it may have.

use std::time::Duration;

use rehook_model::api::Health;
use url::Url;

use super::{Client, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::folder::state::Announcement;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that has answered as Rehook.
pub struct Found {
    pub url: Url,
    http: reqwest::Client,
    /// Whether this is the server that the folder's `server.json` describes.
    is_own: bool,
}

impl Found {
    /// Finds the server that the user named, or else the folder's own server if that is running.
    pub async fn find(context: &Context) -> Result<Option<Self>> {
        let state = context.folder.state();
        let Some(url) = &context.url else {
            return Self::announced(state.announcement()?).await;
        };
        let http = http::client_for(url)?;
        let answer = health(&http, url).await;
        let Some(health) = answer.map_err(|error| http::no_answer(&error))? else {
            return Err(not_rehook(url));
        };
        // A folder that cannot be read is no reason to refuse a server named outright.
        let announcement = state.announcement().ok().flatten();
        let is_own = announcement.is_some_and(|own| describes(&own, url, &health));
        let url = url.clone();
        Ok(Some(Self { url, http, is_own }))
    }

    /// Like [`find`](Self::find), for a command that needs a server.
    pub async fn require(context: &Context) -> Result<Self> {
        Self::find(context).await?.ok_or_else(|| {
            let folder = context.folder.path().display();
            let serve = context.command(["serve"]);
            format!(
                "no server is running for the folder \"{folder}\"; start it with `{serve}`, or name another with --url"
            )
            .into()
        })
    }

    async fn announced(announcement: Option<Announcement>) -> Result<Option<Self>> {
        let Some((url, own)) = announcement.and_then(|own| own.url().zip(Some(own))) else {
            return Ok(None);
        };
        let http = http::client_for(&url)?;
        let is_own = match health(&http, &url).await {
            Ok(Some(health)) => describes(&own, &url, &health),
            Err(error) if error.is_timeout() => return Err(http::no_answer(&error)),
            // The server was killed, and its port is free or has a new owner.
            _ => false,
        };
        Ok(is_own.then_some(Self { url, http, is_own }))
    }

    pub fn sign_in(self, context: &Context) -> Result<Client> {
        let url = http::shown(&self.url);
        let token = match &context.token {
            Some(token) => token.clone(),
            None if self.is_own => context.folder.state().admin_token()?.ok_or_else(|| {
                format!("the folder has no admin token for {url}; set REHOOK_ADMIN_TOKEN as the server has it, or give --token")
            })?,
            None => {
                let remedy = "give one of its tokens with --token or REHOOK_TOKEN";
                let message = format!(
                    "{url} is not this folder's server, so it does not get the admin token; {remedy}"
                );
                return Err(message.into());
            }
        };
        Ok(Client {
            workspace: context.workspace.clone(),
            ..Client::new(self.http, self.url, token)
        })
    }
}

/// Fetches `/healthz`. Returns `None` if the answer is not Rehook's.
async fn health(http: &reqwest::Client, url: &Url) -> reqwest::Result<Option<Health>> {
    let request = http.get(http::under(url, &["healthz"]));
    let response = request.timeout(HEALTH_TIMEOUT).send().await?;
    let health = response.json::<Health>().await.ok();
    Ok(health.filter(|health| health.service == "rehook"))
}

/// Whether `own` describes the server at `url`. Anyone can read and repeat an instance id, so the
/// address must match too.
fn describes(own: &Announcement, url: &Url, health: &Health) -> bool {
    let is_same_address = own.url().is_some_and(|own| {
        let are_local = http::is_loopback(&own) && http::is_loopback(url);
        own.port_or_known_default() == url.port_or_known_default()
            && (are_local || own.host() == url.host())
    });
    is_same_address && own.instance == health.instance
}

fn not_rehook(url: &Url) -> Failure {
    let url = http::shown(url);
    format!(
        "{url} answers, but is not a Rehook server; to post an event to it, use `rehook send <event> --to {url}`"
    )
    .into()
}
