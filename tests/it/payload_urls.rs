//! Shopify's Events deliveries that are too large to send, and only point to their body.

use std::time::Duration;

use serde_json::json;

use crate::harness::{App, Database, Delivery, Reply, SECRET, on_both_databases, signature, until};

const BODY: &str = r#"{"topic":"Product","action":"update","query_variables":{"productId":"gid://shopify/Product/7"}}"#;

fn stub(url: &str) -> Delivery {
    let body = json!({ "topic": "Product", "action": "update", "payload_url": url, "payload_size_bytes": BODY.len(), "expires_at": "2100-01-01T00:00:00Z" }).to_string();
    let bare = Delivery {
        source: "shop".into(),
        headers: Vec::new(),
        body: body.clone().into(),
    };
    bare.header("shopify-hmac-sha256", &signature(SECRET, body.as_bytes()))
        .header("shopify-topic", "Product")
        .header("shopify-action", "update")
        .header("shopify-shop-domain", "acme.myshopify.com")
        .header("shopify-webhook-id", "one")
}

fn the_body_is_fetched_and_kept_even_across_a_failure_and_a_crash(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    app.receiver.answer("/blob", Reply::status(503));
    let delivery = stub(&format!("{}/blob?signature=1", app.receiver.url));
    let event = app.deliver(&delivery);
    assert_eq!(
        app.offer(&delivery).ok(),
        json!({ "id": event, "duplicate": true })
    );
    app.kill();
    app.receiver.answer("/blob", Reply::ok().body(BODY));
    app.restart();

    let sent = app.receiver.wait_for("/app", 1).remove(0);
    assert_eq!(
        (&sent.body[..], sent.header("rehook-event-id")),
        (BODY.as_bytes(), event.as_str())
    );
    assert_eq!(
        sent.header("shopify-hmac-sha256"),
        signature(SECRET, BODY.as_bytes())
    );
    assert_eq!(app.get(&format!("/api/events/{event}/body")).body, BODY);
    assert_eq!(app.count("resourceId=7&type=Product/update"), 1);
}

fn a_fetch_that_hangs_is_joined_by_a_second(database: Database) {
    let app = App::with_clock(database, &App::forward("app", ""), &[]);
    let replies = [Reply::status(503).held(), Reply::ok().body(BODY)];
    app.receiver.answer_in_turn("/blob", replies);
    app.deliver(&stub(&format!("{}/blob", app.receiver.url)));
    app.receiver.wait_for("/blob", 1);
    app.advance(Duration::from_secs(8));
    assert_eq!(app.receiver.wait_for("/app", 1)[0].body, BODY);
    assert_eq!(app.receiver.requests("/blob").len(), 2);
}

fn an_address_that_the_guard_refuses_leaves_the_stub_as_the_event(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    app.stop();
    app.folder.edit("rehook.toml", r#"["127.0.0.0/8"]"#, "[]");
    app.restart();
    let delivery = stub(&format!("{}/blob", app.receiver.url));
    app.deliver(&delivery);
    assert_eq!(app.receiver.wait_for("/app", 1)[0].body, delivery.body);
    assert_eq!(app.receiver.requests("/blob").len(), 0);
    app.output()
        .says("payload_url cannot be fetched")
        .says("egress_blocked");
}

fn a_stub_that_is_erased_never_becomes_an_event(database: Database) {
    for erasure in [
        json!({ "source": "shop", "account": "acme.myshopify.com" }),
        json!({ "source": "shop", "resourceId": "7" }),
    ] {
        let app = App::serve(database, &App::forward("app", ""), &[]);
        app.receiver.answer("/blob", Reply::status(503));
        let delivery = stub(&format!("{}/blob?signature=1", app.receiver.url));
        app.deliver(&delivery);
        app.post("/api/erasures", erasure).ok();
        app.receiver.answer("/blob", Reply::ok().body(BODY));
        until("the stub to go", || {
            let is_it = |bytes: &[u8]| bytes == b"/blob?signature=1";
            // An erasure of nothing empties SQLite's log.
            app.post(
                "/api/erasures",
                json!({ "source": "shop", "resourceId": "none" }),
            )
            .ok();
            !app.stored_bytes().windows(17).any(is_it)
        });
        assert_eq!(app.offer(&delivery).ok()["duplicate"], true);
        assert_eq!((app.list("/api/events", "").len(), app.count("")), (0, 0));
    }
}

on_both_databases!(
    a_fetch_that_hangs_is_joined_by_a_second,
    a_stub_that_is_erased_never_becomes_an_event,
    the_body_is_fetched_and_kept_even_across_a_failure_and_a_crash,
    an_address_that_the_guard_refuses_leaves_the_stub_as_the_event,
);
