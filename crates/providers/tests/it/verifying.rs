//! Checks each scheme against signatures that are made here from the provider's description of it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rehook_model::config::{ProviderKind, SourceConfig};
use rehook_providers::{Arrival, admit, provider};
use serde_json::json;

use crate::sender::*;

const SECONDS: &str = "1800000000";

fn hex_mac(text: &str) -> String {
    hex::encode(mac(SECRET, text))
}

#[test]
fn stripe_takes_any_one_v1_signature_and_no_other_version() {
    let good = hex_mac("1800000000.{}");
    let cases = [
        (format!("t={SECONDS},v1=00,v1={good},v0=00"), "accepted"),
        (format!("t={SECONDS},v0={good}"), "signature_mismatch"),
        (format!("t=1800000001,v1={good}"), "signature_mismatch"),
        (format!("v1={good}"), "signature_incomplete"),
        (format!("t=soon,v1={good}"), "signature_incomplete"),
        (String::new(), "signature_missing"),
    ];
    for (header, expected) in cases {
        let delivery = delivery(&[("stripe-signature", &header)], "{}");
        assert_eq!(
            verdict(&source("stripe"), &delivery, NOW),
            expected,
            "{header}"
        );
    }
}

#[test]
fn a_timestamp_counts_to_the_second_within_the_tolerance() {
    let seconds = Duration::from_secs;
    for name in ["stripe", "standard", "slack"] {
        let source = source(name);
        let delivery = signed(&source, "a.b", "{}");
        let at = |now| verdict(&source, &delivery, now);
        assert_eq!(at(NOW + Duration::from_millis(300_999)), "accepted");
        assert_eq!(at(NOW + seconds(301)), "timestamp_out_of_range");
        assert_eq!(at(NOW - seconds(300)), "accepted");
        // Stripe's SDK limits only the age.
        assert_eq!(at(NOW - seconds(301)) == "accepted", name == "stripe");

        let patient = checked(name, json!({ "tolerance": "1h" })).unwrap();
        assert_eq!(
            verdict(&patient, &delivery, NOW + seconds(3_600)),
            "accepted"
        );
        let rotated = checked(name, json!({ "secrets": [OTHER_SECRET] })).unwrap();
        assert_eq!(
            verdict(&rotated, &delivery, NOW + seconds(301)),
            "signature_mismatch"
        );
    }
}

#[test]
fn standard_webhooks_verify_under_either_set_of_names_and_forward_under_both() {
    let source = source("standard");
    let good = mac("key", "msg_1.1800000000.{}");
    let good = format!("v1,{}", BASE64_STANDARD.encode(good));
    for family in ["webhook", "svix"] {
        let [id, timestamp, signature] =
            ["id", "timestamp", "signature"].map(|it| format!("{family}-{it}"));
        let several = format!("v1a,AAAA v1,AAAA {good}");
        let headers = [
            (&*id, "msg_1"),
            (&timestamp, SECONDS),
            (&signature, &several),
        ];
        assert_eq!(
            verdict(&source, &delivery(&headers[1..], "{}"), NOW),
            "signature_incomplete"
        );

        let mut delivery = delivery(&headers, "{}");
        assert_eq!(event(&source, &mut delivery).provider_id.unwrap(), "msg_1");
        provider(source.provider).sign(&source, &mut delivery, SECRET, NOW);
        assert_eq!(delivery.header(&signature).unwrap(), good);
        assert_eq!(delivery.header("webhook-signature").unwrap(), good);
    }
}

#[test]
fn an_id_that_was_not_signed_cannot_make_a_duplicate_look_new() {
    let source = source("standard");
    let mut delivery = delivery(&[("svix-id", "msg_1")], "{}");
    provider(source.provider).sign(&source, &mut delivery, SECRET, NOW);
    delivery.headers.retain(|it| it.0.starts_with("svix-"));
    delivery.set_header("webhook-id", "msg_2");
    assert_eq!(event(&source, &mut delivery).provider_id.unwrap(), "msg_1");
}

#[test]
fn github_never_trusts_sha1_but_renews_it_on_a_forward() {
    let source = source("github");
    let mut delivery = delivery(&[("x-hub-signature", "sha1=00")], "{}");
    provider(source.provider).sign(&source, &mut delivery, SECRET, NOW);
    let expected = format!("sha256={}", hex_mac("{}"));
    assert_eq!(delivery.header("x-hub-signature-256").unwrap(), expected);

    delivery.headers.retain(|it| it.0 == "x-hub-signature");
    assert_eq!(verdict(&source, &delivery, NOW), "signature_missing");
    let auth = json!({ "header": "X-Hub-Signature", "prefix": "sha1=", "algorithm": "sha1" });
    assert_eq!(
        verdict(&generic(json!({ "auth": auth })), &delivery, NOW),
        "accepted"
    );
}

