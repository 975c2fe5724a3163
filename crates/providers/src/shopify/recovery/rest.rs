//! Orders and customers by REST, which is closer to a webhook's body, where the app may use it.
//!
//! REST is never the last word: whatever it does not give is asked of GraphQL.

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
    order
        .get_mut("customer")
        .into_iter()
        .for_each(trim_customer);
}

/// The bodies that could be had, by their GraphQL ids.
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
    // A dead token says nothing about REST.
    if found
        .as_ref()
        .is_err_and(|it| it.kind == FailureKind::Refused && it.code == "http_error")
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
