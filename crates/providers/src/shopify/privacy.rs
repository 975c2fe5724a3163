//! Shopify's requests to erase a customer or a shop, and whom a delivery is about.

use std::collections::BTreeMap;

use rehook_model::event::{Facts, Mention, Redaction};
use serde_json::value::RawValue;

use super::{events, plain_id};
use crate::Delivery;
use crate::body::{members, members_of, scalar};
use crate::content::Content;

const CUSTOMERS: &str = "customers";
const ORDERS: &str = "orders";
const EMAIL: &str = "email";
/// The most common kinds that never belong to a customer. `shop` has an `email`, which is its owner's.
const IMPERSONAL: [&str; 6] = [
    "products",
    "collections",
    "inventory_items",
    "inventory_levels",
    "shop",
    "app",
];

fn mention(kind: &str, id: Option<String>) -> Option<Mention> {
    let kind = kind.to_owned();
    id.map(|id| Mention { kind, id })
}

fn email(value: Option<&RawValue>) -> Option<Mention> {
    let address = scalar(value).map(|it| it.trim().to_lowercase());
    mention(EMAIL, address.filter(|it| it.contains('@')))
}

/// Reads an erasure request. The body must agree with the topic and the shop, because only the body
/// is signed: any signed body could be sent again with other headers.
pub(super) fn redaction(delivery: &Delivery, facts: &Facts) -> Option<Redaction> {
    let topic = facts.event_type.as_str();
    if !matches!(topic, "shop/redact" | "customers/redact") {
        return None;
    }
    let json = Content::of(delivery).bytes;
    let body: BTreeMap<String, &RawValue> = serde_json::from_slice(&json).ok()?;
    let field = |name: &str| body.get(name).copied();
    let shop = scalar(field("shop_domain"))?;
    if scalar(field("shop_id")).is_none() || !shop.eq_ignore_ascii_case(facts.account.as_ref()?) {
        return None;
    }
    if topic == "shop/redact" {
        // Every other compliance body begins with the same two fields.
        return (body.len() == 2).then_some(Redaction::Account);
    }
    if body.contains_key("data_request") || body.contains_key("orders_requested") {
        return None;
    }
    let orders: Vec<&RawValue> = serde_json::from_str(field("orders_to_redact")?.get()).ok()?;
    let [id, address] = members_of(Some(field("customer")?), ["id", EMAIL]);
    let orders = orders
        .into_iter()
        .map(|id| mention(ORDERS, plain_id(Some(id))));
    let person = [mention(CUSTOMERS, plain_id(id)), email(address)];
    Some(Redaction::Person(orders.chain(person).flatten().collect()))
}

pub(super) fn kind_of(event_type: &str) -> String {
    let topic = event_type.split('/').next().unwrap_or_default();
    match topic {
        "customers_email_marketing_consent" | "customers_marketing_consent" => CUSTOMERS.to_owned(),
        _ if topic.starts_with(char::is_uppercase) => events::classic_kind(topic),
        _ => topic.to_owned(),
    }
}

/// Reads `gid://shopify/Order/1`.
pub(super) fn resource_named(text: &str) -> Option<Mention> {
    let (name, id) = text.strip_prefix("gid://shopify/")?.split_once('/')?;
    let id = id.split('?').next().filter(|id| !id.is_empty());
    mention(&events::classic_kind(name), id.map(str::to_owned))
}

pub(super) fn may_have_owners(event_type: &str) -> bool {
    !IMPERSONAL.contains(&kind_of(event_type).as_str())
}

/// The customer and the order that a delivery's resource belongs to.
pub(super) fn owners(delivery: &Delivery) -> Vec<Mention> {
    let json = Content::of(delivery).bytes;
    let mut found = Vec::new();
    add_owners(&json, &mut found);
    // Events, and a few classic topics, wrap the resource.
    let [data, variables, fulfillment_order] =
        members(&json, ["data", "query_variables", "fulfillment_order"]);
    let queried: BTreeMap<String, &RawValue> = data
        .and_then(|data| serde_json::from_str(data.get()).ok())
        .unwrap_or_default();
    let wrappers = [data, variables, fulfillment_order].into_iter().flatten();
    for inner in wrappers.chain(queried.into_values()) {
        add_owners(inner.get().as_bytes(), &mut found);
    }
    found
}

fn add_owners(json: &[u8], found: &mut Vec<Mention>) {
    let keys = [
        "customer",
        "order",
        "customer_id",
        "customerId",
        "order_id",
        "orderId",
        EMAIL,
        "contact_email",
    ];
    let [customer, order, ids @ .., own_email, contact_email] = members(json, keys);
    let [customer_id, customer_email] = members_of(customer, ["id", EMAIL]);
    let [order_id] = members_of(order, ["id"]);
    for (kind, ids) in [
        (CUSTOMERS, [customer_id, ids[0], ids[1]]),
        (ORDERS, [order_id, ids[2], ids[3]]),
    ] {
        found.extend(ids.into_iter().filter_map(|id| mention(kind, plain_id(id))));
    }
    let addresses = [own_email, contact_email, customer_email];
    found.extend(addresses.into_iter().filter_map(email));
}
