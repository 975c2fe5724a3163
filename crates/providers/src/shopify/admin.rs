//! A shop's Admin API, paced by its rate budget.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rehook_egress::{Client, Error, Reply, Request, judge};
use rehook_model::config::AccountConfig;
use rehook_model::journal::{Failure, FailureKind, Outcome};
use rehook_model::{Secret, Time, digest};
use tokio::time::Instant;
use url::Url;

use super::bucket::Bucket;
use super::graphql::{Cost, Operation, Response};
use super::share::Share;
use super::token::{self, Token};

/// A longer wait is left to a scheduled retry, which uses none of the hook's concurrency meanwhile.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A document is assumed to cost this much until Shopify reports its cost. A mutation costs 10.
const UNKNOWN_COST: f64 = 10.0;
const MOST_COSTS: usize = 200;

pub struct Admin {
    base: String,
    pub(super) version: String,
    credentials: AccountConfig,
    token: tokio::sync::Mutex<Option<Token>>,
    pub(super) points: Mutex<Bucket>,
    pub(super) requests: Mutex<Bucket>,
    /// What each GraphQL document last cost, by its digest.
    costs: Mutex<HashMap<u128, f64>>,
    pub(super) share: tokio::sync::Mutex<Share>,
    pub(super) refuses_rest: AtomicBool,
}

/// The parameters of one call to the Admin API.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub client: &'a Client,
    pub idempotency_key: Option<&'a str>,
    pub deadline: Instant,
    pub largest_reply: usize,
    pub now: Time,
}

impl Admin {
    pub(super) fn new(base: &str, version: &str, credentials: AccountConfig) -> Self {
        let now = Instant::now();
        Self {
            base: base.trim_end_matches('/').to_owned(),
            version: version.to_owned(),
            credentials,
            token: tokio::sync::Mutex::default(),
            points: Mutex::new(Bucket::new(1_000.0, 100.0, now)),
            requests: Mutex::new(Bucket::new(40.0, 2.0, now)),
            costs: Mutex::default(),
            share: tokio::sync::Mutex::default(),
            refuses_rest: AtomicBool::new(false),
        }
    }

    fn url(&self, path: &str) -> Result<Url, Failure> {
        let url = format!("{}/admin/{path}", self.base).parse();
        url.map_err(|_| Failure::refused("invalid_request", "that is not a path of the Admin API"))
    }

    pub fn graphql_url(&self) -> Result<Url, Failure> {
        self.rest_url("graphql.json")
    }

    /// `path` is as in `orders/1.json`, with or without `/admin/api/{version}/` before it.
    pub fn rest_url(&self, path: &str) -> Result<Url, Failure> {
        let path = path.trim_start_matches('/');
        match path.strip_prefix("admin/") {
            Some(rest) => self.url(rest),
            None => self.url(&format!("api/{}/{path}", self.version)),
        }
    }

