//! Classic webhooks: a topic such as `orders/create`, and the resource as the REST API shows it.

use rehook_model::event::{Carries, Facts};

use super::{Format, plain_id};
use crate::Delivery;
use crate::body::{find, leading_id, members, scalar, time};

pub(super) const FORMAT: Format = Format {
    signature: "x-shopify-hmac-sha256",
    topic: "x-shopify-topic",
    shop: "x-shopify-shop-domain",
    api_version: "x-shopify-api-version",
    delivery_id: "x-shopify-webhook-id",
    triggered_at: "x-shopify-triggered-at",
};

pub(super) fn describe(delivery: &Delivery, json: &[u8]) -> Facts {
    let facts = FORMAT.facts(delivery);
    let topic = facts.event_type.as_str();
    let (kind, action) = topic.split_once('/').unwrap_or((topic, ""));
    let carries = match action {
        // The body of returns/update lists only what changed.
        "update" | "updated" if kind != "returns" => Carries::WholeState,
        "delete" => Carries::Deletion,
        _ => Carries::Occurrence,
    };
    let is_whole = carries == Carries::WholeState;
    // Most bodies begin with their id, and only a whole state needs anything more.
    let (id, updated_at) = match plain_id(leading_id(json)).filter(|_| !is_whole) {
        Some(id) => (Some(id), None),
        None => {
            let [id, gid, updated_at] = members(json, ["id", "admin_graphql_api_id", "updated_at"]);
            let id = plain_id(id).or_else(|| plain_id(gid));
            (id, time(updated_at).filter(|_| is_whole))
        }
    };
    let id = joined_id(kind, json).or(id).or_else(|| {
        let mut pointers = id_pointers(kind).iter();
        pointers.find_map(|pointer| plain_id(find(json, pointer)))
    });
    Facts {
        resource_kind: Some(kind.to_owned()),
        resource_id: id,
        occurred_at: facts.occurred_at.or(updated_at),
        version_at: updated_at.or(facts.version_at),
        carries,
        ..facts
    }
}

/// Returns the id of a resource that is identified by two fields together.
fn joined_id(kind: &str, json: &[u8]) -> Option<String> {
    let keys = match kind {
        "inventory_levels" => ["inventory_item_id", "location_id"],
        "subscription_billing_cycles" | "subscription_billing_cycle_edits" => {
            ["subscription_contract_id", "cycle_index"]
        }
        _ => return None,
    };
    let [first, second] = members(json, keys);
    Some(format!("{}:{}", scalar(first)?, scalar(second)?))
}

/// Returns where the id may be in a body that wraps its resource, or only refers to it.
fn id_pointers(kind: &str) -> &'static [&'static str] {
    match kind {
        "orders" => &["/order_edit/order_id", "/order_id"],
        "fulfillment_orders" => &[
            "/fulfillment_order/id",
            "/original_fulfillment_order/id",
            "/fulfillment_order_merges/fulfillment_order/id",
        ],
        "product_listings" => &["/product_listing/product_id"],
        "scheduled_product_listings" => &["/scheduled_product_listing/product_id"],
        "collection_listings" => &["/collection_listing/collection_id"],
        "product_feeds" => &["/productFeed/id"],
        "app_subscriptions" => &["/app_subscription/admin_graphql_api_id"],
        "app_purchases_one_time" => &["/app_purchase_one_time/admin_graphql_api_id"],
        "customers" => &["/customer/id", "/admin_graphql_api_customer_kept_id"],
        "customers_email_marketing_consent" => &["/customer_id"],
        "company_contact_roles" => &["/company_contact/admin_graphql_api_id"],
        "locales" => &["/locale"],
        "shop" => &["/shop_id"],
        _ => &[],
    }
}
