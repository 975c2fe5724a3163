//! Any other sender: the source's settings say how it signs, and where its ids are.

mod auth;
mod field_paths;

use rehook_model::Time;
use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::Facts;
use serde_json::Value;

use self::auth::Auth;
pub(crate) use self::field_paths::FieldPaths;
use crate::{Delivery, Draft, Provider, Rejection, random_uuid};

pub(crate) struct Generic;

/// Returns the header in which the sender puts the secret itself, if it does. Signing for such a
/// source reveals the secret.
pub fn token_header(source: &SourceConfig) -> Option<&str> {
    match Auth::of(source) {
        Auth::Hmac(_) => None,
        Auth::Token(token) => Some(token.header),
    }
}

impl Provider for Generic {
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        auth::check(source)?;
        FieldPaths::of(source).check()?;
        crate::check_secrets(self, source)
    }

    fn check_secret(&self, source: &SourceConfig, secret: &str) -> Result<(), &'static str> {
        match Auth::of(source) {
            Auth::Hmac(_) => Ok(()),
            Auth::Token(token) => token.check_secret(secret),
        }
    }

    fn verify(
        &self,
        source: &SourceConfig,
        delivery: &Delivery,
        now: Time,
    ) -> Result<(), Rejection> {
        match Auth::of(source) {
            Auth::Hmac(scheme) => scheme.verify(source, delivery, now),
            Auth::Token(token) => token.verify(source, delivery),
        }
    }

    fn sign(&self, source: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        match Auth::of(source) {
            Auth::Hmac(scheme) => scheme.sign(delivery, secret, now),
            Auth::Token(token) => token.present(delivery, secret),
        }
    }

    fn describe(&self, source: &SourceConfig, delivery: &Delivery) -> Facts {
        FieldPaths::of(source).describe(delivery)
    }

    fn compose(&self, source: &SourceConfig, draft: Draft<'_>) -> Delivery {
        let mut delivery = FieldPaths::of(source).compose(&draft);
        if let Auth::Hmac(scheme) = Auth::of(source) {
            for name in Vec::from_iter(scheme.missing_headers(&delivery)) {
                delivery.set_header(name, random_uuid());
            }
        }
        delivery
    }

    fn sample_body(&self, source: &SourceConfig, event_type: &str, now: Time) -> Value {
        FieldPaths::of(source).sample_body(event_type, source.only_account(), now)
    }
}
