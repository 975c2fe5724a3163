//! Subscriptions that vanish.

use rehook_providers::scan::Finding;
use rehook_simshop::{Fault, Subscription};
use serde_json::json;

use super::{Scanner, shopify};

pub const ADDRESS: &str = "https://hooks.example.com/in/shop";

pub fn check(it: &Scanner, address: Option<&str>) -> Vec<Finding> {
    let address = address.map(|it| it.parse().unwrap());
    it.runtime
        .block_on(shopify().check_subscriptions(&it.access, address.as_ref()))
        .unwrap()
}

fn declaring_orders() -> Scanner {
    Scanner::with(json!({ "subscriptions": ["orders/create"] }))
}

#[test]
fn only_a_declared_subscription_that_has_vanished_is_made_again() {
    let it = Scanner::with(json!({
        "subscriptions": ["orders/create", "orders/paid"],
        "reconcile": { "filter": { "orders/paid": "test:false" } },
    }));
    it.shop.subscribe("orders/create", ADDRESS);
    it.shop
        .subscribe("orders/paid", "https://elsewhere.example.com/in/shop");
    let [finding] = check(&it, Some(ADDRESS)).try_into().unwrap();
    assert_eq!(
        (finding.subject.as_str(), finding.is_repaired),
        ("orders/paid", true)
    );
    let made = Subscription {
        topic: "ORDERS_PAID".into(),
        uri: ADDRESS.into(),
        filter: Some("test:false".into()),
    };
    assert_eq!(it.shop.subscriptions()[2..], [made]);
    assert_eq!(check(&it, Some(ADDRESS)), []);
}

#[test]
fn a_source_that_declares_none_asks_nothing() {
    let it = Scanner::new();
    assert_eq!(check(&it, Some(ADDRESS)), []);
    assert_eq!(it.shop.counters().requests, 0);
}

#[test]
fn one_that_cannot_be_made_says_why() {
    let it = declaring_orders();
    for (address, reason) in [
        (None, "public_url"),
        (Some("http://hooks.example.com/in/shop"), "http://"),
    ] {
        let [finding] = check(&it, address).try_into().unwrap();
        assert!(
            !finding.is_repaired && finding.message.contains(reason),
            "{finding:?}"
        );
    }
    assert_eq!(it.shop.subscriptions(), []);
}

#[test]
fn one_whose_reply_was_lost_is_made_once() {
    let it = declaring_orders();
    it.shop.fail(Fault::MalformedPage, 1, 1);
    assert!(check(&it, Some(ADDRESS))[0].is_repaired);
    assert_eq!(it.shop.subscriptions().len(), 1);
}
