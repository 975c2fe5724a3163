//! One module for each provider: verify, sign, describe, and its API client.

mod body;
pub mod shopify;
mod signature;

use bytes::Bytes;
use rehook_model::Time;
use rehook_model::config::{ConfigError, ProviderKind, SourceConfig};
pub use rehook_model::event::Delivery;
use rehook_model::event::Facts;

pub use self::body::data_of;

/// Why a delivery is not taken as genuine. It never quotes a signature or a secret.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("the delivery has no {0} header")]
    Unsigned(String),
    #[error(
        "the signature matches none of the source's secrets; check them, and that nothing alters the body on its way"
    )]
    Mismatch,
}

/// An event to be dressed as the provider would deliver it.
#[derive(Debug, Clone)]
pub struct Draft<'a> {
    pub event_type: &'a str,
    pub account: Option<&'a str>,
    pub body: Bytes,
    pub now: Time,
}

pub trait Provider: Sync {
    /// Checks the settings that are particular to this provider.
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError>;

    /// Checks the signature over the raw bytes, as of `now`, against each of the source's secrets.
    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection>;

    /// Replaces the signature with a fresh one.
    fn sign(&self, source: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time);

    /// Tells what it can. Any body is acceptable here.
    fn describe(&self, source: &SourceConfig, delivery: &Delivery) -> Facts;

    /// Adds the headers that the provider's SDK requires, but for the signature.
    fn compose(&self, source: &SourceConfig, draft: Draft<'_>) -> Delivery;

    /// A small body of our own making for an event of this type.
    fn sample_body(&self, event_type: &str, now: Time) -> serde_json::Value;
}

pub fn provider(kind: ProviderKind) -> &'static dyn Provider {
    match kind {
        ProviderKind::Shopify => &shopify::Shopify,
    }
}

/// A signed delivery of `data`, or of a sample, for trying a source.
pub fn sample(
    source: &SourceConfig,
    event_type: &str,
    data: Option<Bytes>,
) -> Result<Delivery, String> {
    if event_type.is_empty() || !event_type.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "{event_type:?} is not an event type; write it like orders/create"
        ));
    }
    let (provider, now) = (provider(source.provider), jiff::Timestamp::now().into());
    let body = data.unwrap_or_else(|| provider.sample_body(event_type, now).to_string().into());
    let account = source.accounts.keys().next().map(String::as_str);
    let mut delivery = provider.compose(
        source,
        Draft {
            event_type,
            account,
            body,
            now,
        },
    );
    if let Some(secret) = source.secrets.first() {
        provider.sign(source, &mut delivery, secret.expose(), now);
    }
    Ok(delivery)
}

fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random())
        .into_uuid()
        .to_string()
}
