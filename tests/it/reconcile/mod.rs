//! Reconciliation, against simulated shops.

mod accounts;
mod erased;
mod faults;
mod late;
mod schedule;
mod windows;

use jiff::{SignedDuration, Timestamp};
use rehook_simshop::{Shop, Shops, Webhook};
use serde_json::{Value, json};

use crate::harness::{Answer, Api, App, Database, Delivery, HOUR, follow, id, sorted, time};

const ACME: &str = "acme.myshopify.com";
const START: &str = "/api/sources/shop/reconciliations";

/// An app that forwards everything from one shop to `/app`.
struct Scene {
    app: App,
    shop: Shop,
    shops: Shops,
    /// The first whole second after the shop was first seen.
    start: Timestamp,
}

fn config(shop: &Shop, settings: &str) -> String {
    let (url, token, hook) = (shop.base_url(), shop.token(), App::forward("app", ""));
    let account = format!("base_url = '{url}'\naccess_token = '{token}'");
    format!("{settings}\n[sources.shop.accounts.'{ACME}']\n{account}\n{hook}")
}

impl Scene {
    fn new(serve: impl FnOnce(&str) -> App, settings: &str) -> Self {
        let shops = Shops::start().unwrap();
        let shop = shops.add(ACME);
        let app = serve(&config(&shop, settings));
        let seen = time(&account(&app, ACME)["firstSeenAt"]);
        Self {
            start: Timestamp::from_second(seen.as_second() + 1).unwrap(),
            app,
            shop,
            shops,
        }
    }

    fn with_clock(database: Database, settings: &str) -> Self {
        Self::new(|config| App::with_clock(database, config, &[]), settings)
    }

    /// The shop was first seen an hour ago.
    fn an_hour_on(database: Database) -> Self {
        let scene = Self::with_clock(database, "");
        scene.app.advance(HOUR);
        scene
    }

    fn at(&self, seconds: i64) -> Timestamp {
        self.start + SignedDuration::from_secs(seconds)
    }

    /// One a second from `first`. None is delivered.
    fn orders(&self, first: i64, count: i64) -> Vec<Webhook> {
        let create = |second| self.shop.create_order(self.at(second));
        (first..first + count).map(create).collect()
    }
}

fn delivery(webhook: &Webhook) -> Delivery {
    let at = webhook.at.to_string();
    Delivery::new(webhook.topic, &webhook.body).header("x-shopify-triggered-at", &at)
}

fn ids(webhooks: &[Webhook]) -> Vec<u64> {
    sorted(webhooks.iter().map(|it| it.id).collect())
}

/// The ids of all that the app has been sent, once nothing more is on its way.
fn forwarded(app: &App) -> Vec<u64> {
    app.settle();
    sorted(app.receiver.orders("/app"))
}

fn account(api: &Api, name: &str) -> Value {
    api.get(&format!("/api/sources/shop/accounts/{name}")).ok()
}

fn put_account(api: &Api, name: &str, settings: Value) -> Answer {
    let path = format!("/api/sources/shop/accounts/{name}");
    api.send(api.authorized("PUT", &path).json(&settings))
}

fn complete_through(api: &Api, event_type: &str) -> Value {
    api.get("/api/sources/shop").ok()["completeThrough"][event_type].clone()
}

fn open_alerts(api: &Api) -> Vec<String> {
    let all = api.list("/api/alerts", "").into_iter();
    let open = all.filter(|it| it["clearedAt"].is_null());
    sorted(open.map(|it| it["kind"].as_str().unwrap().into()).collect())
}

fn show(api: &Api, report: &Value) -> Value {
    api.get(&format!("/api/reconciliations/{}", id(report)))
        .ok()
}

fn wait(api: &Api, report: &Value) -> Value {
    let progress = || {
        let now = show(api, report);
        (now["state"] != "running", tally(&now))
    };
    follow("the reconciliation to end", progress, |it| it.0);
    show(api, report)
}

fn reconcile(api: &Api, request: Value) -> Value {
    wait(api, &api.post(START, request).ok())
}

fn reconcile_orders(api: &Api) -> Value {
    reconcile(api, json!({ "types": ["orders/create"] }))
}

/// Checked, gaps, recovered.
fn tally(report: &Value) -> [u64; 3] {
    ["checked", "gaps", "recovered"].map(|key| report[key].as_u64().unwrap())
}
