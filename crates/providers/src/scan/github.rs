//! GitHub's list of a hook's deliveries. An account is the hook's path in its API.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rehook_egress::{Reply, public_form};
use rehook_model::journal::Failure;
use rehook_model::{Period, Time};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::rest::{Dialect, Rest, malformed, settings};
use super::{Access, Finding, Record, Records, Scan, Window};
use crate::Delivery;
use crate::content::FORM;
use crate::github::{DELIVERY_ID, EVENT, Github};
use crate::poller::next_link;

/// Deliveries that are made together may be listed out of order, so reading goes this far past the window.
const DISORDER: Duration = Duration::from_secs(300);
const HOOK_MISSING: &str =
    "the hook has been deleted, or the token may not see it; check it in GitHub's settings";
const DIALECT: Dialect = Dialect {
    base_url: "https://api.github.com",
    headers: &[
        ("accept", "application/vnd.github+json"),
        ("x-github-api-version", "2022-11-28"),
    ],
    permission: "read the hook",
    throttled_for,
};

/// GitHub throttles with 403 as well as with 429.
fn throttled_for(reply: &Reply, now: Time) -> Option<Duration> {
    let is_spent = reply.header("x-ratelimit-remaining") == Some("0");
    let says_so = || String::from_utf8_lossy(&reply.body).contains("rate limit");
    let is_throttled = match reply.status {
        429 => true,
        403 => is_spent || reply.header("retry-after").is_some() || says_so(),
        _ => false,
    };
    let reset = reply.header("x-ratelimit-reset").filter(|_| is_spent);
    let reset = reset.and_then(|seconds| seconds.parse::<i64>().ok());
    let until_reset = reset.map(|at| Time::from_ms(at.saturating_mul(1_000)).since(now));
    is_throttled.then(|| until_reset.unwrap_or(Duration::from_secs(60)))
}

fn connect(access: &Access) -> Result<Rest, Failure> {
    let account = &access.account;
    let steps: Vec<&str> = account.split('/').collect();
    let is_plain = steps.iter().all(|step| !matches!(*step, "" | "." | ".."));
    let why = match steps[..] {
        ["repos", _, _, "hooks", _] | ["orgs", _, "hooks", _] if is_plain => {
            return Rest::new(&DIALECT, access);
        }
        ["app", "hook"] => "a GitHub App's deliveries cannot be listed with a token; redeliver them from the app's settings".to_owned(),
        _ => format!("{account} is not a hook's path; name the account like repos/OWNER/REPO/hooks/ID or orgs/ORG/hooks/ID"),
    };
    Err(Failure::refused("invalid_account", why))
}

/// Enterprise Server, whose API is under `/api/v3`, keeps deliveries longer.
fn reach(access: &Access) -> Duration {
    let base = settings(access).find_map(|it| it.base_url.as_deref());
    let is_server = base.is_some_and(|url| url.trim_end_matches('/').ends_with("/api/v3"));
    Period::days(if is_server { 7 } else { 3 }).0
}

#[derive(Deserialize)]
struct Hook {
    active: bool,
    config: HookConfig,
}

#[derive(Deserialize)]
struct HookConfig {
    url: Option<String>,
}

impl Hook {
    fn fault(&self, address: Option<&Url>) -> Option<String> {
        if !self.active {
            return Some("the hook is not active; turn it on in GitHub's settings".to_owned());
        }
        let address = public_form(address?);
        let target = self.config.url.as_ref()?;
        let is_here =
            Url::parse(target).is_ok_and(|url| public_form(&url).trim_end_matches('/') == address);
        (!is_here).then(|| {
            format!("the hook does not send to {address}; set its payload URL in GitHub's settings")
        })
    }
}

impl Records for Github {
    fn lists_events(&self) -> bool {
        true
    }

    fn reach(&self, access: &Access) -> Option<Duration> {
        Some(reach(access))
    }

    fn check_type(&self, _: &str) -> Result<(), String> {
        Ok(())
    }

    fn scan(&self, access: Access, window: Window, now: Time) -> Result<Box<dyn Scan>, Failure> {
        window.check_reach(reach(&access), now)?;
        Ok(Box::new(Deliveries {
            rest: connect(&access)?,
            path: format!("{}/deliveries", access.account),
            window,
            cursor: None,
            is_done: false,
            seen: HashSet::new(),
        }))
    }

    fn check_subscriptions<'a>(
        &self,
        access: &'a Access,
        address: Option<&'a Url>,
    ) -> BoxFuture<'a, Result<Vec<Finding>, Failure>> {
        async move {
            let mut rest = connect(access)?;
            let fault = match rest.get::<Hook>(rest.url(&access.account, &[]), None).await {
                Ok((hook, _)) => hook.fault(address),
                Err(error) if error.status == Some(404) => Some(HOOK_MISSING.to_owned()),
                Err(error) => return Err(error.into()),
            };
            let finding = fault.map(|message| Finding {
                subject: "hook".to_owned(),
                message,
                is_repaired: false,
            });
            Ok(finding.into_iter().collect())
        }
        .boxed()
    }
}

