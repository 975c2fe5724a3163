//! Recreates the subscriptions that Shopify deleted after failed deliveries.
//!
//! Only those that the source declares are recreated. The API never lists the subscriptions in an app's
//! own config, and a copy of one would double its deliveries.

use rehook_model::journal::Failure;
use serde_json::{Value, json};
use url::Url;

use super::payload::items;
use super::session::Session;
use crate::scan::{Access, Finding};
use crate::shopify::graphql::messages;

const LIST: &str = "query($first: Int!, $after: String) {
  webhookSubscriptions(first: $first, after: $after) { nodes { topic uri } pageInfo { hasNextPage endCursor } }
}";
const CREATE: &str =
    "mutation($topic: WebhookSubscriptionTopic!, $subscription: WebhookSubscriptionInput!) {
  webhookSubscriptionCreate(topic: $topic, webhookSubscription: $subscription) {
    webhookSubscription { id } userErrors { message }
  }
}";

fn enum_value(topic: &str) -> String {
    topic.replace(['/', '.'], "_").to_uppercase()
}

pub(super) async fn check(access: &Access, address: Option<&Url>) -> Result<Vec<Finding>, Failure> {
    let declared = &access.source.subscriptions;
    if declared.is_empty() {
        return Ok(Vec::new());
    }
    let session = Session::new(access)?;
    let existing = session
        .all_pages(LIST, json!({}), "/webhookSubscriptions", None)
        .await?;
    let points_here = |it: &Value| {
        let uri = it["uri"].as_str().and_then(|uri| uri.parse::<Url>().ok());
        // A query or a last slash does not change which source is reached.
        let endpoint = |url: &Url| (url.origin(), url.path().trim_end_matches('/').to_owned());
        address.is_none_or(|address| uri.is_some_and(|uri| endpoint(&uri) == endpoint(address)))
    };
    let mut findings = Vec::new();
    for topic in declared {
        let name = enum_value(topic);
        let is_match = |it: &Value| it["topic"] == name && points_here(it);
        if existing.iter().any(is_match) {
            continue;
        }
        let outcome = match address {
            Some(address) => create(&session, access, topic, address).await,
            None => Err("set public_url under [server], so that its address is known".to_owned()),
        };
        let missing = format!("the subscription to {topic} on {}", access.account);
        findings.push(Finding {
            subject: topic.clone(),
            is_repaired: outcome.is_ok(),
            message: match outcome {
                Ok(()) => format!("{missing} was missing, and has been made again"),
                Err(reason) => {
                    format!("{missing} is missing, and could not be made again: {reason}")
                }
            },
        });
    }
    Ok(findings)
}

async fn create(
    session: &Session,
    access: &Access,
    topic: &str,
    address: &Url,
) -> Result<(), String> {
    let mut subscription = json!({ "uri": address, "format": "JSON" });
    let reconcile = access.source.reconcile.as_ref();
    if let Some(filter) = reconcile.and_then(|it| it.filter.get(topic)) {
        subscription["filter"] = filter.as_str().into();
    }
    let variables = json!({ "topic": enum_value(topic), "subscription": subscription });
    let read = |data: Value| {
        let payload = &data["webhookSubscriptionCreate"];
        let refusal = messages(items(&payload["userErrors"]));
        // An earlier try whose reply was lost may have created the subscription.
        if payload["webhookSubscription"].is_object() || refusal.contains("already been taken") {
            return Some(Ok(()));
        }
        (!refusal.is_empty()).then_some(Err(refusal))
    };
    let answer = session.ask_once(CREATE, variables, read).await;
    answer.map_err(|failure| failure.message)?
}
