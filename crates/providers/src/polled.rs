//! A poller as a provider. It takes no deliveries, and its forwards are signed as Standard Webhooks.

use rehook_model::Time;
use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::Facts;
use serde_json::Value;

use crate::generic::FieldPaths;
use crate::standard::Standard;
use crate::{Delivery, Draft, Provider, Rejection, poller};

pub(crate) struct Polled;

impl Provider for Polled {
    fn check(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        poller::check(source)
    }

    fn check_secret(&self, source: &SourceConfig, secret: &str) -> Result<(), &'static str> {
        Standard.check_secret(source, secret)
    }

    fn verify(&self, _: &SourceConfig, _: &Delivery, _: Time) -> Result<(), Rejection> {
        Err(Rejection::Poller)
    }

    fn sign(&self, source: &SourceConfig, delivery: &mut Delivery, secret: &str, now: Time) {
        Standard.sign(source, delivery, secret, now);
    }

    fn describe(&self, source: &SourceConfig, delivery: &Delivery) -> Facts {
        FieldPaths::of_item(source).describe(delivery)
    }

    fn compose(&self, _: &SourceConfig, draft: Draft<'_>) -> Delivery {
        draft.with_headers(&[draft.type_header()])
    }

    fn sample_body(&self, source: &SourceConfig, event_type: &str, now: Time) -> Value {
        FieldPaths::of_item(source).sample_body(event_type, None, now)
    }
}
