//! Asking a provider what it should have delivered.

mod github;
mod rest;
mod stripe;
mod stripe_account;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rehook_egress::Client;
use rehook_model::Time;
use rehook_model::config::{ProviderKind, SourceConfig};
use rehook_model::journal::Failure;
use url::Url;

use crate::Delivery;
use crate::shopify::Shops;

/// One account of a source, and the means to call its API.
#[derive(Clone)]
pub struct Access {
    pub source: Arc<SourceConfig>,
    pub source_name: String,
    /// Where providers reach the source, if `public_url` is set.
    pub address: Option<Url>,
    pub account: String,
    pub shops: Arc<Shops>,
    pub client: Client,
}

/// The records of one type whose time is at or after `from`, and before `to`.
#[derive(Debug, Clone)]
pub struct Window {
    /// For a provider that [lists its events](Records::lists_events), this may hold a `*`.
    pub event_type: String,
    /// If nobody named the types: those delivered so far, to keep to if the provider cannot say what it sends here.
    pub delivered: Vec<String>,
    pub from: Time,
    pub to: Time,
}

/// Something that should have been delivered.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub event_type: String,
    /// The real delivery's id if the provider lists its events; otherwise one that is the same each time.
    pub provider_id: String,
    /// As [`describe`](crate::describe) gives it for a real delivery.
    pub resource_id: Option<String>,
    /// For a type that carries a whole state, that state's time.
    pub version_at: Option<Time>,
    pub occurred_at: Time,
    /// Whatever the scan needs to fetch it.
    pub handle: String,
}

/// A scan paces itself, and waits out throttling and brief faults. After an error, its window has not been read whole.
pub trait Scan: Send {
    /// The next records, in no promised order and perhaps none; `None` once the whole window has been read.
    fn next_page(&mut self) -> BoxFuture<'_, Result<Option<Vec<Record>>, Failure>>;

    /// An unsigned delivery for each of up to [`MOST_FETCHED`] records of the last page, in order,
    /// with every header that the provider's SDK requires. `None` for one that no longer exists.
    fn fetch<'a>(
        &'a mut self,
        gaps: &'a [Record],
    ) -> BoxFuture<'a, Result<Vec<Option<Delivery>>, Failure>>;
}

pub const MOST_FETCHED: usize = 50;

/// Something that was wrong with how an account sends its webhooks.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// A topic, or an endpoint.
    pub subject: String,
    /// What was found and done, in words.
    pub message: String,
    pub is_repaired: bool,
}

/// A provider that keeps records from which missed deliveries can be recovered.
pub trait Records: Sync {
    /// Whether it lists the events themselves, so that a gap is known by its delivery id, and one scan
    /// covers every type. Otherwise it lists resources, and a gap is known by type, resource and version.
    fn lists_events(&self) -> bool;

    /// How far back its records go, if there is a limit.
    fn reach(&self, _access: &Access) -> Option<Duration> {
        None
    }

    /// How often a type is reconciled unless its source says otherwise.
    fn usual_interval(&self, _event_type: &str) -> Duration {
        Duration::from_hours(24)
    }

    /// Whether events of this type announce a new resource, which happens to each only once.
    fn is_creation(&self, _event_type: &str) -> bool {
        false
    }

    /// How long after a change the provider may trigger its webhook.
    fn trigger_lag(&self) -> Duration {
        Duration::ZERO
    }

    /// The error says why this type cannot be reconciled.
    fn check_type(&self, event_type: &str) -> Result<(), String>;

    /// Fails if the window reaches further back than the provider's records do, as of `now`.
    fn scan(&self, access: Access, window: Window, now: Time) -> Result<Box<dyn Scan>, Failure>;

    /// Checks that the account still sends to `address`, and repairs what may be repaired.
    fn check_subscriptions<'a>(
        &self,
        access: &'a Access,
        address: Option<&'a Url>,
    ) -> BoxFuture<'a, Result<Vec<Finding>, Failure>>;
}

pub fn records(kind: ProviderKind) -> Option<&'static dyn Records> {
    match kind {
        ProviderKind::Shopify => Some(&crate::shopify::Shopify),
        ProviderKind::Stripe => Some(&crate::stripe::Stripe),
        ProviderKind::Github => Some(&crate::github::Github),
        _ => None,
    }
}
