//! Shopify's scans, against simulated shops.

mod faults;
mod lost_orders;
mod payloads;
mod recorded_samples;
mod subscriptions;
mod topics;
mod windows;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rehook_egress::{Client, Guard};
use rehook_model::config::{ProviderKind, SourceConfig};
use rehook_model::journal::Failure;
use rehook_providers::Delivery;
use rehook_providers::scan::{Access, MOST_FETCHED, Record, Records, Scan, Window, records};
use rehook_simshop::{Shop, Shops};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::{Database, on_both_databases, sorted};

fn every_lost_order_is_recovered_once_under_throttling_and_faults(database: Database) {
    let outcome = lost_orders::recover(database, 600, 100_000.0);
    assert!(outcome.counters.faults > 0);
}

on_both_databases!(every_lost_order_is_recovered_once_under_throttling_and_faults);

fn shopify() -> &'static dyn Records {
    records(ProviderKind::Shopify).unwrap()
}

/// One shop, and the means to scan it. Times are given in seconds from `start`.
struct Scanner {
    shop: Shop,
    access: Access,
    start: Timestamp,
    runtime: Runtime,
    _shops: Shops,
}

impl Scanner {
    fn new() -> Self {
        Self::with(json!({}))
    }

    /// `settings` are the source's.
    fn with(mut settings: Value) -> Self {
        let shops = Shops::start().unwrap();
        let shop = shops.add("acme.myshopify.com");
        settings["provider"] = "shopify".into();
        if settings["api"].is_null() {
            settings["api"] = json!({ "accessToken": shop.token() });
        }
        settings["api"]["baseUrl"] = shops.base_url_template().into();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let access = Access {
            source: Arc::new(serde_json::from_value::<SourceConfig>(settings).unwrap()),
            source_name: "shop".to_owned(),
            address: None,
            account: shop.domain().to_owned(),
            shops: Arc::default(),
            client: Client::new(Guard::allowing(&["127.0.0.0/8".parse().unwrap()])),
        };
        let start = Timestamp::from_second(Timestamp::now().as_second() - 5 * 86_400).unwrap();
        Self {
            shop,
            access,
            start,
            runtime,
            _shops: shops,
        }
    }

    fn at(&self, seconds: i64) -> Timestamp {
        self.start + SignedDuration::from_secs(seconds)
    }

    /// The ids of new orders, one a second from the start.
    fn orders(&self, count: i64) -> Vec<u64> {
        (0..count)
            .map(|second| self.shop.create_order(self.at(second)).id)
            .collect()
    }

    fn begin(&self, topic: &str, from: i64, to: i64) -> Result<Box<dyn Scan>, Failure> {
        let window = Window {
            event_type: topic.to_owned(),
            delivered: Vec::new(),
            from: self.at(from).into(),
            to: self.at(to).into(),
        };
        shopify().scan(self.access.clone(), window, Timestamp::now().into())
    }

    fn list(&self, topic: &str, from: i64, to: i64) -> Result<Vec<Record>, Failure> {
        let (mut scan, mut all) = (self.begin(topic, from, to)?, Vec::new());
        while let Some(page) = self.runtime.block_on(scan.next_page())? {
            all.extend(page);
        }
        Ok(all)
    }

    /// The sorted ids of the resources listed.
    fn ids(&self, topic: &str, from: i64, to: i64) -> Vec<u64> {
        let records = self.list(topic, from, to).unwrap().into_iter();
        sorted(
            records
                .map(|it| it.resource_id.unwrap().parse().unwrap())
                .collect(),
        )
    }

    /// Everything in the first 1,000 seconds, as if none of it had been delivered.
    fn recover(&self, topic: &str) -> Vec<(Record, Delivery)> {
        let (mut scan, mut all) = (self.begin(topic, 0, 1_000).unwrap(), Vec::new());
        while let Some(page) = self.runtime.block_on(scan.next_page()).unwrap() {
            for gaps in page.chunks(MOST_FETCHED) {
                let fetched = self.runtime.block_on(scan.fetch(gaps)).unwrap();
                all.extend(
                    gaps.iter()
                        .cloned()
                        .zip(fetched.into_iter().map(Option::unwrap)),
                );
            }
        }
        all
    }

    /// The body of the topic's only event.
    fn body(&self, topic: &str) -> Value {
        let [(_, delivery)] = self.recover(topic).try_into().unwrap();
        serde_json::from_slice(&delivery.body).unwrap()
    }
}
