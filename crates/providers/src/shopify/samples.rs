//! Small made-up bodies in Shopify's shapes.

use heck::ToLowerCamelCase;
use rehook_model::Time;
use serde_json::{Value, json};

pub(super) const HANDLE: &str = "sample";

fn random_id() -> u64 {
    rand::random_range(5_000_000_000_000..6_000_000_000_000)
}

pub(super) fn events_body(topic: &str, action: &str) -> Value {
    let field = topic.to_lower_camel_case();
    let gid = format!("gid://shopify/{topic}/{}", random_id());
    let updated = (action == "update").then(|| format!("{field}[id: '{gid}'].title"));
    json!({
        "topic": topic, "action": action, "handle": HANDLE,
        "fields_changed": { "added": [], "updated": updated.as_slice(), "removed": [] },
        "query_variables": { format!("{field}Id"): gid },
    })
}

pub(super) fn classic_body(topic: &str, now: Time) -> Value {
    let (kind, action) = topic.split_once('/').unwrap_or((topic, ""));
    let id = random_id();
    let gid = |name: &str| format!("gid://shopify/{name}/{id}");
    let email = "buyer@example.com";
    match kind {
        _ if action == "delete" => json!({ "id": id }),
        "orders" if action == "edited" => {
            json!({ "order_edit": { "id": id + 1, "order_id": id, "created_at": now } })
        }
        "fulfillment_orders" => {
            json!({ "fulfillment_order": { "id": gid("FulfillmentOrder"), "status": "open" } })
        }
        "product_listings" => {
            json!({ "product_listing": { "product_id": id, "title": "Canvas bag", "updated_at": now } })
        }
        "orders" => json!({
            "id": id, "admin_graphql_api_id": gid("Order"), "name": "#1001", "order_number": 1001,
            "email": email, "created_at": now, "updated_at": now, "currency": "USD", "total_price": "59.00",
            "financial_status": "paid", "fulfillment_status": null, "tags": "",
            "customer": { "id": id + 1, "email": email },
            "shipping_address": { "address1": "1 Example Street", "city": "Portland", "zip": "97201", "country_code": "US" },
            "line_items": [{ "id": id + 2, "title": "Canvas bag", "sku": "BAG-1", "quantity": 2, "price": "29.50" }],
        }),
        "products" => json!({
            "id": id, "admin_graphql_api_id": gid("Product"), "title": "Canvas bag", "handle": "canvas-bag",
            "status": "active", "tags": "", "created_at": now, "updated_at": now,
            "variants": [{ "id": id + 1, "product_id": id, "sku": "BAG-1", "price": "29.50" }],
        }),
        "customers" => json!({
            "id": id, "admin_graphql_api_id": gid("Customer"), "email": email, "state": "enabled",
            "created_at": now, "updated_at": now,
        }),
        "inventory_levels" => {
            json!({ "inventory_item_id": id, "location_id": id + 1, "available": 12, "updated_at": now })
        }
        _ => json!({ "id": id, "created_at": now, "updated_at": now }),
    }
}
