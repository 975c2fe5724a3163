//! Deciding what a delivery is: an event, a pointer to one, a handshake, or not genuine.

use rehook_model::Time;
use rehook_model::config::{ProviderKind, SourceConfig};
use rehook_model::event::Facts;

use crate::content::{decompress, is_compressed};
use crate::{Delivery, Rejection, generic, headers, provider};

/// These headers are the sender's credentials and no part of its event, so they are not stored.
const CREDENTIALS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

#[derive(Debug, Clone, PartialEq)]
pub enum Arrival {
    Event(Facts),
    /// An event whose real body has to be fetched.
    Stub(Facts, Stub),
    /// The provider is testing the address, and expects a 200 with this body. No event is made.
    Handshake {
        content_type: &'static str,
        body: String,
    },
}

/// Where to fetch the body of an event that was too large to send.
#[derive(Debug, Clone, PartialEq)]
pub struct Stub {
    pub url: String,
    pub expires_at: Option<Time>,
}

impl Arrival {
    pub(crate) fn text(body: String) -> Self {
        Self::Handshake {
            content_type: "text/plain; charset=utf-8",
            body,
        }
    }
}

/// This header marks the deliveries that `rehook trigger` sends.
pub(crate) const SAMPLE_HEADER: &str = "rehook-sample";

/// Verifies a delivery that arrived at `now`, and prepares it for storage.
///
/// A rejected delivery is left unchanged, so that it can be verified again under other secrets.
pub fn admit(
    source: &SourceConfig,
    delivery: &mut Delivery,
    now: Time,
) -> Result<Arrival, Rejection> {
    let provider = provider(source.provider);
    if provider.is_probe(delivery) {
        return Ok(Arrival::text(String::new()));
    }
    if !source.unsigned || source.provider == ProviderKind::Poller {
        match provider.verify(source, delivery, now) {
            // If the signature covers the decompressed body, the compression was only for transport.
            Err(Rejection::Mismatch) if is_compressed(delivery) => {
                let mut plain = Delivery {
                    headers: delivery.headers.clone(),
                    body: decompress(&delivery.body)?,
                };
                provider.verify(source, &plain, now)?;
                headers::remove(&mut plain, "content-encoding");
                headers::remove(&mut plain, "content-length");
                *delivery = plain;
            }
            verdict => verdict?,
        }
    }
    for name in CREDENTIALS.into_iter().chain(generic::token_header(source)) {
        headers::remove(delivery, name);
    }
    Ok(provider.arrival(delivery, describe(source, delivery)))
}

/// Extracts a delivery's facts without verifying it.
pub fn describe(source: &SourceConfig, delivery: &Delivery) -> Facts {
    let facts = provider(source.provider).describe(source, delivery);
    let account = facts.account.as_deref().or_else(|| source.only_account());
    Facts {
        // Filters and settings name accounts in any case.
        account: account.map(str::to_lowercase),
        is_sample: headers::first(delivery, SAMPLE_HEADER).is_some(),
        ..facts
    }
}
