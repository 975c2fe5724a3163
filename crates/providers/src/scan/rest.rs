//! Reads a JSON API by bearer token, at a gentle pace, and waits out throttling and brief faults.

use std::time::Duration;

use rehook_egress::{Client, Reply, Request, judge, public_form};
use rehook_model::config::AccountConfig;
use rehook_model::journal::{Failure, FailureKind};
use rehook_model::{Period, Time};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};
use url::Url;
use wildmatch::WildMatch;

use super::{Access, Window};

/// Requests are this far apart. Ten a second is well within what both Stripe and GitHub allow.
const SPACING: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A longer wait is left to the next reconciliation.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LARGEST_REPLY: usize = 32 << 20;

/// What is particular to one provider's API.
pub(super) struct Dialect {
    pub base_url: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// What the token must be allowed to do.
    pub permission: &'static str,
    /// Returns how long to wait, if the reply signals throttling other than by its status and `Retry-After`.
    pub throttled_for: fn(&Reply, Time) -> Option<Duration>,
}

pub(super) struct Rest {
    dialect: &'static Dialect,
    client: Client,
    base: Url,
    bearer: String,
    next_at: Instant,
}

/// A failure, and the status of the reply if there was one.
pub(super) struct ReadError {
    pub status: Option<u16>,
    pub failure: Box<Failure>,
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        *error.failure
    }
}

pub(super) fn malformed(message: String) -> Failure {
    Failure::new(FailureKind::Unavailable, "malformed_reply", message)
}

/// Returns the account's own settings, followed by the source's.
pub(super) fn settings(access: &Access) -> impl Iterator<Item = &AccountConfig> {
    let own = access.source.accounts.get(&access.account);
    own.into_iter().chain(&access.source.api)
}

impl Window {
    pub(super) fn check_reach(&self, reach: Duration, now: Time) -> Result<(), Failure> {
        let oldest = now - reach;
        if self.from >= oldest {
            return Ok(());
        }
        let kept = Period(reach);
        let message =
            format!("the provider keeps its records for {kept}; begin the window after {oldest}");
        Err(Failure::refused("beyond_records", message))
    }

    pub(super) fn has_type(&self, event_type: &str) -> bool {
        WildMatch::new_case_insensitive(&self.event_type).matches(event_type)
    }

    pub(super) fn holds(&self, event_type: &str, at: Time) -> bool {
        (self.from..self.to).contains(&at) && self.has_type(event_type)
    }
}

impl Rest {
    pub fn new(dialect: &'static Dialect, access: &Access) -> Result<Self, Failure> {
        let account = &access.account;
        let token = settings(access).find_map(|it| it.access_token.as_ref());
        let token = token.ok_or_else(|| {
            let remedy =
                format!("add access_token under the source's [accounts.\"{account}\"] or [api]");
            Failure::refused(
                "no_credentials",
                format!("there is no token for {account}; {remedy}"),
            )
        })?;
        let base = settings(access).find_map(|it| it.base_url.as_deref());
        let base = Url::parse(base.unwrap_or(dialect.base_url)).map_err(|_| {
            Failure::refused(
                "invalid_config",
                format!("the base_url of {account} is not a URL"),
            )
        })?;
        Ok(Self {
            dialect,
            client: access.client.clone(),
            base,
            bearer: format!("Bearer {}", token.expose().trim()),
            next_at: Instant::now(),
        })
    }

    pub fn url(&self, path: &str, query: &[(&str, String)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/'));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// Returns the parsed body and the `Link` header.
    pub async fn get<T: DeserializeOwned>(
        &mut self,
        url: Url,
        header: Option<(&str, &str)>,
    ) -> Result<(T, Option<String>), ReadError> {
        let mut tries = 0;
        loop {
            sleep_until(self.next_at).await;
            self.next_at = Instant::now() + SPACING;
            let error = match self.get_once(&url, header).await {
                Ok(read) => return Ok(read),
                Err(error) => error,
            };
            let asked = error.failure.retry_after_ms.map(Duration::from_millis);
            let wait = asked.unwrap_or_default().max(FIRST_WAIT * (1 << tries));
            tries += 1;
            if error.failure.kind == FailureKind::Refused || tries == TRIES || wait > LONGEST_WAIT {
                return Err(error);
            }
            self.next_at = Instant::now() + wait;
        }
    }

    async fn get_once<T: DeserializeOwned>(
        &self,
        url: &Url,
        header: Option<(&str, &str)>,
    ) -> Result<(T, Option<String>), ReadError> {
        let headers = self.dialect.headers.iter().copied().chain(header);
        let headers = headers.chain([("authorization", self.bearer.as_str())]);
        let request = Request {
            headers: headers
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            ..Request::get(url.clone(), Instant::now() + TIMEOUT, LARGEST_REPLY)
        };
        let result = self.client.send(request).await;
        let reply = result.as_ref().ok();
        let now = jiff::Timestamp::now().into();
        let error = |failure| ReadError {
            status: reply.map(|reply| reply.status),
            failure: Box::new(failure),
        };
        if let Some(failure) = judge("GET", url, false, &result, now) {
            return Err(error(self.explain(failure, reply, now)));
        }
        // The parser's own message may quote the reply.
        let read = reply.and_then(|reply| {
            let body = serde_json::from_slice(&reply.body).ok()?;
            Some((body, reply.header("link").map(str::to_owned)))
        });
        read.ok_or_else(|| {
            let url = public_form(url);
            error(malformed(format!(
                "GET {url} gave a reply that is not what its API describes"
            )))
        })
    }

    fn explain(&self, mut failure: Failure, reply: Option<&Reply>, now: Time) -> Failure {
        let Some(reply) = reply else { return failure };
        if let Some(wait) = (self.dialect.throttled_for)(reply, now) {
            failure.kind = FailureKind::RateLimited;
            failure.code = "rate_limited".into();
            let wait_ms = wait.as_millis() as u64;
            failure.retry_after_ms.get_or_insert(wait_ms);
        }
        if failure.kind == FailureKind::RateLimited {
            failure.message += "; the token's rate limit is used up, so try again later";
        } else if reply.status == 401 {
            failure.code = "unauthorized".into();
            failure.message += "; the token is wrong, revoked or expired, so replace access_token";
        } else if matches!(reply.status, 403 | 404) {
            failure.code = "forbidden".into();
            failure.message += "; check the account's name, and that its token may ";
            failure.message += self.dialect.permission;
        }
        failure
    }
}
