//! Shopify's `customers/redact` and `shop/redact`.

use serde_json::{Value, json};

use super::{Erasing, OTHER_SHOP, SHOP, family, from, holds, marker};
use crate::harness::{
    App, Database, Delivery, Reply, SECRET, id, on_both_databases, signature, text, until,
};

on_both_databases!(
    a_customer_goes_with_their_orders_and_then_the_request_does,
    only_a_signed_body_of_the_right_shape_and_shop_erases,
    an_old_or_repeated_shop_redact_spares_what_came_after_it,
    each_uninstall_lets_one_more_shop_redact_count,
    a_failed_live_test_does_not_keep_a_customers_request,
);

fn serve(database: Database) -> App {
    let open = "[sources.open]\nprovider = \"shopify\"\nunsigned = true\n";
    App::serve(database, &(App::forward("main", "retry = []") + open), &[])
}

fn classic(topic: &str, body: Value) -> Delivery {
    Delivery::new(topic, body.to_string())
}

/// In the Events format.
fn update(topic: &str, id: u64) -> Delivery {
    let variable = format!("{}Id", topic.to_lowercase());
    let gid = format!("gid://shopify/{topic}/{id}");
    let delivery = classic("", json!({ "query_variables": { variable: gid } }));
    let signature = signature(SECRET, &delivery.body);
    delivery
        .header("shopify-hmac-sha256", &signature)
        .header("shopify-topic", topic)
        .header("shopify-action", "update")
        .header("shopify-shop-domain", SHOP)
}

fn shop_body() -> Value {
    json!({ "shop_id": 7, "shop_domain": SHOP })
}

fn customer_body(email: &str) -> Value {
    json!({ "shop_id": 7, "shop_domain": SHOP, "customer": { "id": 1, "email": email }, "orders_to_redact": [2] })
}

fn wait_for_erasures(app: &App, count: usize) {
    until("the erasures to end", || {
        let entries = app.list("/api/audit", "");
        entries.iter().filter(|it| it["action"] == "erase").count() >= count
    });
}

fn a_customer_goes_with_their_orders_and_then_the_request_does(database: Database) {
    let (app, email) = (serve(database), format!("{}@example.com", marker()));
    let cases = [
        (
            true,
            classic("customers/create", json!({ "id": 1, "email": email })),
        ),
        (true, Delivery::order(2)),
        (true, update("Order", 2)),
        (true, update("Customer", 1)),
        (
            true,
            classic("refunds/create", json!({ "id": 9, "order_id": 2 })),
        ),
        (
            true,
            classic("orders/create", json!({ "id": 3, "customer": { "id": 1 } })),
        ),
        (
            true,
            classic(
                "checkouts/create",
                json!({ "id": 4, "email": email.to_uppercase() }),
            ),
        ),
        (false, Delivery::order(1)),
        (false, update("Product", 2)),
        (false, classic("customers/create", json!({ "id": 2 }))),
        (
            false,
            classic("refunds/create", json!({ "id": 2, "order_id": 1 })),
        ),
        (false, from(OTHER_SHOP, Delivery::order(2))),
    ];
    let events = cases.each_ref().map(|(_, it)| app.deliver(it));
    let forged = classic("orders/paid", json!({ "id": 5, "email": email }));
    assert_eq!(app.offer(&forged.signed_with("another secret")).status, 401);
    app.settle();

    app.receiver.answer("/main", Reply::status(500));
    let run = app.start(&classic("customers/redact", customer_body(&email)));
    wait_for_erasures(&app, 1);
    let erased = events.each_ref().map(|event| app.is_erased(event));
    assert_eq!(erased, cases.map(|(goes, _)| goes));

    app.wait_for(&run, "failed");
    app.receiver.answer("/main", Reply::ok());
    app.retry(&run, json!({})).ok();
    app.wait_for(&run, "succeeded");
    let heard = app.receiver.requests("/main").pop().unwrap();
    assert_eq!(heard.json(), customer_body(&email));
    until("the request to go", || {
        !holds(&app.files(), email.as_bytes())
    });
    app.assert_gone(&email);
}

