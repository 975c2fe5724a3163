//! Settings that could not work are refused, at the key that is wrong.

use serde_json::{Value, json};

use crate::sender::checked;

#[track_caller]
fn wrong_key(provider: &str, settings: Value) -> String {
    checked(provider, settings).unwrap_err().path.join(".")
}

#[test]
fn a_key_that_the_provider_does_not_use_is_refused() {
    let cases = [
        ("stripe", "every", json!("1m")),
        ("stripe", "id", json!("/id")),
        ("shopify", "tolerance", json!("1m")),
        ("github", "auth", json!({})),
        ("slack", "api", json!({})),
        ("generic", "bulk", json!(true)),
        ("generic", "tolerance", json!("1m")),
        ("poller", "secrets", json!(["s"])),
        ("poller", "unsigned", json!(true)),
    ];
    for (provider, key, value) in cases {
        assert_eq!(wrong_key(provider, json!({ key: value })), key);
    }
}

#[test]
fn a_secret_that_cannot_sign_is_refused_and_not_quoted() {
    let cases = [
        ("standard", json!({ "secrets": ["whsec_not base64"] })),
        ("standard", json!({ "secrets": ["whsec_a2V5", "whsec_"] })),
        (
            "generic",
            json!({ "secrets": ["not a pair"], "auth": { "scheme": "basic" } }),
        ),
        (
            "generic",
            json!({ "secrets": ["not\none line"], "auth": { "scheme": "bearer" } }),
        ),
    ];
    for (provider, settings) in cases {
        let error = checked(provider, settings).unwrap_err();
        assert_eq!(error.path, ["secrets"]);
        assert!(!error.message.contains("not base64"));
    }
}

#[test]
fn an_auth_table_that_proves_nothing_or_cannot_be_met_is_refused() {
    let cases = [
        (json!({ "signed": "body" }), "signed"),
        (json!({ "signed": "{url}{body}" }), "signed"),
        (json!({ "signed": "{timestamp}.{body}" }), "signed"),
        (
            json!({ "signed": "{body}", "timestamp_header": "X-Time" }),
            "signed",
        ),
        (
            json!({ "timestamp_header": "X-Time", "timestamp_prefix": "t=" }),
            "timestamp_prefix",
        ),
        (json!({ "header": "X Signature" }), "header"),
        (json!({ "separator": "" }), "separator"),
        (json!({ "separator": ",", "prefix": "v1," }), "separator"),
        (json!({ "scheme": "token" }), "scheme"),
        (json!({ "scheme": "bearer", "encoding": "hex" }), "encoding"),
    ];
    for (auth, key) in cases {
        assert_eq!(
            wrong_key("generic", json!({ "auth": auth })),
            format!("auth.{key}")
        );
    }
}

#[test]
fn a_field_path_is_a_header_or_a_pointer() {
    assert_eq!(
        wrong_key("generic", json!({ "resource": "data/id" })),
        "resource"
    );
}
