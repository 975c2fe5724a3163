//! The part of a shop's rate budget that background work may use: half of the bucket, and half of what is restored.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use rehook_egress::{Error, Reply};
use rehook_model::journal::Failure;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use super::graphql::Cost;
use super::{API_VERSION, Admin, Call};

const SHARE: f64 = 0.5;
/// Shopify refuses a query that might cost more.
const HIGHEST_COST: f64 = 1_000.0;
/// Cost is not quite in proportion to the number of items.
const HEADROOM: f64 = 0.95;
const TIMEOUT: Duration = Duration::from_secs(60);

/// The pacing state of background work. Its lock is held for each whole request, so that a shop gets one at a time.
#[derive(Default)]
pub(super) struct Share {
    /// When the last query, and the last REST request, will have been paid for.
    points_paid_at: Option<Instant>,
    request_paid_at: Option<Instant>,
    /// What each item of a document last cost, by the document's digest.
    item_costs: HashMap<u128, f64>,
}

/// A query for as many items as can be afforded.
pub(super) struct Query<'a> {
    pub document: &'a str,
    pub most: usize,
    /// An item is assumed to cost this much until Shopify reports its cost.
    pub guess: f64,
    /// Builds the variables for a given number of items.
    pub variables: &'a (dyn Fn(usize) -> Value + Sync),
}

pub(super) struct Answered {
    pub count: usize,
    pub url: Url,
    pub result: Result<Reply, Error>,
    /// The parsed reply, or null if it is not JSON.
    pub body: Value,
}

fn time_to_earn(cost: f64, per_second: f64) -> Duration {
    Duration::try_from_secs_f64(cost / (per_second * SHARE)).unwrap_or_default()
}

/// Starts the call's deadline now, so that the wait for the budget does not count against it.
fn from_now(call: Call<'_>) -> Call<'_> {
    Call {
        deadline: Instant::now() + TIMEOUT,
        now: jiff::Timestamp::now().into(),
        ..call
    }
}

impl Admin {
    /// Runs a query within the background share, always at the API version that Rehook's documents are written for.
    pub(super) async fn background_graphql(
        &self,
        call: Call<'_>,
        query: &Query<'_>,
    ) -> Result<Answered, Failure> {
        let url = self.rest_url(&format!("admin/api/{API_VERSION}/graphql.json"))?;
        let key = rehook_model::digest(&[query.document.as_bytes()]);
        let mut share = self.share.lock().await;
        let item_cost = share.item_costs.get(&key).copied().unwrap_or(query.guess);
        let reserve = self.points.lock().size() * (1.0 - SHARE);
        let affordable = (self.points.lock().size() * SHARE).min(HIGHEST_COST) / item_cost;
        let count = ((affordable * HEADROOM) as usize).min(query.most).max(1);
        if let Some(paid_at) = share.points_paid_at {
            sleep_until(paid_at).await;
        }
        let needed = reserve + item_cost * count as f64;
        let wait = self.points.lock().wait_for(needed, Instant::now());
        sleep(wait).await;

        let request = json!({ "query": query.document, "variables": (query.variables)(count) });
        let request = Bytes::from(request.to_string());
        let sent_at = Instant::now();
        let result = self
            .authorized(from_now(call), http::Method::POST, &url, request)
            .await?;
        let body: Value = match &result {
            Ok(reply) => serde_json::from_slice(&reply.body).unwrap_or_default(),
            Err(_) => Value::Null,
        };

        let mut requested = body["errors"][0]["extensions"]["cost"].as_f64();
        if let Ok(cost) = Cost::deserialize(&body["extensions"]["cost"]) {
            self.observe_points(cost);
            let spent = cost.actual_query_cost.unwrap_or_default();
            share.points_paid_at =
                Some(sent_at + time_to_earn(spent, cost.throttle_status.restore_rate));
            requested = Some(cost.requested_query_cost);
        }
        if let Some(requested) = requested.filter(|it| *it > 0.0) {
            share.item_costs.insert(key, requested / count as f64);
        }
        Ok(Answered {
            count,
            url,
            result,
            body,
        })
    }

    pub(super) async fn background_get(
        &self,
        call: Call<'_>,
        url: &Url,
    ) -> Result<Result<Reply, Error>, Failure> {
        let mut share = self.share.lock().await;
        if let Some(paid_at) = share.request_paid_at {
            sleep_until(paid_at).await;
        }
        let wait = {
            let mut bucket = self.requests.lock();
            let needed = bucket.size() * (1.0 - SHARE) + 1.0;
            bucket.wait_for(needed, Instant::now())
        };
        sleep(wait).await;
        share.request_paid_at =
            Some(Instant::now() + time_to_earn(1.0, self.requests.lock().per_second()));
        self.rest(from_now(call), http::Method::GET, url, Bytes::new())
            .await
    }
}
