//! Reading a window whole, and nothing outside it.

use std::time::Duration;

use serde_json::json;

use super::Scanner;

const DAY: i64 = 86_400;
/// More than Shopify will page through.
const TOO_MANY: i64 = 25_300;

fn unhurried() -> Scanner {
    let it = Scanner::new();
    it.shop.set_budget(20_000.0, 1e9);
    it
}

#[test]
fn a_window_includes_its_start_and_not_its_end() {
    let it = Scanner::new();
    assert_eq!(it.orders(5)[1..3], it.ids("orders/create", 1, 3));
}

#[test]
fn customers_matched_by_the_day_are_kept_to_the_window() {
    let it = Scanner::new();
    let customers = [1, 5, 9].map(|second| {
        let id = it.shop.create_customer(it.at(0)).id;
        it.shop.update_customer(id, it.at(second)).id
    });
    assert_eq!(it.ids("customers/update", 4, 6), [customers[1]]);
}

#[test]
fn a_window_beyond_the_cap_on_paging_is_read_once_and_whole() {
    let it = unhurried();
    let create = |n| it.shop.create_order(it.at(n / 7)).id;
    let orders: Vec<_> = (0..TOO_MANY).map(create).collect();
    assert!(it.ids("orders/create", 0, DAY) == orders);
}

#[test]
fn an_import_of_one_second_is_read_by_id() {
    let it = unhurried();
    let products: Vec<_> = (0..TOO_MANY)
        .map(|_| it.shop.create_product(it.at(0)).id)
        .collect();
    assert!(it.ids("products/create", 0, 1) == products);
}

#[test]
fn levels_are_read_at_every_location_and_in_halves_beyond_the_cap() {
    let it = unhurried();
    for item in 0..TOO_MANY {
        it.shop.set_inventory(item as u32, 1, 5, it.at(item));
    }
    it.shop.set_inventory(1, 2, 5, it.at(1));
    let levels = it.list("inventory_levels/update", 0, TOO_MANY).unwrap();
    let distinct: std::collections::HashSet<_> = levels.iter().map(|it| &it.resource_id).collect();
    assert_eq!([levels.len(), distinct.len()], [TOO_MANY as usize + 1; 2]);
}

#[test]
fn what_the_index_has_yet_to_see_is_found_by_a_later_scan() {
    let it = Scanner::new();
    let order = it.orders(1)[0];
    it.shop.update_order(order, it.at(5));
    it.shop.set_search_lag(Duration::from_secs(3_600));
    it.shop.update_order(order, it.at(15));
    // The index finds it by its earlier time, which it no longer has.
    assert_eq!(it.list("orders/updated", 0, 10).unwrap(), []);
    assert_eq!(it.list("orders/updated", 10, 20).unwrap(), []);
    it.shop.catch_up();
    assert_eq!(it.ids("orders/updated", 10, 20), [order]);
}

#[test]
fn a_filter_keeps_out_what_the_subscription_does() {
    let it =
        Scanner::with(json!({ "reconcile": { "filter": { "orders/create": "tag:wholesale" } } }));
    let orders = it.orders(3);
    it.shop.tag(orders[1], "wholesale");
    assert_eq!(it.ids("orders/create", 0, 9), [orders[1]]);
}

#[test]
fn a_filter_that_shopify_ignores_is_an_error() {
    let it =
        Scanner::with(json!({ "reconcile": { "filter": { "orders/create": "tags:wholesale" } } }));
    it.orders(3);
    let failure = it.list("orders/create", 0, 9).unwrap_err();
    assert_eq!(failure.code, "invalid_search");
    assert!(failure.message.contains("\"tags\""), "{}", failure.message);
}

#[test]
fn orders_older_than_60_days_need_their_scope() {
    let it = Scanner::new();
    let order = it.shop.create_order(it.at(-70 * DAY)).id;
    let failure = it.list("orders/create", -80 * DAY, 0).unwrap_err();
    assert_eq!(failure.code, "beyond_records");
    assert!(failure.message.contains("read_all_orders"));
    assert_eq!(it.list("products/create", -80 * DAY, 0).unwrap(), []);
    it.shop.grant_scope("read_all_orders");
    assert_eq!(it.ids("orders/create", -80 * DAY, 0), [order]);
}

#[test]
fn deletions_are_not_looked_for_beyond_the_logs_year() {
    let failure = Scanner::new()
        .list("products/delete", -400 * DAY, 0)
        .unwrap_err();
    assert_eq!(failure.code, "beyond_records");
}
