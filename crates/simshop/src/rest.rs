//! Records in the shape of webhooks and the REST API, with their main fields only.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::graph::level_gid;
use crate::records::{Kind, Part, Record, TIME_ZONE, UNIT_PRICE, gid, merge};
use crate::state::State;

fn local(at: Timestamp) -> String {
    let zoned = at.in_tz(TIME_ZONE);
    zoned.map_or_else(|_| at.to_string(), |it| it.strftime("%FT%T%:z").to_string())
}

fn head(type_name: &str, id: u64, created: Timestamp) -> Value {
    json!({ "id": id, "admin_graphql_api_id": gid(type_name, id), "created_at": local(created) })
}

pub(crate) fn refund(order: &Record, part: &Part) -> Value {
    let rest = json!({ "order_id": order.id });
    merge(head("Refund", part.id, part.created), &rest)
}

pub(crate) fn fulfillment(order: &Record, part: &Part) -> Value {
    let rest =
        json!({ "order_id": order.id, "status": "success", "updated_at": local(part.updated) });
    merge(head("Fulfillment", part.id, part.created), &rest)
}

fn order(it: &Record) -> Value {
    let line = |n| json!({ "id": n, "title": "Enamel mug", "sku": format!("MUG-{n}"), "quantity": 1, "price": format!("{UNIT_PRICE}.00") });
    json!({
        "name": format!("#{}", it.id % 1_000_000),
        "token": format!("{:x}", it.id),
        "email": it.email(),
        "shipping_address": {
            "name": format!("Customer {}", it.customer()),
            "address1": "1 Mill Lane", "city": "Albany", "zip": "12207", "country_code": "US",
        },
        "currency": "USD",
        "total_price": format!("{}.00", it.size * UNIT_PRICE),
        "financial_status": it.financial_status().to_lowercase(),
        "fulfillment_status": it.fulfillments.first().map(|_| "fulfilled"),
        "cancelled_at": it.cancelled.map(local),
        "tags": it.tags.join(", "),
        "line_items": (1..=it.size).map(line).collect::<Value>(),
        "refunds": it.refunds.iter().map(|part| refund(it, part)).collect::<Value>(),
        "fulfillments": it.fulfillments.iter().map(|part| fulfillment(it, part)).collect::<Value>(),
    })
}

/// A webhook's body.
pub(crate) fn body(it: &Record) -> Value {
    let (type_name, mut fields) = match it.kind {
        Kind::Order => ("Order", order(it)),
        Kind::Product => (
            "Product",
            json!({ "title": "Enamel mug", "status": "active", "tags": it.tags.join(", ") }),
        ),
        Kind::Customer => (
            "Customer",
            json!({ "first_name": "Customer", "email": it.email(), "currency": "USD" }),
        ),
        Kind::Deletion => return json!({ "id": it.id }),
        Kind::Level => {
            return json!({
                "inventory_item_id": it.item_id, "location_id": it.location_id, "available": it.size,
                "updated_at": local(it.updated), "admin_graphql_api_id": level_gid(it),
            });
        }
    };
    fields["updated_at"] = local(it.updated).into();
    merge(fields, &head(type_name, it.id, it.created))
}

/// Answers `orders.json` and `customers.json`, by `ids`.
pub(crate) fn answer(state: &State, resource: &str, query: &str) -> (u16, Value) {
    let (name, kind, extra) = match resource {
        "orders.json" => ("orders", Kind::Order, json!({ "checkout_id": 1 })),
        "customers.json" => (
            "customers",
            Kind::Customer,
            json!({ "tags": "", "orders_count": 1 }),
        ),
        _ => return (404, json!({ "errors": "Not Found" })),
    };
    if !state.allows_rest || state.access.lacks_for(name).is_some() {
        return (
            403,
            json!({ "errors": "This app may not use this REST resource." }),
        );
    }
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let takes_any = query.get("status").is_some_and(|it| it == "any");
    let limit = query.get("limit").and_then(|it| it.parse().ok());
    let ids = query.get("ids").into_iter().flat_map(|it| it.split(','));
    let found = ids
        .filter_map(|id| state.find(kind, id.parse().ok()?))
        .filter(|it| takes_any || (it.cancelled.is_none() && it.fulfillments.is_empty()))
        .take(limit.unwrap_or(50))
        .map(|it| merge(body(it), &extra));
    (200, json!({ name: found.collect::<Value>() }))
}