#[test]
fn a_shopify_forward_has_only_its_own_formats_signature() {
    let source = source("shopify");
    let good = BASE64_STANDARD.encode(mac(SECRET, "{}"));
    let headers = [
        ("x-shopify-hmac-sha256", "old"),
        ("shopify-hmac-sha256", "old"),
    ];
    let mut both = delivery(&headers, "{}");
    provider(source.provider).sign(&source, &mut both, SECRET, NOW);
    assert_eq!(both, delivery(&[("shopify-hmac-sha256", &good)], "{}"));
}

#[test]
fn slacks_challenge_is_answered_only_when_signed() {
    let body = r#"{"type":"url_verification","challenge":"say this"}"#;
    let signature = format!("v0={}", hex_mac(&format!("v0:{SECONDS}:{body}")));
    let headers = [
        ("x-slack-request-timestamp", SECONDS),
        ("x-slack-signature", &signature),
    ];
    let answer = admit(&source("slack"), &mut delivery(&headers, body), NOW);
    assert!(matches!(answer, Ok(Arrival::Handshake { body, .. }) if body == "say this"));
    assert_eq!(
        verdict(&source("slack"), &delivery(&[], body), NOW),
        "signature_missing"
    );
}

#[test]
fn slacks_certificate_check_needs_no_signature_and_is_no_event() {
    let headers = [("content-type", "application/x-www-form-urlencoded")];
    let form = |body| delivery(&headers, body);
    let answer = admit(&source("slack"), &mut form("ssl_check=1&token=x"), NOW);
    assert!(matches!(answer, Ok(Arrival::Handshake { body, .. }) if body.is_empty()));
    assert_eq!(
        verdict(&source("slack"), &form("text=ssl_check=1"), NOW),
        "signature_missing"
    );
    assert_eq!(
        verdict(&source("github"), &form("ssl_check=1"), NOW),
        "signature_missing"
    );
}

#[test]
fn a_generic_source_verifies_and_signs_as_its_table_says() {
    let paddle = json!({ "prefix": "h1=", "timestamp_prefix": "ts=", "separator": ";", "signed": "{timestamp}:{body}" });
    let cases = [
        (json!({}), hex_mac("{}")),
        (
            json!({ "prefix": "sha256=" }),
            format!("sha256={}", hex_mac("{}")),
        ),
        (
            json!({ "encoding": "base64" }),
            BASE64_STANDARD.encode(mac(SECRET, "{}")),
        ),
        (
            json!({ "timestamp_header": "X-Time" }),
            hex_mac("1800000000.{}"),
        ),
        (
            paddle,
            format!("ts={SECONDS};h1={}", hex_mac("1800000000:{}")),
        ),
    ];
    for (auth, signature) in cases {
        let source = generic(json!({ "auth": auth }));
        let delivery = delivery(&[("x-signature", &signature), ("x-time", SECONDS)], "{}");
        assert_eq!(verdict(&source, &delivery, NOW), "accepted", "{auth}");
        assert_eq!(
            signed(&source, "a", "{}").header("x-signature").unwrap(),
            signature
        );
    }
}

#[test]
fn a_token_is_checked_then_removed_and_presented_again_on_a_forward() {
    let cases = [
        (
            json!({ "scheme": "bearer" }),
            "authorization",
            "Bearer me:pw",
        ),
        (
            json!({ "scheme": "basic" }),
            "authorization",
            "Basic bWU6cHc=",
        ),
        (
            json!({ "scheme": "token", "header": "X-Key" }),
            "x-key",
            "me:pw",
        ),
    ];
    for (auth, name, value) in cases {
        let source = generic(json!({ "auth": auth, "secrets": ["new:one", "me:pw"] }));
        let with = |value: &str| verdict(&source, &delivery(&[(name, value)], "{}"), NOW);
        assert_eq!(with(""), "signature_missing");
        assert_eq!(with(&value[..value.len() - 2]), "signature_mismatch");
        assert_eq!(with(&value.replacen('B', "b", 1)), "accepted");

        let headers = [
            (name, value),
            ("Cookie", "a=b"),
            ("proxy-authorization", "x"),
        ];
        let mut kept = delivery(&headers, "{}");
        event(&source, &mut kept);
        assert_eq!(kept.headers, []);
        provider(source.provider).sign(&source, &mut kept, "me:pw", NOW);
        assert_eq!(kept, delivery(&[(name, value)], "{}"));
    }
}

#[test]
fn a_poller_takes_no_delivery_and_signs_as_standard_webhooks() {
    let poller = SourceConfig {
        provider: ProviderKind::Poller,
        ..SourceConfig::default()
    };
    let mut first = signed(&poller, "item", "{}");
    let again = signed(&poller, "item", "{}");
    assert_eq!(verdict(&poller, &first, NOW), "source_is_poller");
    let id = event(&source("standard"), &mut first).provider_id;
    assert_eq!(id.as_deref(), again.header("webhook-id"));
}