    /// `variables` is JSON.
    pub async fn graphql(
        &self,
        call: Call<'_>,
        operation: &Operation,
        document: &str,
        variables: &str,
    ) -> Result<Outcome, Failure> {
        let variables = if variables.is_empty() {
            "{}"
        } else {
            variables
        };
        let query = serde_json::Value::from(document);
        let body = Bytes::from(format!(r#"{{"query":{query},"variables":{variables}}}"#));
        let url = self.graphql_url()?;
        let key = digest(&[document.as_bytes()]);
        let cost = self.costs.lock().get(&key).copied().unwrap_or(UNKNOWN_COST);
        let result = self
            .paced(call, &self.points, cost, http::Method::POST, &url, body)
            .await?;
        if let Some(failure) = judge("POST", &url, operation.is_mutation, &result, call.now) {
            return Err(failure);
        }
        let parse = |reply: Reply| serde_json::from_slice::<Response>(&reply.body).ok();
        let Some(response) = result.ok().and_then(parse) else {
            let kind = if operation.is_mutation {
                FailureKind::Unknown
            } else {
                FailureKind::Unavailable
            };
            let message = format!("Shopify's reply to {} cannot be read", operation.fields);
            return Err(Failure::new(kind, "shopify_error", message));
        };
        if let Some(cost) = response.extensions.cost {
            self.observe_points(cost);
            let mut costs = self.costs.lock();
            if costs.len() >= MOST_COSTS {
                costs.clear();
            }
            costs.insert(key, cost.requested_query_cost);
        }
        Ok(response.outcome(operation))
    }

    pub(super) fn observe_points(&self, cost: Cost) {
        let status = cost.throttle_status;
        self.points.lock().observe(
            status.maximum_available,
            status.currently_available,
            status.restore_rate,
            Instant::now(),
        );
    }

    pub async fn rest(
        &self,
        call: Call<'_>,
        method: http::Method,
        url: &Url,
        body: Bytes,
    ) -> Result<Result<Reply, Error>, Failure> {
        let result = self
            .paced(call, &self.requests, 1.0, method, url, body)
            .await?;
        if let Ok(reply) = &result
            && let Some(limit) = reply.header("x-shopify-shop-api-call-limit")
            && let Some((used, size)) = limit.split_once('/')
            && let (Ok(used), Ok(size)) = (used.parse::<f64>(), size.parse::<f64>())
        {
            // A bucket of 40 drains at 2 a second, and one of 400 at 20.
            self.requests
                .lock()
                .observe(size, size - used, size / 20.0, Instant::now());
        }
        Ok(result)
    }

    /// Sends a request once `bucket` can pay for it. The outer error means that the request was never sent.
    async fn paced(
        &self,
        call: Call<'_>,
        bucket: &Mutex<Bucket>,
        cost: f64,
        method: http::Method,
        url: &Url,
        body: Bytes,
    ) -> Result<Result<Reply, Error>, Failure> {
        let wait = {
            let mut bucket = bucket.lock();
            let now = Instant::now();
            let wait = bucket.wait_for(cost, now);
            if wait > LONGEST_WAIT.min(call.deadline.duration_since(now) / 2) {
                let message = "the shop's Admin API budget is spent";
                let failure = Failure::new(FailureKind::RateLimited, "rate_limited", message);
                return Err(Failure {
                    retry_after_ms: Some(wait.as_millis() as u64),
                    ..failure
                });
            }
            bucket.promise(cost);
            wait
        };
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        let result = self.authorized(call, method, url, body).await;
        bucket.lock().settle(cost);
        result
    }

    pub(super) async fn authorized(
        &self,
        call: Call<'_>,
        method: http::Method,
        url: &Url,
        body: Bytes,
    ) -> Result<Result<Reply, Error>, Failure> {
        let send = |token: &Secret| {
            let headers = [
                ("x-shopify-access-token", Some(token.expose())),
                ("content-type", Some("application/json")),
                ("accept", Some("application/json")),
                // This header makes Shopify report how it read a search, and what it ignored.
                ("shopify-search-query-debug", Some("1")),
                ("idempotency-key", call.idempotency_key),
            ];
            call.client.send(Request {
                method: method.clone(),
                url: url.clone(),
                headers: headers
                    .into_iter()
                    .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
                    .collect(),
                body: body.clone(),
                deadline: call.deadline,
                follow_redirects: false,
                largest_reply: call.largest_reply,
            })
        };
        let token = self.token(call, None).await?;
        let result = send(&token).await;
        if self.credentials.access_token.is_none()
            && result.as_ref().is_ok_and(|reply| reply.status == 401)
        {
            return Ok(send(&self.token(call, Some(&token)).await?).await);
        }
        Ok(result)
    }

    /// Returns a token that has not expired and is not the one that was `refused`, fetching a new one if needed.
    async fn token(&self, call: Call<'_>, refused: Option<&Secret>) -> Result<Secret, Failure> {
        if let Some(token) = &self.credentials.access_token {
            return Ok(token.clone());
        }
        let mut kept = self.token.lock().await;
        let is_good = |token: &&Token| {
            token.renew_at > Instant::now()
                && refused.map(Secret::expose) != Some(token.value.expose())
        };
        if let Some(token) = kept.as_ref().filter(is_good) {
            return Ok(token.value.clone());
        }
        let url = self.url("oauth/access_token")?;
        let token =
            token::fetch(call.client, &self.credentials, url, call.deadline, call.now).await?;
        Ok(kept.insert(token).value.clone())
    }
}
