//! Shopify: its webhooks, and its Admin API.

mod admin;
mod bucket;
mod graphql;
mod samples;
mod token;

use base64::prelude::{BASE64_STANDARD, Engine};
use rehook_model::Time;
use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::{Carries, Facts};
use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::admin::{Admin, Call, Shops};
pub use self::graphql::Operation;
use crate::body::{fields, leading_id, scalar};
use crate::signature::{hmac_sha256, match_any};
use crate::{Delivery, Draft, Provider, Rejection, random_uuid};

/// The Admin API version that is called unless an account names another.
const API_VERSION: &str = "2026-10";
const SIGNATURE: &str = "x-shopify-hmac-sha256";

pub(crate) struct Shopify;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    id: Option<&'a RawValue>,
    admin_graphql_api_id: Option<&'a RawValue>,
    updated_at: Option<&'a RawValue>,
    inventory_item_id: Option<&'a RawValue>,
    location_id: Option<&'a RawValue>,
}

impl Body<'_> {
    fn resource_id(&self, kind: &str) -> Option<String> {
        if kind == "inventory_levels" {
            return Some(format!(
                "{}:{}",
                scalar(self.inventory_item_id)?,
                scalar(self.location_id)?
            ));
        }
        let id = scalar(self.id).or_else(|| scalar(self.admin_graphql_api_id))?;
        let Some(path) = id.strip_prefix("gid://") else {
            return Some(id);
        };
        path.rsplit('/')
            .next()
            .filter(|tail| !tail.is_empty())
            .map(str::to_owned)
    }
}

impl Provider for Shopify {
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        for (name, account) in &source.accounts {
            if account.base_url.is_none() && !admin::is_shop_domain(&name.to_lowercase()) {
                let remedy =
                    "name the account by its shop's domain, such as \"acme.myshopify.com\"";
                return Err(ConfigError::at(name, remedy).within(&["accounts"]));
            }
            token::check_key(account).map_err(|error| error.within(&["accounts", name]))?;
        }
        source
            .api
            .iter()
            .try_for_each(|api| token::check_key(api).map_err(|error| error.within(&["api"])))
    }

    fn verify(&self, source: &SourceConfig, delivery: &Delivery, _: Time) -> Result<(), Rejection> {
        let given = delivery
            .header(SIGNATURE)
            .ok_or_else(|| Rejection::Unsigned("X-Shopify-Hmac-Sha256".into()))?;
        let expected = source
            .secrets
            .iter()
            .map(|secret| hmac_sha256(secret.expose().as_bytes(), &[&delivery.body]));
        match_any(
            expected,
            &[BASE64_STANDARD.decode(given.trim()).unwrap_or_default()],
        )
    }

    fn sign(&self, _: &SourceConfig, delivery: &mut Delivery, secret: &str, _: Time) {
        let signature = BASE64_STANDARD.encode(hmac_sha256(secret.as_bytes(), &[&delivery.body]));
        delivery.set_header(SIGNATURE, signature);
    }

    fn describe(&self, _: &SourceConfig, delivery: &Delivery) -> Facts {
        let header = |name| {
            delivery
                .header(name)
                .map(str::trim)
                .filter(|value| !value.is_empty())
        };
        let topic = header("x-shopify-topic").unwrap_or("unknown");
        let (kind, action) = topic.split_once('/').unwrap_or((topic, ""));
        let carries = match action {
            // The body of returns/update lists only what changed.
            "update" | "updated" if kind != "returns" => Carries::WholeState,
            "delete" => Carries::Deletion,
            _ => Carries::Occurrence,
        };
        let id = leading_id(&delivery.body)
            .filter(|id| carries != Carries::WholeState && id.get() != "null");
        let body = id.map_or_else(
            || fields(&delivery.body),
            |id| Body {
                id: Some(id),
                ..Body::default()
            },
        );
        let triggered_at = header("x-shopify-triggered-at").and_then(|text| text.parse().ok());
        let updated_at = scalar(body.updated_at)
            .filter(|_| carries == Carries::WholeState)
            .and_then(|text| text.parse().ok());
        Facts {
            event_type: topic.to_owned(),
            provider_id: header("x-shopify-webhook-id").map(str::to_owned),
            account: header("x-shopify-shop-domain").map(str::to_lowercase),
            resource_kind: Some(kind.to_owned()),
            resource_id: body.resource_id(kind),
            occurred_at: triggered_at.or(updated_at),
            version_at: updated_at.or(triggered_at),
            carries,
        }
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        let mut delivery = Delivery {
            headers: Vec::new(),
            body: draft.body,
        };
        delivery.set_header("content-type", "application/json");
        delivery.set_header("x-shopify-topic", draft.event_type);
        delivery.set_header(
            "x-shopify-shop-domain",
            draft.account.unwrap_or("example.myshopify.com"),
        );
        delivery.set_header("x-shopify-api-version", API_VERSION);
        delivery.set_header("x-shopify-webhook-id", random_uuid());
        delivery.set_header("x-shopify-triggered-at", draft.now.to_string());
        delivery
    }

    fn sample_body(&self, event_type: &str, now: Time) -> serde_json::Value {
        samples::body(event_type, now)
    }
}
