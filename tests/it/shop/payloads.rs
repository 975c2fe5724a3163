//! The bodies that are rebuilt.

use serde_json::{Value, json};

use super::Scanner;

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[test]
fn an_order_has_the_webhooks_forms_of_ids_times_and_money() {
    let it = Scanner::new();
    let real = it.shop.create_order(it.at(0));
    let rebuilt = it.body("orders/create");
    let real: Value = serde_json::from_str(&real.body).unwrap();
    assert!(real["id"].as_u64().unwrap() > 1 << 53);
    for key in [
        "id",
        "admin_graphql_api_id",
        "created_at",
        "total_price",
        "financial_status",
        "fulfillment_status",
        "tags",
        "currency",
    ] {
        assert_eq!(rebuilt[key], real[key], "{key}");
    }
    assert_eq!(
        rebuilt["total_price_set"]["shop_money"],
        json!({ "amount": "25.00", "currency_code": "USD" })
    );
    assert_eq!(rebuilt["line_items"][0]["grams"], 300);
    assert_eq!(rebuilt["shipping_address"]["address1"], "1 Mill Lane");
}

#[test]
fn a_discount_code_has_the_amount_that_it_took_off() {
    let it = Scanner::new();
    let set = |amount| json!({ "shopMoney": { "amount": amount, "currencyCode": "USD" } });
    let line = |amount| json!({ "discountAllocations": [{ "allocatedAmountSet": set(amount), "discountApplication": { "index": 0 } }] });
    let code = json!({
        "__typename": "DiscountCodeApplication", "index": 0, "code": "TEN", "targetType": "LINE_ITEM", "value": { "percentage": 10.0 },
    });
    let fields = json!({ "lineItems": [line("1.1"), line("2.2")], "discountApplications": [code] });
    it.shop.override_fields(it.orders(1)[0], fields);
    let order = it.body("orders/create");
    assert_eq!(
        order["discount_codes"],
        json!([{ "code": "TEN", "amount": "3.30", "type": "percentage" }])
    );
    assert_eq!(order["discount_applications"][0]["value"], "10.0");
    assert_eq!(
        order["line_items"][1]["discount_allocations"][0]["discount_application_index"],
        0
    );
}

#[test]
fn every_nested_page_is_read() {
    let it = Scanner::new();
    let order = it.orders(1)[0];
    it.shop.fulfil_order(order, it.at(1));
    it.shop.refund_order(order, it.at(2));
    it.shop.resize(order, 70);
    it.shop.resize(it.shop.create_product(it.at(0)).id, 260);
    it.shop.resize(it.shop.create_customer(it.at(0)).id, 30);

    let order = it.body("orders/create");
    for list in [
        "/line_items",
        "/fulfillments/0/line_items",
        "/refunds/0/refund_line_items",
    ] {
        let ids = order
            .pointer(list)
            .unwrap()
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_u64().unwrap());
        assert!(ids.eq(1..=70), "{list}");
    }
    assert_eq!(order["total_line_items_price"], "1750.00");
    assert_eq!(length(&it.body("products/create")["variants"]), 260);
    assert_eq!(length(&it.body("customers/create")["addresses"]), 30);
}

#[test]
fn an_app_that_may_read_only_orders_still_recovers_them() {
    let it = Scanner::new();
    it.shop.remove_scope("read_customers");
    it.shop.remove_scope("read_products");
    it.orders(1);
    let order = it.body("orders/create");
    assert_eq!(
        (&order["customer"], &order["total_price"]),
        (&Value::Null, &json!("25.00"))
    );
    assert_eq!(order["line_items"][0]["sku"], "MUG-1");
}

#[test]
fn rest_gives_the_webhooks_own_body_where_it_is_allowed() {
    let it = Scanner::new();
    it.shop.allow_rest(true);
    let order = it.shop.cancel_order(it.orders(1)[0], it.at(1));
    for real in [order, it.shop.create_customer(it.at(0))] {
        assert_eq!(
            it.body(real.topic),
            serde_json::from_str::<Value>(&real.body).unwrap()
        );
    }
}

#[test]
fn rest_is_not_asked_again_once_it_has_refused() {
    let it = Scanner::new();
    it.orders(1);
    assert_eq!(it.body("orders/create"), it.body("orders/create"));
    assert_eq!(it.shop.counters().rest_requests, 1);
}
