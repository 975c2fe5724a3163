//! Admin API requests that wait out throttling and brief faults, and accept only complete replies.

use std::sync::Arc;
use std::time::Duration;

use rehook_egress::{Client, Error, Reply, judge};
use rehook_model::journal::{Failure, FailureKind};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::payload::items;
use crate::scan::Access;
use crate::shopify::graphql::messages;
use crate::shopify::share::Query;
use crate::shopify::{Admin, Call};

pub(super) const LARGEST_PAGE: usize = 250;
const LARGEST_REPLY: usize = 16 << 20;
const MOST_FAULTS: u32 = 5;
const MOST_THROTTLES: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Session {
    pub admin: Arc<Admin>,
    client: Client,
}

/// One page of a connection.
pub(super) struct Page {
    pub nodes: Vec<Value>,
    pub next: Option<String>,
}

impl Page {
    pub fn read(connection: &Value) -> Option<Self> {
        let nodes = connection["nodes"].as_array()?;
        let info = &connection["pageInfo"];
        let next = match info["hasNextPage"].as_bool()? {
            true => Some(info["endCursor"].as_str()?.to_owned()),
            false => None,
        };
        nodes.iter().all(Value::is_object).then(|| Self {
            nodes: nodes.clone(),
            next,
        })
    }

    /// Reads the page that follows `after`. A page that leads back to itself is refused, or it would be read for ever.
    pub fn read_after(connection: &Value, after: Option<&str>) -> Option<Self> {
        Self::read(connection).filter(|page| after.is_none() || page.next.as_deref() != after)
    }
}

/// Counts a request's failures, and limits its retries.
#[derive(Default)]
struct Retries {
    faults: u32,
    throttles: u32,
}

impl Retries {
    async fn wait_out(&mut self, failure: Failure) -> Result<(), Failure> {
        let (count, most) = match failure.kind {
            FailureKind::Refused => return Err(failure),
            FailureKind::RateLimited => (&mut self.throttles, MOST_THROTTLES),
            _ => (&mut self.faults, MOST_FAULTS),
        };
        let backoff = FIRST_PAUSE * 2_u32.pow((*count).min(MOST_FAULTS));
        *count += 1;
        if *count == most {
            return Err(failure);
        }
        let pause = failure
            .retry_after_ms
            .map_or(backoff, Duration::from_millis);
        tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        Ok(())
    }
}

fn malformed() -> Failure {
    let message = "Shopify's reply is not whole; the next reconciliation will ask again";
    Failure::new(FailureKind::Unavailable, "malformed_reply", message)
}

fn check_status(method: &str, url: &Url, result: &Result<Reply, Error>) -> Result<(), Failure> {
    let Some(mut failure) = judge(method, url, false, result, jiff::Timestamp::now().into()) else {
        return Ok(());
    };
    if result.as_ref().is_ok_and(|reply| reply.status == 401) {
        failure.code = "shopify_auth".to_owned();
        failure.message += "; check the account's token, and that the app is installed on the shop";
    }
    Err(failure)
}

/// Whether the error only withholds one field of a record that was fetched in full, as when the
/// app may read orders but not their customers.
fn withholds_a_field(error: &Value, data: &Value) -> bool {
    let path: Vec<&Value> = items(&error["path"]).collect();
    let record = match path[..] {
        [root, index, _, ..] if root == "nodes" => {
            index.as_u64().map(|it| &data["nodes"][it as usize])
        }
        [root, _, _, ..] if root == "node" => Some(&data["node"]),
        _ => None,
    };
    error["extensions"]["code"] == "ACCESS_DENIED" && record.is_some_and(Value::is_object)
}

