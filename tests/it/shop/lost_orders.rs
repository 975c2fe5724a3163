//! A shop that lost one order in twenty, reconciled by the real binary. The benchmark runs this too.

use jiff::{SignedDuration, Timestamp};
use rehook_simshop::{Counters, Fault, Shops};
use serde_json::{Value, json};

use crate::harness::{App, Database, Delivery, SECRET, at_once, follow, id, signature, sorted};

const SENDERS: usize = 16;

#[allow(dead_code, reason = "the benchmark reads the rest")]
pub struct Outcome {
    pub app: App,
    pub first: Value,
    /// The shop's, after the first reconciliation.
    pub counters: Counters,
    pub second: Value,
    pub second_cost: u64,
}

/// `per_second` is how fast the shop's bucket refills.
pub fn recover(database: Database, orders: i64, per_second: f64) -> Outcome {
    let shops = Shops::start().unwrap();
    let shop = shops.add("acme.myshopify.com");
    let (name, url, token) = (shop.domain(), shop.base_url(), shop.token());
    let account =
        format!("[sources.shop.accounts.'{name}']\nbase_url = '{url}'\naccess_token = '{token}'");
    let app = App::serve(
        database,
        &format!("{account}\n{}", App::forward("app", "")),
        &[],
    );

    let start = Timestamp::now() - SignedDuration::from_hours(48);
    let create = |n| {
        (
            n % 20 == 7,
            shop.create_order(start + SignedDuration::from_millis(n * 400)),
        )
    };
    let (lost, delivered): (Vec<_>, Vec<_>) = (0..orders).map(create).partition(|it| it.0);
    at_once(SENDERS, |sender| {
        for (_, webhook) in delivered.iter().skip(sender).step_by(SENDERS) {
            app.deliver(&Delivery::new(webhook.topic, &webhook.body));
        }
    });
    let wait_for_runs = |count| {
        follow(
            "the runs",
            || app.count("status=succeeded"),
            |it| *it >= count,
        )
    };
    wait_for_runs(delivered.len() as u64);
    app.receiver.forget();

    shop.set_budget(2_000.0, per_second);
    shop.fail_every(11, Fault::Throttled);
    shop.fail_every(13, Fault::ServerError);
    shop.fail_every(17, Fault::MalformedPage);
    shop.fail_every(53, Fault::IncompletePage);
    let reconcile = || {
        let request = json!({ "from": start - SignedDuration::from_secs(1), "types": ["orders/create"], "backfill": true });
        let begun = app.post("/api/sources/shop/reconciliations", request).ok();
        let look = || {
            (
                app.get(&format!("/api/reconciliations/{}", id(&begun)))
                    .ok(),
                shop.counters(),
            )
        };
        let (report, _) = follow("the reconciliation", look, |it| it.0["state"] != "running");
        assert_eq!(
            (&report["errors"], &report["checked"]),
            (&json!([]), &json!(orders)),
            "{report}"
        );
        report
    };
    let (first, counters) = (reconcile(), shop.counters());
    assert_eq!(first["recovered"], lost.len());
    wait_for_runs(orders as u64);
    let second = reconcile();
    assert_eq!(second["gaps"], 0);

    app.settle();
    let lost: Vec<_> = lost.iter().map(|it| it.1.id).collect();
    assert_eq!(sorted(app.receiver.orders("/app")), lost);
    for request in app.receiver.requests("/app") {
        assert_eq!(
            request.header("x-shopify-hmac-sha256"),
            signature(SECRET, &request.body)
        );
        for name in ["topic", "shop-domain", "api-version", "webhook-id"] {
            assert_ne!(request.header(&format!("x-shopify-{name}")), "");
        }
    }
    Outcome {
        app,
        first,
        counters,
        second,
        second_cost: shop.counters().cost - counters.cost,
    }
}
