//! Fetches orders and customers by REST, if the app may use it, because that is closer to a webhook's body.
//!
//! Any record that REST does not return is then fetched by GraphQL.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use rehook_model::journal::FailureKind;
use serde_json::Value;

use super::payload::digits;
use super::session::{LARGEST_PAGE, Session};
use super::topic::Topic;
use crate::scan::Record;

const NOT_IN_A_CUSTOMER_WEBHOOK: [&str; 7] = [
    "tags",
    "orders_count",
    "total_spent",
    "last_order_id",
    "last_order_name",
    "email_marketing_consent",
    "sms_marketing_consent",
];

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn trim_customer(customer: &mut Value) {
    remove(customer, &NOT_IN_A_CUSTOMER_WEBHOOK);
}

fn trim_order(order: &mut Value) {
    remove(order, &["checkout_id"]);
    if let Some(customer) = order.get_mut("customer") {
        trim_customer(customer);
    }
}

/// Returns the bodies that REST provides, keyed by their GraphQL ids.
pub(super) async fn bodies(
    session: &Session,
    topic: Topic,
    gaps: &[Record],
) -> HashMap<String, Value> {
    let (list, status, trim): (_, _, fn(&mut Value)) = match topic.name.split('/').next() {
        // Only open orders are given unless the status is named.
        Some("orders") => ("orders", "&status=any", trim_order),
        Some("customers") => ("customers", "", trim_customer),
        _ => return HashMap::new(),
    };
    let admin = &session.admin;
    if gaps.is_empty() || admin.refuses_rest.load(Ordering::Relaxed) {
        return HashMap::new();
    }
    let ids: Vec<&str> = gaps
        .iter()
        .filter_map(|it| it.resource_id.as_deref())
        .collect();
    let path = format!(
        "{list}.json?ids={}&limit={LARGEST_PAGE}{status}",
        ids.join(",")
    );
    let found = async { session.rest_list(&admin.rest_url(&path)?, list).await }.await;
    // Only an HTTP refusal turns REST off. A revoked token has another code, and says nothing about REST.
    if let Err(failure) = &found
        && failure.kind == FailureKind::Refused
        && failure.code == "http_error"
    {
        admin.refuses_rest.store(true, Ordering::Relaxed);
    }
    let keyed = |mut body: Value| {
        trim(&mut body);
        let gid = &body["admin_graphql_api_id"];
        let key = gid
            .as_str()
            .filter(|_| digits(gid) == body["id"].as_u64())?;
        Some((key.to_owned(), body))
    };
    found.into_iter().flatten().filter_map(keyed).collect()
}
