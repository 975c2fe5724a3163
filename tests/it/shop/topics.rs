//! What each topic finds.

use rehook_providers::{Delivery, describe};
use rehook_simshop::Webhook;

use super::{Scanner, shopify};

/// Makes each recoverable topic happen once.
pub fn one_of_each(it: &Scanner) -> Vec<Webhook> {
    let shop = &it.shop;
    let [changed, cancelled, paid, shipped, refunded] =
        [-9; 5].map(|at| shop.create_order(it.at(at)).id);
    let [product, deleted] = [-9; 2].map(|at| shop.create_product(it.at(at)).id);
    let customer = shop.create_customer(it.at(-9)).id;
    let [fulfillment, fulfilled] = shop.fulfil_order(shipped, it.at(5));
    let all = vec![
        shop.create_order(it.at(1)),
        shop.update_order(changed, it.at(2)),
        shop.cancel_order(cancelled, it.at(3)),
        shop.pay_order(paid, it.at(4)),
        shop.update_fulfillment(fulfillment.id, it.at(6)),
        fulfillment,
        fulfilled,
        shop.refund_order(refunded, it.at(7)),
        shop.create_product(it.at(8)),
        shop.update_product(product, it.at(9)),
        shop.delete_product(deleted, it.at(10)),
        shop.create_customer(it.at(11)),
        shop.update_customer(customer, it.at(12)),
        shop.set_inventory(7, 3, 42, it.at(13)),
    ];
    // These move past the window, as orders that are worked on do.
    for order in [cancelled, paid, shipped, refunded] {
        shop.update_order(order, it.at(5_000));
    }
    all
}

#[test]
fn each_topic_is_recovered_as_the_fact_that_its_real_delivery_is() {
    for allows_rest in [false, true] {
        let it = Scanner::new();
        it.shop.allow_rest(allows_rest);
        for webhook in one_of_each(&it) {
            let headers = [
                ("x-shopify-topic", webhook.topic.into()),
                ("x-shopify-triggered-at", webhook.at.to_string()),
            ];
            let real = Delivery {
                headers: headers.map(|(name, value)| (name.to_owned(), value)).into(),
                body: webhook.body.into(),
            };
            let [(record, delivery)] = it.recover(webhook.topic).try_into().expect(webhook.topic);
            let [real, rebuilt] = [&real, &delivery].map(|one| describe(&it.access.source, one));
            for facts in [&real, &rebuilt] {
                assert_eq!(facts.event_type, record.event_type);
                assert_eq!(facts.resource_id, record.resource_id, "{}", webhook.topic);
                assert_eq!(
                    facts.occurred_at,
                    Some(record.occurred_at),
                    "{}",
                    webhook.topic
                );
                let is_update = webhook.topic.contains("/update");
                assert_eq!(facts.version_at.filter(|_| is_update), record.version_at);
            }
            assert_eq!(rebuilt.provider_id, Some(record.provider_id));
            assert_eq!(rebuilt.account.as_deref(), Some(it.shop.domain()));
            assert_eq!(delivery.header("x-shopify-api-version"), Some("2026-10"));
        }
        assert_eq!(it.shop.counters().too_costly, 0);
    }
}

#[test]
fn a_delivery_id_is_the_same_each_time_and_differs_by_version() {
    let it = Scanner::new();
    let order = it.orders(1)[0];
    let id = || {
        it.list("orders/updated", 0, 9)
            .unwrap()
            .remove(0)
            .provider_id
    };
    it.shop.update_order(order, it.at(1));
    let first = id();
    assert_eq!(id(), first);
    it.shop.update_order(order, it.at(2));
    assert_ne!(id(), first);
}

#[test]
fn an_order_that_was_only_created_shows_nothing_else() {
    let it = Scanner::new();
    it.orders(1);
    for action in ["updated", "paid", "cancelled", "fulfilled"] {
        assert_eq!(it.list(&format!("orders/{action}"), 0, 9).unwrap(), []);
    }
}

#[test]
fn a_payment_is_not_found_again_when_its_order_changes() {
    let it = Scanner::new();
    let order = it.orders(1)[0];
    it.shop.pay_order(order, it.at(1));
    it.shop.update_order(order, it.at(20));
    assert_eq!(it.list("orders/paid", 10, 30).unwrap(), []);
}

#[test]
fn what_went_or_changed_after_it_was_listed_is_not_fetched() {
    let it = Scanner::new();
    let orders = it.orders(3);
    for order in &orders {
        it.shop.update_order(*order, it.at(5));
    }
    let mut scan = it.begin("orders/updated", 0, 9).unwrap();
    let page = it.runtime.block_on(scan.next_page()).unwrap().unwrap();
    it.shop.delete_order(orders[0], it.at(20));
    it.shop.update_order(orders[1], it.at(20));
    let fetched = it.runtime.block_on(scan.fetch(&page)).unwrap();
    assert_eq!(
        fetched.iter().map(Option::is_some).collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[test]
fn a_type_with_no_records_is_refused_with_its_reason() {
    for (topic, reason) in [
        ("app/uninstalled", "does not prove an uninstall"),
        ("customers/redact", "compliance"),
        ("orders/edited", "what one edit changed"),
        ("orders/delete", "these deletions"),
        ("inventory_levels/connect", "only current levels"),
        ("carts/update", "orders/create, orders/updated"),
    ] {
        let said = shopify().check_type(topic).unwrap_err();
        assert!(said.contains(reason), "{topic}: {said}");
    }
}
