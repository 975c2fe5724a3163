//! Two simulated shops, which take orders and deliver their webhooks.

use std::io;
use std::time::Duration;

use rehook_model::Time;
use rehook_model::config::SourceConfig;
use rehook_providers::{Draft, provider};
use rehook_simshop::{Shop, Shops};
use serde_json::{Value, json};
use url::Url;

use crate::client::http;
use crate::failure::Result;

pub const TOPIC: &str = "orders/create";
pub const OUTLET: &str = "demo-outlet.myshopify.com";
pub const NEW_SECRET: &str = "outlet-secret-2";
const MAIN: &str = "demo-store.myshopify.com";
const MAIN_SECRET: &str = "store-secret-1";
const OLD_SECRET: &str = "outlet-secret-1";
const ITEM_COUNTS: [u64; 7] = [1, 2, 1, 3, 1, 1, 4];

pub struct Merchant {
    main: Shop,
    outlet: Shop,
    outlet_secret: &'static str,
    orders: usize,
    _server: Shops,
}

impl Merchant {
    pub fn start() -> io::Result<Self> {
        let server = Shops::start()?;
        let main = server.add(MAIN);
        let outlet = server.add(OUTLET);
        outlet.skip_ids(3_000);
        Ok(Self {
            main,
            outlet,
            outlet_secret: OLD_SECRET,
            orders: 0,
            _server: server,
        })
    }

    /// Subscribes both shops, and returns the settings of a source for them.
    pub fn connect(&self, address: &Url) -> Value {
        let account = |shop: &Shop| {
            shop.subscribe(TOPIC, address.as_str());
            // Searches miss each order until `take_order` has delivered it.
            shop.set_search_lag(Duration::from_secs(3_600));
            json!({ "accessToken": shop.token(), "baseUrl": shop.base_url() })
        };
        json!({
            "provider": "shopify",
            "secrets": [MAIN_SECRET, OLD_SECRET],
            "accounts": { MAIN: account(&self.main), OUTLET: account(&self.outlet) },
        })
    }

    pub fn rotate_outlet_secret(&mut self) {
        self.outlet_secret = NEW_SECRET;
    }

    pub fn drop_outlet_subscription(&self) {
        self.outlet.delete_subscription(TOPIC);
    }

    /// Creates an order and delivers it to the shop's subscriptions, if any. Every third order is the outlet's.
    pub async fn take_order(&mut self, now: Time) -> Result {
        self.orders += 1;
        let (shop, secret) = match self.orders % 3 {
            0 => (&self.outlet, self.outlet_secret),
            _ => (&self.main, MAIN_SECRET),
        };
        let items = ITEM_COUNTS[self.orders % ITEM_COUNTS.len()];
        let order = shop.create_order_of(items, now.timestamp());
        let draft = Draft {
            event_type: order.topic,
            account: Some(shop.domain()),
            body: order.body.into(),
            now,
        };
        for subscription in shop.subscriptions() {
            deliver(draft.clone(), secret, &subscription.uri).await?;
        }
        // Only now can a reconciliation find the order, so none overtakes its delivery.
        shop.catch_up();
        Ok(())
    }
}

/// Signs and sends a delivery once. A refusal is not an error.
async fn deliver(draft: Draft<'_>, secret: &str, address: &str) -> Result {
    let source = serde_json::from_value::<SourceConfig>(json!({ "provider": "shopify" }));
    let source = source.map_err(|error| format!("cannot sign a delivery: {error}"))?;
    let shopify = provider(source.provider);
    let now = draft.now;
    let mut delivery = shopify.compose(&source, draft);
    shopify.sign(&source, &mut delivery, secret, now);
    let url = http::parse_url("the subscription", address)?;
    http::send(http::delivery(&url, &delivery.headers, delivery.body)?).await?;
    Ok(())
}
