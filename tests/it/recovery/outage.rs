//! Outages of a simulated shop's app.

use std::time::Duration;

use jiff::Timestamp;
use rehook_simshop::{Shop, Shops, Webhook};
use serde_json::json;

use super::{assert_sent_once, mend, outcomes, recover, unknown};
use crate::harness::{App, Database, Delivery, Reply, SECRET, on_both_databases, sorted, until};

const ROTATED: &str = "shpss_rotated";

/// A shop that has had an app for a moment.
struct Scene {
    app: App,
    shop: Shop,
    _shops: Shops,
}

impl Scene {
    fn new(database: Database) -> Self {
        let shops = Shops::start().unwrap();
        let shop = shops.add("acme.myshopify.com");
        shop.subscribe("orders/create", "https://hooks.example.com/in/shop");
        let config = format!(
            r#"subscriptions = ["orders/create"]
[sources.shop.accounts."acme.myshopify.com"]
access_token = "{}"
base_url = "{}"
[sources.shop.reconcile]
settle = "0s"
{}"#,
            shop.token(),
            shop.base_url(),
            App::forward("app", "retry = []"),
        );
        let mut app = App::serve(database, &config, &[]);
        app.stop();
        let public = "[server]\npublic_url = \"https://hooks.example.com\"";
        app.folder.edit("rehook.toml", "[server]", public);
        app.restart();
        // Shopify's times are whole seconds, and none may seem to be from before the first sight.
        std::thread::sleep(Duration::from_millis(1_100));
        Self {
            app,
            shop,
            _shops: shops,
        }
    }

    fn orders(&self, count: usize) -> Vec<Webhook> {
        let order = |_| self.shop.create_order(Timestamp::now());
        (0..count).map(order).collect()
    }

    /// 5 orders arrive and succeed, 30 meet a dead destination, 10 a secret that was rotated, and
    /// 15 a subscription that is gone. The destination and the secret are then mended.
    fn suffer(&self) -> Vec<u64> {
        let (app, orders) = (&self.app, self.orders(60));
        orders[..5]
            .iter()
            .for_each(|it| drop(app.deliver(&delivery(it))));
        app.settle();
        app.receiver.answer("/app", Reply::status(503));
        orders[5..35]
            .iter()
            .for_each(|it| drop(app.deliver(&delivery(it))));
        for order in &orders[35..45] {
            let refused = app.offer(&delivery(order).signed_with(ROTATED));
            refused.problem(401, "invalid_signature");
        }
        self.shop.delete_subscription("orders/create");
        app.settle();
        mend(app);
        sorted(orders[5..].iter().map(|it| it.id).collect())
    }

    fn deploy_the_new_secret(&self) {
        self.app.folder.edit("rehook.toml", SECRET, ROTATED);
        self.app.deploy(&[]);
    }
}

fn delivery(webhook: &Webhook) -> Delivery {
    Delivery::new(webhook.topic, &webhook.body)
}

fn one_recover_delivers_every_order_once_and_a_second_sends_nothing(database: Database) {
    let scene = Scene::new(database);
    let (app, owed) = (&scene.app, scene.suffer());
    scene.deploy_the_new_secret();
    let expected = json!({ "succeeded": 5, "retried": 30, "released": 10, "recovered": 15 });

    let first = app.rehook("recover --from 1h --to now --yes").succeeds();
    first
        .says("60 events in the window")
        .says("15 recovered from the provider");
    let first = app.list("/api/recoveries", "").remove(0);
    assert_eq!(outcomes(&first), expected);
    assert_eq!(unknown(&first), ["before_first_seen"]);
    assert_sent_once(app, owed);
    assert!(scene.shop.is_subscribed("orders/create"));
    assert_eq!(first["sources"][0]["subscriptions"][0]["repaired"], true);

    app.receiver.forget();
    let second = app.rehook("recover --from 1h --to now --yes --json");
    assert_eq!(outcomes(&second.succeeds().json()), expected);
    assert_sent_once(app, []);
}

fn a_dry_run_counts_what_would_be_done_and_changes_nothing(database: Database) {
    let scene = Scene::new(database);
    scene.suffer();
    let app = &scene.app;
    let everything = || {
        [
            "runs",
            "events",
            "batches",
            "alerts",
            "sources/shop/quarantine",
        ]
        .map(|list| app.list(&format!("/api/{list}"), ""))
    };
    let before = everything();
    let plan = app.rehook("recover --from 1h --to now --dry-run --json");
    let plan = plan.succeeds().says("nothing was changed").json();
    assert_eq!(
        outcomes(&plan),
        json!({ "succeeded": 5, "stillFailing": 30 })
    );
    assert_eq!(plan["hooks"][0]["retried"], 30);
    let source = &plan["sources"][0];
    assert_eq!(
        (&source["gaps"], &source["recovered"]),
        (&json!(25), &json!(0))
    );
    assert_eq!(source["quarantined"], 10);
    let after = everything();
    // Alerts come by themselves; one about gaps would be the dry run's.
    assert!(after[3].iter().all(|alert| alert["kind"] != "gaps_found"));
    assert_eq!((&before[..3], &before[4]), (&after[..3], &after[4]));
    assert!(!scene.shop.is_subscribed("orders/create"));
    assert_sent_once(app, []);
}

fn what_an_earlier_reconciliation_recovered_belongs_to_when_it_occurred(database: Database) {
    let scene = Scene::new(database);
    let from = (Timestamp::now() - Duration::from_secs(1)).to_string();
    let (app, missed) = (&scene.app, scene.orders(3));
    app.deliver(&delivery(&missed[0]));
    app.settle();
    let to = Timestamp::now().to_string();
    std::thread::sleep(Duration::from_millis(1_100));
    scene.orders(1);
    app.receiver.answer("/app", Reply::status(503));
    app.post("/api/sources/shop/reconciliations", json!({ "from": from }))
        .ok();
    until("the recovered to fail", || app.count("status=failed") == 3);
    mend(app);

    let done = recover(app, json!({ "to": to }));
    assert_eq!(outcomes(&done), json!({ "succeeded": 1, "recovered": 2 }));
    assert_sent_once(app, [missed[1].id, missed[2].id]);

    app.deliver(&delivery(&missed[1]));
    assert_eq!(
        outcomes(&recover(app, json!({}))),
        json!({ "succeeded": 1, "recovered": 3, "lateDuplicates": 1 })
    );
}

fn a_dead_token_and_a_type_without_records_are_told_and_the_rest_is_done(database: Database) {
    let scene = Scene::new(database);
    let app = &scene.app;
    scene.suffer();
    app.deliver(&Delivery::new("app/scopes_update", r#"{"id":1}"#));
    scene.shop.revoke_token();
    let done = app.rehook("recover --from 1h --to now --yes --json");
    let done = done.exits(1).json();
    assert_eq!(outcomes(&done), json!({ "succeeded": 6, "retried": 30 }));
    assert_eq!(
        unknown(&done),
        [
            "account_error",
            "still_quarantined",
            "type_not_reconciled",
            "before_first_seen"
        ]
    );
    assert_eq!(
        done["receipt"]["unknown"][0]["account"],
        "acme.myshopify.com"
    );
}

on_both_databases!(
    one_recover_delivers_every_order_once_and_a_second_sends_nothing,
    a_dry_run_counts_what_would_be_done_and_changes_nothing,
    what_an_earlier_reconciliation_recovered_belongs_to_when_it_occurred,
    a_dead_token_and_a_type_without_records_are_told_and_the_rest_is_done,
);
