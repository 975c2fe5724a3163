//! Every recorded delivery is accepted, with the right type and resource id.

use std::fs;
use std::path::{Path, PathBuf};

use rehook_model::config::SourceConfig;
use serde_json::Value;

use super::{Recording, generic_settings, samples};
use crate::harness::{App, Database, Delivery, text};
use crate::providers::{SECRET, source};

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(samples().join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn stem(file: &Path) -> &str {
    file.file_stem().unwrap().to_str().unwrap()
}

/// The id at `pointer`, without the `gid://shopify/Order/` that may lead it.
fn id_at(body: &[u8], pointer: &str) -> Option<String> {
    let body: Value = serde_json::from_slice(body).unwrap();
    match body.pointer(pointer)? {
        Value::Number(id) => Some(id.to_string()),
        Value::String(id) => id
            .rsplit('/')
            .next()
            .filter(|it| !it.is_empty())
            .map(str::to_owned),
        _ => None,
    }
}

#[track_caller]
fn accepted(app: &App, delivery: &Delivery, event_type: &str, resource: Option<String>) -> Value {
    let path = format!("/api/events/{}", app.deliver(delivery));
    let event = app.get(&path).ok();
    assert_eq!(event["type"], event_type);
    assert_eq!(
        event["resourceId"].as_str(),
        resource.as_deref(),
        "{event_type}"
    );
    assert_eq!(app.get(&format!("{path}/body")).body, delivery.body);
    event
}

/// The recordings' own secrets are unknown, so the delivery is signed again.
fn for_source(provider: &str, settings: &str, delivery: Delivery) -> Delivery {
    let config: SourceConfig =
        toml::from_str(&format!("provider = {provider:?}\n{settings}")).unwrap();
    let (mut headers, body) = (delivery.headers, delivery.body);
    headers.retain(|(name, _)| !name.starts_with("x-shopify-"));
    let mut signed = rehook_providers::Delivery { headers, body };
    let now = jiff::Timestamp::now().into();
    rehook_providers::provider(config.provider).sign(&config, &mut signed, SECRET, now);
    Delivery {
        source: provider.to_owned(),
        headers: signed.headers,
        body: signed.body,
    }
}

/// Where Shopify's samples have their resource's id, by the start of the topic. The first that fits counts.
const SHOPIFY_IDS: &[(&str, &[&str])] = &[
    (
        "app_purchases_one_time/",
        &["/app_purchase_one_time/admin_graphql_api_id"],
    ),
    (
        "app_subscriptions/",
        &["/app_subscription/admin_graphql_api_id"],
    ),
    (
        "collection_listings/",
        &["/collection_listing/collection_id"],
    ),
    (
        "company_contact_roles/",
        &["/company_contact/admin_graphql_api_id"],
    ),
    ("customers/data_request", &["/customer/id"]),
    ("customers/merge", &["/admin_graphql_api_customer_kept_id"]),
    ("customers/redact", &["/customer/id"]),
    ("customers_email_marketing_consent/", &["/customer_id"]),
    (
        "fulfillment_orders/fulfillment_request_submitted",
        &["/original_fulfillment_order/id"],
    ),
    (
        "fulfillment_orders/merged",
        &["/fulfillment_order_merges/fulfillment_order/id"],
    ),
    (
        "fulfillment_orders/moved",
        &["/original_fulfillment_order/id"],
    ),
    ("fulfillment_orders/", &["/fulfillment_order/id"]),
    ("inventory_levels/", &["/inventory_item_id", "/location_id"]),
    ("locales/", &["/locale"]),
    ("orders/edited", &["/order_edit/order_id"]),
    ("orders/shopify_protect", &["/order_id"]),
    ("product_feeds/full_sync", &["/productFeed/id"]),
    ("product_feeds/incremental_sync", &["/productFeed/id"]),
    ("product_listings/", &["/product_listing/product_id"]),
    (
        "scheduled_product_listings/",
        &["/scheduled_product_listing/product_id"],
    ),
    ("shop/redact", &["/shop_id"]),
    (
        "subscription_billing_cycle",
        &["/subscription_contract_id", "/cycle_index"],
    ),
];

fn shopify_id(topic: &str, body: &[u8]) -> Option<String> {
    let Some((_, places)) = SHOPIFY_IDS.iter().find(|it| topic.starts_with(it.0)) else {
        return id_at(body, "/id").or_else(|| id_at(body, "/admin_graphql_api_id"));
    };
    let parts = places.iter().map(|place| id_at(body, place).unwrap());
    Some(parts.collect::<Vec<_>>().join(":"))
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn every_shopify_sample_is_accepted_with_its_type_and_resource() {
    let app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    let mut events = Vec::new();
    for file in [
        files("shopify/webhooks-2024-10"),
        files("shopify/webhooks-2026-07"),
    ]
    .concat()
    {
        let sample = Recording::read(&file);
        let delivery = sample.delivery(sample.body.get());
        let event = accepted(
            &app,
            &delivery,
            &sample.topic,
            shopify_id(&sample.topic, &delivery.body),
        );
        assert_eq!(event["account"], sample.headers["x-shopify-shop-domain"]);
        events.push(event);
    }
    for file in files("shopify/compliance") {
        let (topic, body) = (stem(&file).replace('.', "/"), fs::read(&file).unwrap());
        events.push(accepted(
            &app,
            &Delivery::new(&topic, &body),
            &topic,
            shopify_id(&topic, &body),
        ));
    }
    app.settle();
    assert_eq!(app.count("status=succeeded"), 188);

    // Their bodies are empty, have a null id, or are about no one resource.
    events.retain(|event| event["resourceId"].is_null());
    let types: Vec<_> = events.iter().map(|event| text(&event["type"])).collect();
    assert_eq!(types.len(), 23, "{types:?}");
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn every_stripe_paddle_and_woocommerce_sample_is_accepted_with_its_type_and_resource() {
    let senders = [
        (
            "stripe",
            "stripe",
            String::new(),
            "/data/object/id",
            Some("/id"),
            8,
        ),
        (
            "paddle",
            "generic",
            generic_settings("paddle"),
            "/data/id",
            Some("/event_id"),
            1,
        ),
        (
            "woocommerce",
            "generic",
            generic_settings("woocommerce"),
            "/id",
            None,
            1,
        ),
    ];
    for (folder, provider, settings, resource, delivery_id, count) in senders {
        let app = App::serve(
            Database::Sqlite,
            &source(provider, provider, &settings),
            &[],
        );
        for file in files(folder) {
            let sample = Recording::read(&file);
            let delivery = for_source(provider, &settings, sample.delivery(sample.body.get()));
            let resource = id_at(&delivery.body, resource).unwrap();
            let event = accepted(&app, &delivery, &sample.topic, Some(resource));
            let delivery_id = delivery_id.map(|place| id_at(&delivery.body, place).unwrap());
            assert_eq!(event["providerId"].as_str(), delivery_id.as_deref());
        }
        assert_eq!(app.list("/api/events", "").len(), count);
    }
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn every_github_sample_is_accepted_with_its_type_and_resource_as_json_and_as_a_form() {
    let app = App::serve(Database::Sqlite, &source("github", "github", ""), &[]);
    for file in files("github/webhooks") {
        let (event_type, json) = (stem(&file), fs::read(&file).unwrap());
        let event = event_type.split('.').next().unwrap();
        let subject = match event {
            "issues" => "issue",
            "issue_comment" => "comment",
            "ping" => "hook",
            "push" | "star" => "repository",
            other => other,
        };
        let resource = id_at(&json, &format!("/{subject}/id")).unwrap();
        let escaped: String = url::form_urlencoded::byte_serialize(&json).collect();
        let form = Delivery::new("", format!("payload={escaped}"))
            .header("content-type", "application/x-www-form-urlencoded");
        for delivery in [Delivery::new("", &json), form] {
            let delivery = for_source("github", "", delivery.header("x-github-event", event));
            accepted(&app, &delivery, event_type, Some(resource.clone()));
        }
    }
    assert_eq!(app.list("/api/events", "").len(), 20);
}
