//! One module for each provider: verify, sign, describe, and its API client.

mod admission;
mod body;
mod content;
mod draft;
mod generic;
mod github;
mod headers;
mod polled;
pub mod poller;
mod rejection;
pub mod scan;
pub mod shopify;
mod signature;
mod slack;
mod standard;
mod stripe;

use rehook_model::Time;
use rehook_model::config::{ConfigError, ProviderKind, SourceConfig};
pub use rehook_model::event::Delivery;
use rehook_model::event::{Facts, Mention, Redaction};

pub use self::admission::{Arrival, Stub, admit, describe};
pub use self::content::{data_of, is_compressed};
use self::draft::random_uuid;
pub use self::draft::{Draft, sample, trial};
pub use self::generic::token_header;
pub use self::rejection::Rejection;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Installation {
    Present,
    Removed,
    /// The provider sends this whether or not the app is installed.
    Unknown,
}

pub trait Provider: Sync {
    /// Checks the settings that are particular to this provider.
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        check_secrets(self, source)
    }

    /// Checks that a secret, the source's or a forward's own, can sign. The error is the remedy.
    fn check_secret(&self, _source: &SourceConfig, _secret: &str) -> Result<(), &'static str> {
        Ok(())
    }

    /// Refuses a spelling that no event's type has. The error is the remedy.
    fn check_type(&self, _event_type: &str) -> Result<(), &'static str> {
        Ok(())
    }

    /// Checks the signature over the raw bytes, as of `now`, against each of the source's secrets.
    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection>;

    /// Replaces every signature with a fresh one.
    fn sign(&self, source: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time);

    /// Tells what it can. Any body is acceptable here.
    fn describe(&self, source: &SourceConfig, delivery: &Delivery) -> Facts;

    /// Whether this is the provider checking, with no signature, that the address answers.
    fn is_probe(&self, _delivery: &Delivery) -> bool {
        false
    }

    /// What a genuine delivery, of which these are the `facts`, amounts to.
    fn arrival(&self, _delivery: &Delivery, facts: Facts) -> Arrival {
        Arrival::Event(facts)
    }

    /// What a genuine delivery asks to have erased.
    fn redaction(&self, _delivery: &Delivery, _facts: &Facts) -> Option<Redaction> {
        None
    }

    /// What a delivery of this type shows about whether its account has the app installed.
    fn installation(&self, _event_type: &str) -> Installation {
        Installation::Present
    }

    /// The kind of resource that events of this type are about, as a [`Mention`] names it.
    fn kind_of(&self, _event_type: &str) -> Option<String> {
        None
    }

    /// Reads an id in a form that tells its resource's kind.
    fn resource_named(&self, _text: &str) -> Option<Mention> {
        None
    }

    /// Whether [`owners`](Self::owners) counts for events of this type.
    fn may_have_owners(&self, _event_type: &str) -> bool {
        false
    }

    /// The people and resources whose redaction covers this delivery, apart from its own resource.
    fn owners(&self, _delivery: &Delivery) -> Vec<Mention> {
        Vec::new()
    }

    /// Adds the headers that the provider's SDK requires, but for the signature.
    fn compose(&self, source: &SourceConfig, draft: Draft<'_>) -> Delivery;

    /// A small body of our own making for an event of this type.
    fn sample_body(&self, source: &SourceConfig, event_type: &str, now: Time) -> serde_json::Value;
}

pub fn provider(kind: ProviderKind) -> &'static dyn Provider {
    match kind {
        ProviderKind::Shopify => &shopify::Shopify,
        ProviderKind::Stripe => &stripe::Stripe,
        ProviderKind::Github => &github::Github,
        ProviderKind::Standard => &standard::Standard,
        ProviderKind::Slack => &slack::Slack,
        ProviderKind::Generic => &generic::Generic,
        ProviderKind::Poller => &polled::Polled,
    }
}

fn check_secrets<P: Provider + ?Sized>(
    provider: &P,
    source: &SourceConfig,
) -> Result<(), ConfigError> {
    let mut secrets = source.secrets.iter();
    secrets
        .try_for_each(|secret| provider.check_secret(source, secret.expose()))
        .map_err(|remedy| ConfigError::at("secrets", remedy))
}