/// Checks a reply's body for errors, because Shopify reports nearly every failure with HTTP 200.
fn check_body(body: &Value, count: usize) -> Result<(), Failure> {
    let errors: Vec<&Value> = match &body["errors"] {
        Value::Null => Vec::new(),
        Value::Array(all) => all
            .iter()
            .filter(|it| !withholds_a_field(it, &body["data"]))
            .collect(),
        other => vec![other],
    };
    if let Some(first) = errors.first() {
        let (kind, code, remedy) = match first["extensions"]["code"].as_str() {
            Some("THROTTLED") => (FailureKind::RateLimited, "rate_limited", ""),
            // The query's cost is now known, so the next try asks for fewer items.
            Some("MAX_COST_EXCEEDED") if count > 1 => {
                (FailureKind::RateLimited, "shopify_error", "")
            }
            Some("INTERNAL_SERVER_ERROR" | "TIMEOUT") => {
                (FailureKind::Unavailable, "shopify_error", "")
            }
            Some("ACCESS_DENIED") => (
                FailureKind::Refused,
                "missing_scope",
                "; grant the app that scope",
            ),
            _ => (FailureKind::Refused, "shopify_error", ""),
        };
        let said = messages(errors.into_iter().take(3));
        let message = format!(
            "Shopify refused the query: {}{remedy}",
            said.trim_end_matches('.')
        );
        return Err(Failure::new(kind, code, message));
    }
    // Shopify ignores a term that it does not understand, and answers with everything.
    let mut warnings = items(&body["extensions"]["search"]).flat_map(|it| items(&it["warnings"]));
    warnings.next().map_or(Ok(()), |warning| {
        let message = format!(
            "Shopify ignored {} in the search ({}); write the source's reconcile.filter in the Admin API's search syntax",
            warning["field"],
            messages([warning]),
        );
        Err(Failure::refused("invalid_search", message))
    })
}

impl Session {
    pub fn new(access: &Access) -> Result<Self, Failure> {
        Ok(Self {
            admin: access.shops.get(&access.source, Some(&access.account))?,
            client: access.client.clone(),
        })
    }

    fn call(&self) -> Call<'_> {
        Call {
            client: &self.client,
            idempotency_key: None,
            deadline: Instant::now(),
            largest_reply: LARGEST_REPLY,
            now: jiff::Timestamp::now().into(),
        }
    }

    /// Runs a query with retries. `read` gets the reply's `data` and the number of items asked for,
    /// and returns `None` if the reply is malformed.
    pub async fn ask<T>(
        &self,
        query: Query<'_>,
        read: impl Fn(Value, usize) -> Option<T>,
    ) -> Result<T, Failure> {
        let mut retries = Retries::default();
        loop {
            let answered = self.admin.background_graphql(self.call(), &query).await;
            let outcome = answered.and_then(|mut answered| {
                check_status("POST", &answered.url, &answered.result)?;
                check_body(&answered.body, answered.count)?;
                let data = answered.body.get_mut("data").ok_or_else(malformed)?;
                read(data.take(), answered.count).ok_or_else(malformed)
            });
            match outcome {
                Ok(value) => return Ok(value),
                Err(failure) => retries.wait_out(failure).await?,
            }
        }
    }

    /// Runs a cheap document whose size is fixed.
    pub async fn ask_once<T>(
        &self,
        document: &str,
        variables: Value,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<T, Failure> {
        let query = Query {
            document,
            most: 1,
            guess: 10.0,
            variables: &|_| variables.clone(),
        };
        self.ask(query, |data, _| read(data)).await
    }

    /// Every remaining node of the connection at `pointer`, for a document that takes `$first` and `$after`.
    pub async fn all_pages(
        &self,
        document: &str,
        variables: Value,
        pointer: &str,
        mut after: Option<String>,
    ) -> Result<Vec<Value>, Failure> {
        let mut nodes = Vec::new();
        loop {
            let variables = |first: usize| {
                let mut all = variables.clone();
                all["first"] = json!(first);
                all["after"] = json!(after);
                all
            };
            let query = Query {
                document,
                most: LARGEST_PAGE,
                guess: 50.0,
                variables: &variables,
            };
            let read = |data: Value, _| Page::read_after(data.pointer(pointer)?, after.as_deref());
            let page = self.ask(query, read).await?;
            nodes.extend(page.nodes);
            after = page.next;
            if after.is_none() {
                return Ok(nodes);
            }
        }
    }

    /// The array under `key` in a REST reply.
    pub async fn rest_list(&self, url: &Url, key: &str) -> Result<Vec<Value>, Failure> {
        let mut retries = Retries::default();
        loop {
            let answered = self.admin.background_get(self.call(), url).await;
            let outcome = answered.and_then(|result| {
                check_status("GET", url, &result)?;
                let reply = result.map_err(|_| malformed())?;
                let mut body: Value =
                    serde_json::from_slice(&reply.body).map_err(|_| malformed())?;
                let list = body.get_mut(key).ok_or_else(malformed)?;
                serde_json::from_value(list.take()).map_err(|_| malformed())
            });
            match outcome {
                Ok(list) => return Ok(list),
                Err(failure) => retries.wait_out(failure).await?,
            }
        }
    }
}
