//! A day of orders that ends in an outage, played fast on a clock that starts in the past.

use std::io;
use std::time::Duration;

use rehook_engine::Clock;
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::mail;
use super::merchant::{Merchant, TOPIC};
use super::services::Services;
use crate::client::{Client, http, query};
use crate::failure::Result;

/// The number of orders in each hour up to now. The hours span over a day, so that a recovery of the last 24 hours has
/// all of its window, and end 4 hours after a scheduled reconciliation, so that the next one is far off.
const ORDERS_BY_HOUR: [u32; 28] = [
    1, 1, 2, 3, 5, 7, 6, 8, 6, 4, 3, 2, 1, 1, 1, 2, 2, 3, 5, 4, 7, 9, 8, 10, 12, 14, 17, 15,
];
const RECONCILE_EVERY: &str = "6h";
const HOUR: Duration = Duration::from_secs(3_600);
/// How far behind the clock must start.
pub const HISTORY: Duration = HOUR.saturating_mul(ORDERS_BY_HOUR.len() as u32);
const LIVE_ORDER_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
enum Change {
    Order,
    WarehouseRenamesZip,
    AppGoesDown,
    AppComesBack,
    OutletRotatesSecret,
    /// Shopify deletes a subscription once enough of its deliveries have been refused.
    OutletDropsSubscription,
}

/// Each incident, with how many minutes before the present it happens.
const INCIDENTS: [(u64, Change); 7] = [
    // This outage is short enough for the forward's own retries to outlast it.
    (425, Change::AppGoesDown),
    (415, Change::AppComesBack),
    (170, Change::WarehouseRenamesZip),
    (160, Change::AppGoesDown),
    (140, Change::OutletRotatesSecret),
    (100, Change::AppComesBack),
    (95, Change::OutletDropsSubscription),
];

/// Returns all orders and incidents in order, each with its time from the start.
fn timeline() -> Vec<(Duration, Change)> {
    let orders = (0..).zip(ORDERS_BY_HOUR).flat_map(|(hour, count)| {
        // Each hour begins a little later, so what is scheduled hours after one order is due at another.
        let start = (HOUR + Duration::from_secs(7)) * hour;
        (0..count).map(move |nth| {
            let uneven_tenths = nth * 10 + nth * nth * 7 % 10;
            (start + HOUR * uneven_tenths / (count * 10), Change::Order)
        })
    });
    let incidents =
        INCIDENTS.map(|(ago, change)| (HISTORY - Duration::from_secs(ago * 60), change));
    let mut timeline: Vec<_> = orders.chain(incidents).collect();
    timeline.sort_by_key(|(at, _)| *at);
    timeline
}

pub struct World {
    merchant: Merchant,
    services: Services,
    smtp_url: String,
}

impl World {
    pub async fn start() -> io::Result<Self> {
        Ok(Self {
            merchant: Merchant::start()?,
            services: Services::start().await?,
            smtp_url: mail::start().await?,
        })
    }

    /// The folder's `rehook.toml`.
    pub fn manifest(&self) -> String {
        let url = &self.smtp_url;
        format!("[email]\nsmtp_url = \"{url}\"\nfrom = \"orders@example.com\"\n")
    }

    /// Creates the source and the hooks through the API, because the dashboard cannot edit what comes from files.
    pub async fn set_up(&self, api: &Client, server: &Url) -> Result {
        let mut source = self.merchant.connect(&http::under(server, &["in", "shop"]));
        source["reconcile"] = json!({ "every": { TOPIC: RECONCILE_EVERY }, "settle": "0s" });
        let script = json!({
            "source": "shop",
            "topics": [TOPIC],
            "code": include_str!("fulfil.ts"),
            "env": { "WAREHOUSE": self.services.warehouse_url },
        });
        let forward = json!({
            "source": "shop",
            "forward": self.services.app_url,
            "retry": ["1m", "5m"],
        });
        save(api, Method::PUT, ["sources", "shop"], source).await?;
        save(api, Method::PUT, ["hooks", "fulfil"], script).await?;
        save(api, Method::PUT, ["hooks", "accounting"], forward).await
    }

    /// Takes `clock` from [`HISTORY`] ago to the present.
    pub async fn play(&mut self, api: &Client, clock: &Clock) -> Result {
        let start = clock.now();
        for (at, change) in timeline() {
            clock.advance((start + at).since(clock.now()));
            match change {
                Change::Order => self.merchant.take_order(clock.now()).await?,
                Change::WarehouseRenamesZip => self.services.rename_zip(),
                Change::AppGoesDown => self.services.set_app_down(true),
                Change::AppComesBack => self.services.set_app_down(false),
                Change::OutletRotatesSecret => self.merchant.rotate_outlet_secret(),
                Change::OutletDropsSubscription => {
                    self.merchant.drop_outlet_subscription();
                    // The subscription is declared only now, so that a whole hour is lost before the check repairs it.
                    let watched = json!({ "subscriptions": [TOPIC] });
                    save(api, Method::PATCH, ["sources", "shop"], watched).await?;
                }
            }
            wait_until_idle(api).await?;
        }
        clock.catch_up();
        wait_until_idle(api).await
    }

    /// Takes live orders until the server stops answering.
    pub async fn keep_selling(&mut self, clock: &Clock) -> Result {
        loop {
            tokio::time::sleep(LIVE_ORDER_EVERY).await;
            self.merchant.take_order(clock.now()).await?;
        }
    }
}

async fn save(api: &Client, method: Method, path: [&str; 2], body: Value) -> Result {
    let request = api.request(method, &path, &[]).json(&body);
    api.call::<Value>(request).await.map(drop)
}

/// Waits for unfinished runs and reconciliations, which would otherwise seem to take as long as the clock's next jump.
async fn wait_until_idle(api: &Client) -> Result {
    let unfinished = query([("status", Some("pending,running".to_owned()))]);
    let latest = query([("limit", Some("1".to_owned()))]);
    let reconciliations = ["sources", "shop", "reconciliations"];
    loop {
        tokio::time::sleep(Duration::from_millis(4)).await;
        let runs = api.list::<Value>(&["runs", "count"], &unfinished).await?;
        if runs.value["count"] == 0 {
            let jobs = api.list::<Value>(&reconciliations, &latest).await?;
            if jobs.value["items"][0]["state"] != "running" {
                return Ok(());
            }
        }
    }
}
