//! Shopify: its webhooks in both formats, and its Admin API.

mod admin;
mod bucket;
mod classic;
mod events;
mod graphql;
mod privacy;
mod recovery;
mod samples;
mod share;
mod shops;
mod token;

use rehook_model::Time;
use rehook_model::config::{ConfigError, Encoding, SourceConfig};
use rehook_model::event::{Facts, Mention, Redaction};
use serde_json::value::RawValue;

pub use self::admin::{Admin, Call};
pub use self::graphql::Operation;
pub use self::shops::Shops;
use crate::body::scalar;
use crate::content::Content;
use crate::signature::Scheme;
use crate::{Arrival, Delivery, Draft, Installation, Provider, Rejection, headers, random_uuid};

/// The Admin API version that is called unless an account names another.
const API_VERSION: &str = "2026-10";

/// The names of one format's headers.
struct Format {
    signature: &'static str,
    topic: &'static str,
    shop: &'static str,
    api_version: &'static str,
    delivery_id: &'static str,
    triggered_at: &'static str,
}

impl Format {
    fn of(delivery: &Delivery) -> &'static Self {
        if events::is_format_of(delivery) {
            &events::FORMAT
        } else {
            &classic::FORMAT
        }
    }

    fn scheme(&self) -> Scheme<'static> {
        Scheme {
            encoding: Encoding::Base64,
            ..Scheme::in_header(self.signature)
        }
    }

    /// What the headers alone tell.
    fn facts(&self, delivery: &Delivery) -> Facts {
        let triggered_at =
            headers::first(delivery, self.triggered_at).and_then(|it| it.parse().ok());
        Facts {
            event_type: headers::first(delivery, self.topic)
                .unwrap_or("unknown")
                .to_owned(),
            provider_id: headers::text(delivery, self.delivery_id),
            account: headers::first(delivery, self.shop).map(str::to_lowercase),
            occurred_at: triggered_at,
            version_at: triggered_at,
            ..Facts::default()
        }
    }

    fn compose(&self, draft: &Draft<'_>, topic: &str) -> Delivery {
        draft.with_headers(&[
            (self.topic, topic),
            (self.shop, draft.account.unwrap_or("example.myshopify.com")),
            (self.api_version, API_VERSION),
            (self.delivery_id, &random_uuid()),
            (self.triggered_at, &draft.now.to_string()),
        ])
    }
}

/// An id as it is, or the number that ends a `gid://shopify/Order/1`, so that both name one resource.
fn plain_id(value: Option<&RawValue>) -> Option<String> {
    let id = scalar(value)?;
    let Some(path) = id.strip_prefix("gid://") else {
        return Some(id);
    };
    let tail = path.rsplit('/').next();
    tail.filter(|tail| !tail.is_empty()).map(str::to_owned)
}

pub(crate) struct Shopify;

impl Provider for Shopify {
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        for (name, account) in &source.accounts {
            if account.base_url.is_none() && !shops::is_shop_domain(&name.to_lowercase()) {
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

    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        Format::of(delivery).scheme().verify(source, delivery, now)
    }

    fn sign(&self, _: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        let own = Format::of(delivery).scheme();
        // Shopify's SDK tells the format by which signature is there.
        headers::remove(delivery, events::FORMAT.signature);
        headers::remove(delivery, classic::FORMAT.signature);
        own.sign(delivery, secret, now);
    }

    fn describe(&self, _: &SourceConfig, delivery: &Delivery) -> Facts {
        let json = Content::of(delivery).bytes;
        if events::is_format_of(delivery) {
            events::describe(delivery, &json)
        } else {
            classic::describe(delivery, &json)
        }
    }

    fn arrival(&self, delivery: &Delivery, facts: Facts) -> Arrival {
        match events::stub(delivery) {
            Some(stub) => Arrival::Stub(facts, stub),
            None => Arrival::Event(facts),
        }
    }

    fn redaction(&self, delivery: &Delivery, facts: &Facts) -> Option<Redaction> {
        privacy::redaction(delivery, facts)
    }

    fn installation(&self, event_type: &str) -> Installation {
        match event_type {
            "app/uninstalled" => Installation::Removed,
            "shop/redact"
            | "customers/redact"
            | "customers/data_request"
            | "app_subscriptions/update" => Installation::Unknown,
            _ => Installation::Present,
        }
    }

    fn kind_of(&self, event_type: &str) -> Option<String> {
        Some(privacy::kind_of(event_type))
    }

    fn resource_named(&self, text: &str) -> Option<Mention> {
        privacy::resource_named(text)
    }

    fn may_have_owners(&self, event_type: &str) -> bool {
        privacy::may_have_owners(event_type)
    }

    fn owners(&self, delivery: &Delivery) -> Vec<Mention> {
        privacy::owners(delivery)
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        events::compose(&draft).unwrap_or_else(|| classic::FORMAT.compose(&draft, draft.event_type))
    }

    fn check_type(&self, event_type: &str) -> Result<(), &'static str> {
        let is_enum_name = event_type.contains('_')
            && !event_type.contains(|c: char| c == '/' || c.is_lowercase());
        match is_enum_name {
            true => Err(
                "Shopify's GraphQL API names a topic so, but its deliveries do not; write ORDERS_CREATE as orders/create",
            ),
            false => Ok(()),
        }
    }

    fn sample_body(&self, _: &SourceConfig, event_type: &str, now: Time) -> serde_json::Value {
        match events::split_type(event_type) {
            Some((topic, action)) => samples::events_body(topic, action),
            None => samples::classic_body(event_type, now),
        }
    }
}