/// One attempt at a delivery. Its status is ignored, because a proxy may have answered 200 for what never arrived.
#[derive(Deserialize)]
struct Attempt {
    id: u64,
    guid: String,
    delivered_at: Time,
    redelivery: bool,
    event: String,
    action: Option<String>,
}

#[derive(Deserialize)]
struct Detail {
    event: String,
    request: Sent,
}

#[derive(Deserialize)]
struct Sent {
    headers: Option<BTreeMap<String, String>>,
    payload: Option<Box<RawValue>>,
}

impl Detail {
    fn into_delivery(self, guid: &str) -> Option<Delivery> {
        let payload = self.request.payload?;
        let mut delivery = Delivery {
            headers: vec![("content-type".into(), "application/json".into())],
            body: Bytes::copy_from_slice(payload.get().as_bytes()),
        };
        for (name, value) in self.request.headers.unwrap_or_default() {
            match name.to_ascii_lowercase().as_str() {
                "content-type" if value.starts_with(FORM) => {
                    let mut form = form_urlencoded::Serializer::new(String::new());
                    delivery.body = form.append_pair("payload", payload.get()).finish().into();
                    delivery.set_header(&name, value);
                }
                // The old signature does not match these bytes, but the header stays so that signing renews it.
                "x-hub-signature" => delivery.set_header(&name, ""),
                own if own == "user-agent" || own.starts_with("x-github-") => {
                    delivery.set_header(own, value)
                }
                _ => {}
            }
        }
        delivery.set_header(EVENT, self.event);
        delivery.set_header(DELIVERY_ID, guid);
        Some(delivery)
    }
}

/// A scan of GitHub's list, which is newest first and has no filter by time.
struct Deliveries {
    rest: Rest,
    path: String,
    window: Window,
    cursor: Option<String>,
    is_done: bool,
    seen: HashSet<String>,
}

impl Deliveries {
    async fn read_page(&mut self) -> Result<Option<Vec<Record>>, Failure> {
        if self.is_done {
            return Ok(None);
        }
        let mut query = vec![("per_page", "100".to_owned())];
        query.extend(self.cursor.clone().map(|cursor| ("cursor", cursor)));
        let url = self.rest.url(&self.path, &query);
        let (attempts, link): (Vec<Attempt>, _) = self.rest.get(url.clone(), None).await?;
        let oldest = self.window.from - DISORDER;
        let is_past = attempts.last().is_some_and(|it| it.delivered_at < oldest);
        match link.as_deref().and_then(next_link).filter(|_| !is_past) {
            None => self.is_done = true,
            // Only the cursor is taken from the link, so the token goes to no other address.
            Some(next) => {
                let cursor = url.join(&next).ok().and_then(|next| {
                    let found = next.query_pairs().find(|(name, _)| name == "cursor");
                    found.map(|(_, cursor)| cursor.into_owned())
                });
                if cursor.is_none() || cursor == self.cursor {
                    return Err(malformed(
                        "GitHub's list of deliveries says that it has more, and does not move on"
                            .into(),
                    ));
                }
                self.cursor = cursor;
            }
        }
        let records = attempts.into_iter().filter_map(|it| self.record(it));
        Ok(Some(records.collect()))
    }

    /// A delivery's time is that of its first attempt, whenever it was sent again.
    fn record(&mut self, attempt: Attempt) -> Option<Record> {
        let event_type = match attempt.action {
            Some(action) => format!("{}.{action}", attempt.event),
            None => attempt.event,
        };
        let is_wanted = !attempt.redelivery && self.window.holds(&event_type, attempt.delivered_at);
        (is_wanted && self.seen.insert(attempt.guid.clone())).then(|| Record {
            event_type,
            provider_id: attempt.guid,
            resource_id: None,
            version_at: None,
            occurred_at: attempt.delivered_at,
            handle: attempt.id.to_string(),
        })
    }
}

impl Scan for Deliveries {
    fn next_page(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>, Failure>> {
        self.read_page().boxed()
    }

    fn fetch<'a>(
        &'a mut self,
        gaps: &'a [Record],
    ) -> BoxFuture<'a, Result<Vec<Option<Delivery>>, Failure>> {
        async move {
            let mut deliveries = Vec::new();
            for gap in gaps {
                let url = self.rest.url(&format!("{}/{}", self.path, gap.handle), &[]);
                let (detail, _): (Detail, _) = self.rest.get(url, None).await?;
                deliveries.push(detail.into_delivery(&gap.provider_id));
            }
            Ok(deliveries)
        }
        .boxed()
    }
}
