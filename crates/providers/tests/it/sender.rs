//! Sources, and deliveries for them.

use std::io::Write;

use bytes::Bytes;
use flate2::write::GzEncoder;
use hmac::{Hmac, KeyInit, Mac};
use rehook_model::Time;
use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::Facts;
use rehook_providers::{Arrival, Delivery, Draft, admit, provider};
use serde_json::{Value, json};

pub const NOW: Time = Time::from_ms(1_800_000_000_000);
/// Both secrets suit every provider. For `standard`, this one decodes to the key `key`.
pub const SECRET: &str = "whsec_a2V5";
pub const OTHER_SECRET: &str = "whsec_b3RoZXI=";

pub fn checked(name: &str, mut settings: Value) -> Result<SourceConfig, ConfigError> {
    settings["provider"] = name.into();
    if name != "poller" && settings.get("secrets").is_none() {
        settings["secrets"] = json!([SECRET]);
    }
    let source: SourceConfig = serde_json::from_value(settings).unwrap();
    source.check()?;
    provider(source.provider).check(&source)?;
    Ok(source)
}

pub fn source(name: &str) -> SourceConfig {
    checked(name, json!({})).unwrap()
}

pub fn generic(settings: Value) -> SourceConfig {
    checked("generic", settings).unwrap()
}

/// Each way of signing a body, with a type of its own.
pub fn signing_sources() -> Vec<(SourceConfig, &'static str)> {
    let stamped = json!({
        "auth": {
            "algorithm": "sha512", "encoding": "base64url", "prefix": "s=", "timestamp_prefix": "t=",
            "signed": "{header:X-Nonce}|{timestamp}|{body}",
        },
        "type": "/events/0/name",
    });
    vec![
        (source("shopify"), "orders/create"),
        (source("shopify"), "Product/update"),
        (source("stripe"), "invoice.paid"),
        (source("stripe"), "v1.billing.meter.no_meter_found"),
        (source("github"), "issues.opened"),
        (source("github"), "push"),
        (source("standard"), "user.created"),
        (source("slack"), "app_mention"),
        (source("generic"), "thing.made"),
        (generic(stamped), "thing.made"),
    ]
}

pub fn delivery(headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Delivery {
    let headers = headers
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    Delivery {
        headers: headers.collect(),
        body: Bytes::copy_from_slice(body.as_ref()),
    }
}

/// Returns a delivery that the crate itself has signed at [`NOW`].
pub fn signed(source: &SourceConfig, event_type: &str, body: impl AsRef<[u8]>) -> Delivery {
    let provider = provider(source.provider);
    let draft = Draft {
        event_type,
        account: None,
        body: Bytes::copy_from_slice(body.as_ref()),
        now: NOW,
    };
    let mut delivery = provider.compose(source, draft);
    provider.sign(source, &mut delivery, SECRET, NOW);
    delivery
}

pub fn sample_body(source: &SourceConfig, event_type: &str) -> String {
    let json = provider(source.provider).sample_body(source, event_type, NOW);
    json.to_string()
}

/// Computes HMAC-SHA256 without using the crate's code.
pub fn mac(key: &str, text: &str) -> Vec<u8> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

pub fn gzip(plain: impl AsRef<[u8]>) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap().into()
}

/// Returns `accepted` or the rejection's code, and checks that a rejection left the delivery unchanged.
#[track_caller]
pub fn verdict(source: &SourceConfig, delivery: &Delivery, now: Time) -> &'static str {
    let mut judged = delivery.clone();
    let Err(rejection) = admit(source, &mut judged, now) else {
        return "accepted";
    };
    assert_eq!(&judged, delivery);
    assert!(!rejection.to_string().contains(SECRET));
    rejection.code()
}

#[track_caller]
pub fn event(source: &SourceConfig, delivery: &mut Delivery) -> Facts {
    match admit(source, delivery, NOW) {
        Ok(Arrival::Event(facts)) => facts,
        other => panic!("{} gave no event: {other:?}", source.provider),
    }
}
