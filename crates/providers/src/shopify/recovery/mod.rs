//! Finding in a shop's records what it should have delivered, and rebuilding it.

mod documents;
mod fetch;
mod listing;
mod payload;
mod rest;
mod scan;
mod search;
mod session;
mod subscriptions;
mod topic;

use std::time::Duration;

use futures_util::future::BoxFuture;
use rehook_model::Time;
use rehook_model::journal::Failure;
use url::Url;

use self::scan::ShopScan;
use self::topic::Topic;
use super::Shopify;
use crate::scan::{Access, Finding, Records, Scan, Window};

impl Records for Shopify {
    fn lists_events(&self) -> bool {
        false
    }

    fn usual_interval(&self, event_type: &str) -> Duration {
        let is_urgent = event_type.starts_with("orders/");
        Duration::from_hours(if is_urgent { 1 } else { 24 })
    }

    fn is_creation(&self, event_type: &str) -> bool {
        event_type.ends_with("/create")
    }

    fn trigger_lag(&self) -> Duration {
        Duration::from_hours(1)
    }

    fn check_type(&self, event_type: &str) -> Result<(), String> {
        Topic::named(event_type).map(drop)
    }

    fn scan(&self, access: Access, window: Window, now: Time) -> Result<Box<dyn Scan>, Failure> {
        let topic = Topic::named(&window.event_type)
            .map_err(|reason| Failure::refused("not_reconcilable", reason))?;
        Ok(Box::new(ShopScan::new(access, topic, window, now)?))
    }

    fn check_subscriptions<'a>(
        &self,
        access: &'a Access,
        address: Option<&'a Url>,
    ) -> BoxFuture<'a, Result<Vec<Finding>, Failure>> {
        Box::pin(subscriptions::check(access, address))
    }
}
