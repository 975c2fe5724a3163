//! `admit`, `describe`, `data_of` and `sign`, for every provider.
//!
//! An input is three bytes of choices, a header's value up to a line break, and a body.

#![no_main]

use std::io::Write;
use std::sync::LazyLock;

use bytes::Bytes;
use flate2::write::GzEncoder;
use libfuzzer_sys::fuzz_target;
use rehook_model::Time;
use rehook_model::config::SourceConfig;
use rehook_providers::{Delivery, Draft, admit, data_of, describe, provider};
use serde_json::json;

const SECRET: &str = "whsec_a2V5";
const NOW: Time = Time::from_ms(1_800_000_000_000);

static SOURCES: LazyLock<Vec<(SourceConfig, &str)>> = LazyLock::new(|| {
    let named = |provider| json!({ "provider": provider });
    let generic = |auth| json!({ "provider": "generic", "auth": auth, "id": "/data/0/id", "time": "/created" });
    let sources = [
        (named("shopify"), "orders/updated"),
        (named("shopify"), "fulfillment_orders/moved"),
        (named("shopify"), "Product/update"),
        (named("stripe"), "invoice.paid"),
        (named("github"), "issues.opened"),
        (named("standard"), "user.created"),
        (named("slack"), "message"),
        (
            generic(json!({ "prefix": "v1=", "timestamp_prefix": "t=" })),
            "made",
        ),
        (generic(json!({ "scheme": "basic" })), "made"),
        (generic(json!({ "scheme": "bearer" })), "made"),
        (named("poller"), "item"),
    ];
    let with_secret = |(mut settings, event_type): (serde_json::Value, _)| {
        settings["secrets"] = json!([SECRET]);
        (
            serde_json::from_value(settings).expect("valid settings"),
            event_type,
        )
    };
    sources.map(with_secret).into()
});

fn judge(source: &SourceConfig, delivery: &Delivery) -> Result<(), &'static str> {
    let mut judged = delivery.clone();
    admit(source, &mut judged, NOW)
        .map(drop)
        .map_err(|rejection| {
            assert_eq!(&judged, delivery, "a rejection changed the delivery");
            rejection.code()
        })
}

fn gzip(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(plain).expect("room in memory");
    encoder.finish().expect("room in memory").into()
}

fuzz_target!(|input: &[u8]| {
    let [source, header, dress, rest @ ..] = input else {
        return;
    };
    let (source, event_type) = &SOURCES[usize::from(*source) % SOURCES.len()];
    let (value, body) = rest.split_at(rest.iter().position(|it| *it == b'\n').unwrap_or(0));
    let body = Bytes::copy_from_slice(body.strip_prefix(b"\n").unwrap_or(body));
    let (provider, account) = (provider(source.provider), Some("repos/o/r/hooks/1"));
    let mut delivery = provider.compose(
        source,
        Draft {
            event_type,
            account,
            body,
            now: NOW,
        },
    );
    provider.sign(source, &mut delivery, SECRET, NOW);
    assert!(matches!(
        judge(source, &delivery),
        Ok(()) | Err("source_is_poller")
    ));

    let index = usize::from(*header) % delivery.headers.len();
    delivery.headers[index].1 = String::from_utf8_lossy(value).into();
    match dress {
        0..8 => delivery.set_header("content-encoding", "gzip"),
        8 => {
            delivery.body = gzip(&delivery.body);
            delivery.set_header("content-encoding", "gzip");
        }
        9..64 => delivery.set_header(
            "content-type",
            "application/x-www-form-urlencoded; charset=sjis",
        ),
        _ => {}
    }
    _ = judge(source, &delivery);
    describe(source, &delivery).bounded();
    data_of(&delivery);
    provider.sign(source, &mut delivery, SECRET, NOW);
});
