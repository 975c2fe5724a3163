//! A shop's settings, faults and counters.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::budget::Budget;
use crate::state::State;

/// A handle on one shop.
///
/// A new one refuses REST, has no search lag, lacks `read_all_orders`, and has a bucket of 2,000
/// points that refills a thousand times as fast as a real one.
#[derive(Clone)]
pub struct Shop {
    pub(crate) domain: String,
    pub(crate) base_url: String,
    pub(crate) state: Arc<Mutex<State>>,
}

/// What can go wrong with a request to the Admin API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// HTTP 500.
    ServerError,
    /// HTTP 200, with JSON that stops halfway.
    MalformedPage,
    /// HTTP 200, with valid JSON that lacks the page's `pageInfo`.
    IncompletePage,
    /// The app has just emptied the bucket.
    Throttled,
    /// HTTP 429.
    TooManyRequests,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counters {
    /// The requests to the Admin API that had a valid token, by GraphQL or REST.
    pub requests: u64,
    pub rest_requests: u64,
    /// The sum of `actualQueryCost`.
    pub cost: u64,
    pub throttled: u64,
    pub too_costly: u64,
    pub faults: u64,
    pub tokens_granted: u64,
    /// The largest fraction of the bucket that was in use just after a query's requested cost was taken.
    pub deepest_draw: f64,
}

/// A subscription made through the Admin API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subscription {
    /// As the API names it, such as `ORDERS_CREATE`.
    pub topic: String,
    pub uri: String,
    pub filter: Option<String>,
}

fn topic_enum(topic: &str) -> String {
    topic.replace('/', "_").to_uppercase()
}

impl Shop {
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// Returns the value for the account's `base_url`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// Returns the value for the account's `access_token`. It does not expire.
    pub fn token(&self) -> String {
        self.state.lock().access.static_token.clone()
    }

    /// Skips ids, because every shop otherwise counts from the same one.
    pub fn skip_ids(&self, count: u64) {
        self.state.lock().last_id += count;
    }

    /// Refuses every token, and grants none, until [`Self::restore_token`].
    pub fn revoke_token(&self) {
        self.state.lock().access.is_revoked = true;
    }

    pub fn restore_token(&self) {
        self.state.lock().access.is_revoked = false;
    }

    /// Ends every token that was granted for the app's credentials.
    pub fn expire_tokens(&self) {
        let granted = &mut self.state.lock().access.granted;
        granted
            .values_mut()
            .for_each(|expiry| *expiry = Instant::now());
    }

    pub fn grant_scope(&self, scope: &str) {
        self.state.lock().access.scopes.push(scope.to_owned());
    }

    pub fn remove_scope(&self, scope: &str) {
        self.state.lock().access.scopes.retain(|it| it != scope);
    }

    pub fn allow_rest(&self, is_allowed: bool) {
        self.state.lock().allows_rest = is_allowed;
    }

    /// Sets the bucket's size and restore rate. A shop on a standard plan has 2,000 and 100.
    pub fn set_budget(&self, size: f64, per_second: f64) {
        self.state.lock().budget = Budget::new(size, per_second);
    }

    /// Makes every query this many times as costly.
    pub fn set_cost_factor(&self, factor: u64) {
        self.state.lock().cost_factor = factor;
    }

    /// How long each later change takes to reach the search index.
    pub fn set_search_lag(&self, lag: Duration) {
        self.state.lock().search_lag = lag;
    }

    /// Brings the search index up to date.
    pub fn catch_up(&self) {
        for record in self.state.lock().records.values_mut() {
            record.stale = None;
        }
    }

    /// Lets `after` more requests through, then fails the next `times`.
    pub fn fail(&self, fault: Fault, after: usize, times: usize) {
        let faults = &mut self.state.lock().faults;
        faults.extend(std::iter::repeat_n(None, after));
        faults.extend(std::iter::repeat_n(Some(fault), times));
    }

    /// Fails every `nth` request.
    pub fn fail_every(&self, nth: u64, fault: Fault) {
        self.state.lock().recurring_faults.push((nth, fault));
    }

    pub fn clear_faults(&self) {
        let mut state = self.state.lock();
        state.faults.clear();
        state.recurring_faults.clear();
    }

    /// `topic` is as in `orders/create`.
    pub fn subscribe(&self, topic: &str, uri: &str) {
        self.state.lock().subscriptions.push(Subscription {
            topic: topic_enum(topic),
            uri: uri.to_owned(),
            filter: None,
        });
    }

    /// Deletes a subscription, as Shopify does after eight failed deliveries.
    pub fn delete_subscription(&self, topic: &str) {
        let topic = topic_enum(topic);
        let subscriptions = &mut self.state.lock().subscriptions;
        subscriptions.retain(|it| it.topic != topic);
    }

    pub fn is_subscribed(&self, topic: &str) -> bool {
        self.subscriptions()
            .iter()
            .any(|it| it.topic == topic_enum(topic))
    }

    pub fn subscriptions(&self) -> Vec<Subscription> {
        self.state.lock().subscriptions.clone()
    }

    pub fn counters(&self) -> Counters {
        self.state.lock().counters
    }

    /// Returns each distinct GraphQL document that the shop was sent.
    pub fn documents(&self) -> Vec<String> {
        self.state.lock().documents.iter().cloned().collect()
    }
}