fn only_a_signed_body_of_the_right_shape_and_shop_erases(database: Database) {
    let app = serve(database);
    let kept = [
        Delivery::order(2),
        from(OTHER_SHOP, Delivery::order(2)),
        Delivery::order(2).to("open"),
    ];
    let kept = kept.map(|it| app.deliver(&it));
    let data_request = json!({
        "shop_id": 7, "shop_domain": SHOP, "customer": { "id": 1 }, "orders_requested": [2], "data_request": { "id": 3 },
    });
    let shop = json!({ "id": 7, "domain": SHOP, "myshopify_domain": SHOP });
    let customer = customer_body("buyer@example.com");
    for delivery in [
        classic("shop/redact", data_request.clone()),
        classic("customers/redact", data_request.clone()),
        classic("customers/data_request", data_request),
        classic("shop/redact", shop),
        classic("shop/redact", customer.clone()),
        classic("customers/redact", shop_body()),
        classic("shop/update", shop_body()),
        from(OTHER_SHOP, classic("shop/redact", shop_body())),
        from(OTHER_SHOP, classic("customers/redact", customer.clone())),
        classic("shop/redact", shop_body()).to("open"),
        classic("customers/redact", customer).to("open"),
    ] {
        app.deliver(&delivery);
    }
    let forged = classic("shop/redact", shop_body()).signed_with("another secret");
    assert_eq!(app.offer(&forged).status, 401);
    let by_api = json!({ "type": "shop/redact", "account": SHOP, "data": shop_body() });
    app.post("/api/hooks/main/runs", by_api).ok();

    // Erasures begin in the order in which they were asked for.
    let third = json!({ "shop_id": 8, "shop_domain": "third.myshopify.com" });
    let genuine = app.deliver(&from("third.myshopify.com", classic("shop/redact", third)));
    wait_for_erasures(&app, 1);
    let mut entries = app.list("/api/audit", "");
    entries.retain(|it| it["action"] == "erase");
    assert_eq!((entries.len(), &entries[0]["target"]), (1, &json!(genuine)));
    assert!(kept.iter().all(|event| !app.is_erased(event)));
}

fn an_old_or_repeated_shop_redact_spares_what_came_after_it(database: Database) {
    let app = serve(database);
    let at = |time: &str, it: Delivery| it.header("x-shopify-triggered-at", time);
    let redact = || classic("shop/redact", shop_body());
    let before = app.deliver(&at("2025-03-01T00:00:00Z", Delivery::order(1)));
    let after = app.deliver(&Delivery::order(2));
    let run = app.start(&at("2025-03-05T00:00:00Z", redact()));
    wait_for_erasures(&app, 1);
    app.wait_for(&run, "succeeded");
    assert!(app.is_erased(&before) && !app.is_erased(&after));

    app.deliver(&redact());
    assert_eq!(app.list("/api/audit", "")[0]["action"], "erase.skip");
    assert!(!app.is_erased(&after));

    app.deliver(&classic("app/uninstalled", json!({ "id": 7 })));
    app.deliver(&redact());
    wait_for_erasures(&app, 2);
    assert!(app.is_erased(&after));
}

fn each_uninstall_lets_one_more_shop_redact_count(database: Database) {
    let app = serve(database);
    let on = |day: u8, it: Delivery| {
        let time = format!("2025-03-{day:02}T00:00:00Z");
        app.deliver(&it.header("x-shopify-triggered-at", &time))
    };
    let uninstall = |day| on(day, classic("app/uninstalled", json!({ "id": 7 })));
    let redact = |day| on(day, classic("shop/redact", shop_body()));
    uninstall(1);
    redact(3);
    // Nothing was delivered while the app was installed again.
    let second = uninstall(5);
    redact(7);
    wait_for_erasures(&app, 2);
    assert!(app.is_erased(&second));

    // The app is back by the time that a late request arrives.
    let before = on(8, Delivery::order(1));
    uninstall(9);
    let after = on(12, Delivery::order(2));
    redact(11);
    wait_for_erasures(&app, 3);
    assert!(app.is_erased(&before) && !app.is_erased(&after));
    redact(13);
    assert_eq!(app.list("/api/audit", "")[0]["action"], "erase.skip");
}

fn a_failed_live_test_does_not_keep_a_customers_request(database: Database) {
    let app = family(database, r#"await post("/main", {});"#, "");
    app.receiver.answer("/main", Reply::status(422));
    let request = classic("customers/redact", customer_body("buyer@example.com"));
    let run = app.wait_for(&app.start(&request), "failed");
    let test = json!({ "eventId": run["eventId"], "live": true });
    app.post("/api/hooks/main/test", test).ok();
    app.settle();
    app.receiver.answer("/main", Reply::ok());
    app.retry(id(&run), json!({})).ok();
    until("the request to go", || app.is_erased(text(&run["eventId"])));
}
