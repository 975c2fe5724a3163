//! Shopify's Events format: a topic such as `Product`, an action, and the result of the app's own query.

use heck::{ToLowerCamelCase, ToSnakeCase};
use rehook_model::event::{Carries, Facts};

use super::{Format, classic, plain_id, samples};
use crate::body::{members, members_of, scalar, time};
use crate::content::Content;
use crate::{Delivery, Draft, Stub, headers};

const ACTION: &str = "shopify-action";

pub(super) const FORMAT: Format = Format {
    signature: "shopify-hmac-sha256",
    topic: "shopify-topic",
    shop: "shopify-shop-domain",
    api_version: "shopify-api-version",
    delivery_id: "shopify-webhook-id",
    triggered_at: "shopify-triggered-at",
};

/// As in Shopify's SDK, this format's signature is looked for first. The topic decides for an unsigned delivery.
pub(super) fn is_format_of(delivery: &Delivery) -> bool {
    let has = |name| headers::first(delivery, name).is_some();
    has(FORMAT.signature) || (has(FORMAT.topic) && !has(classic::FORMAT.signature))
}

/// The topic and action of a type such as `Product/update`. No classic topic begins with a capital.
pub(super) fn split_type(event_type: &str) -> Option<(&str, &str)> {
    let is_ours = event_type.starts_with(|first: char| first.is_ascii_uppercase());
    event_type.split_once('/').filter(|_| is_ours)
}

pub(super) fn describe(delivery: &Delivery, json: &[u8]) -> Facts {
    let facts = FORMAT.facts(delivery);
    let topic = facts.event_type.as_str();
    let [action, variables, data] = members(json, ["action", "query_variables", "data"]);
    let action = headers::text(delivery, ACTION).or_else(|| scalar(action));
    let field = topic.to_lower_camel_case();
    let [variable] = members_of(variables, [&format!("{field}Id")]);
    let queried = || members_of(members_of(data, [&field])[0], ["id"])[0];
    Facts {
        resource_kind: Some(classic_kind(topic)),
        resource_id: plain_id(variable).or_else(|| plain_id(queried())),
        // An update holds only what its query asked for, so it is never a whole state.
        carries: match action.as_deref() {
            Some("delete") => Carries::Deletion,
            _ => Carries::Occurrence,
        },
        event_type: action.map_or_else(|| topic.to_owned(), |it| format!("{topic}/{it}")),
        ..facts
    }
}

/// Maps `Product` to `products`, so that a resource has the same kind in both formats.
pub(super) fn classic_kind(topic: &str) -> String {
    let singular = topic.to_snake_case();
    match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{singular}s"),
    }
}

pub(super) fn stub(delivery: &Delivery) -> Option<Stub> {
    let json = is_format_of(delivery).then(|| Content::of(delivery).bytes)?;
    let [url, expires_at] = members(&json, ["payload_url", "expires_at"]);
    Some(Stub {
        url: scalar(url)?,
        expires_at: time(expires_at),
    })
}

/// Composes a delivery in this format, or returns `None` if the draft's type is a classic one.
pub(super) fn compose(draft: &Draft<'_>) -> Option<Delivery> {
    let (topic, action) = split_type(draft.event_type)?;
    let mut delivery = FORMAT.compose(draft, topic);
    delivery.set_header(ACTION, action);
    delivery.set_header("shopify-handle", samples::HANDLE);
    Some(delivery)
}
