//! The rate budget, and everything that goes wrong.

use std::time::Instant;

use rehook_simshop::{CLIENT_ID, CLIENT_SECRET, Fault};
use serde_json::json;

use super::Scanner;

#[test]
fn a_brief_fault_in_the_middle_loses_nothing() {
    let it = Scanner::new();
    let orders = it.orders(400);
    for fault in [
        Fault::ServerError,
        Fault::MalformedPage,
        Fault::IncompletePage,
        Fault::Throttled,
        Fault::TooManyRequests,
    ] {
        it.shop.fail(fault, 1, 1);
        assert_eq!(it.ids("orders/create", 0, 400), orders, "{fault:?}");
    }
    let counters = it.shop.counters();
    assert_eq!((counters.faults, counters.throttled), (5, 1));
}

#[test]
fn a_page_that_stays_malformed_is_an_error_and_not_the_end() {
    let it = Scanner::new();
    it.orders(400);
    it.shop.fail(Fault::IncompletePage, 1, 100);
    assert_eq!(
        it.list("orders/create", 0, 400).unwrap_err().code,
        "malformed_reply"
    );
}

#[test]
fn a_revoked_token_and_a_missing_scope_are_named() {
    let it = Scanner::new();
    it.shop.remove_scope("read_orders");
    let failure = it.list("orders/create", 0, 9).unwrap_err();
    assert_eq!(failure.code, "missing_scope");
    assert!(failure.message.contains("read_orders"));
    it.shop.revoke_token();
    let failure = it.list("products/create", 0, 9).unwrap_err();
    assert_eq!(failure.code, "shopify_auth");
    assert!(!failure.message.contains(&it.shop.token()));
}

#[test]
fn a_token_that_expires_in_the_middle_is_renewed() {
    let it =
        Scanner::with(json!({ "api": { "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET } }));
    it.orders(400);
    let mut scan = it.begin("orders/create", 0, 400).unwrap();
    let mut count = it
        .runtime
        .block_on(scan.next_page())
        .unwrap()
        .unwrap()
        .len();
    it.shop.expire_tokens();
    while let Some(page) = it.runtime.block_on(scan.next_page()).unwrap() {
        count += page.len();
    }
    assert_eq!((count, it.shop.counters().tokens_granted), (400, 2));
}

#[test]
fn credentials_go_to_no_account_that_is_not_a_shops_domain() {
    let mut it = Scanner::new();
    it.access.account = "acme.myshopify.com/x".to_owned();
    assert_eq!(
        it.list("orders/create", 0, 9).unwrap_err().code,
        "shopify_not_configured"
    );
}

#[test]
fn half_of_the_bucket_and_of_its_refill_is_left_to_the_app() {
    const PER_SECOND: f64 = 5_000.0;
    let (it, began) = (Scanner::new(), Instant::now());
    it.shop.set_budget(2_000.0, PER_SECOND);
    it.orders(40);
    assert_eq!(it.recover("orders/create").len(), 40);
    let counters = it.shop.counters();
    assert!(
        counters.deepest_draw <= 0.5 && counters.throttled == 0,
        "{counters:?}"
    );
    // A slow machine only makes this easier. The last query is paid for after it.
    let allowed = began.elapsed().as_secs_f64() * PER_SECOND / 2.0 + 1_000.0;
    assert!(counters.cost as f64 <= allowed, "{counters:?}");
}

#[test]
fn a_query_that_costs_too_much_is_made_smaller() {
    let it = Scanner::new();
    it.shop.set_budget(20_000.0, 1e6);
    it.list("orders/create", 0, 9).unwrap();
    let order = it.orders(1)[0];
    let refund = it.shop.refund_order(order, it.at(1));
    it.shop.set_cost_factor(3);
    assert_eq!(it.ids("refunds/create", 0, 9), [refund.id]);
    assert_eq!(it.shop.counters().too_costly, 1);
}
