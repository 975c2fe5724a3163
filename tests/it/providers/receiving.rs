//! What a provider's delivery becomes, and what its sender is told.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use super::{SECRET, forwarded, signed, source};
use crate::harness::{App, Database, Delivery, MINUTE, on_both_databases, text};

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn each_provider_is_verified_deduplicated_and_forwarded(database: Database) {
    let cases = [
        ("shopify", "Product/update"),
        ("stripe", "invoice.paid"),
        ("github", "issues.opened"),
        ("standard", "user.created"),
        ("slack", "app_mention"),
        ("generic", "thing.made"),
    ];
    let config = cases.map(|(provider, _)| forwarded(provider, "")).concat();
    let app = App::serve(database, &config, &[]);
    for (provider, event_type) in cases {
        let genuine = signed(provider, event_type, None);
        let mut altered = genuine.clone();
        altered.body = [&genuine.body[..], b" "].concat().into();
        app.offer(&altered).problem(401, "invalid_signature");

        let run = app.wait_for(&app.start(&genuine), "succeeded");
        assert_eq!(run["eventType"], event_type);
        let again = app.offer(&genuine).ok();
        assert_eq!(again, json!({ "id": run["eventId"], "duplicate": true }));
        let requests = app.receiver.requests(&format!("/{provider}"));
        assert_eq!(requests.len(), 1);
        assert_eq!(requests[0].body, genuine.body);
    }
}

fn a_stale_signature_is_refused_with_the_cause(database: Database) {
    let config =
        source("stripe", "stripe", "") + &source("patient", "stripe", "tolerance = \"2h\"");
    let app = App::with_clock(database, &config, &[]);
    let delivery = signed("stripe", "invoice.paid", None);
    app.advance(6 * MINUTE);
    let problem = app.offer(&delivery).problem(401, "invalid_signature");
    assert!(
        text(&problem["detail"]).contains("the tolerance is 5m"),
        "{problem}"
    );
    assert_eq!(app.offer(&delivery.to("patient")).ok()["duplicate"], false);
}

fn slacks_handshakes_are_answered_and_make_no_event(database: Database) {
    let app = App::serve(database, &forwarded("slack", ""), &[]);
    let challenge = br#"{"type":"url_verification","challenge":"say this"}"#;
    let answer = app.offer(&signed("slack", "any", Some(challenge)));
    assert_eq!((answer.status, &answer.body[..]), (200, &b"say this"[..]));
    assert_eq!(answer.headers["content-type"], "text/plain; charset=utf-8");

    let check = signed("slack", "any", Some(b"ssl_check=1&token=t"));
    assert_eq!(app.offer(&check.without("x-slack-signature")).status, 200);
    assert_eq!(app.list("/api/events", "").len(), 0);
}

fn a_script_gets_the_json_inside_a_form_or_gzip(database: Database) {
    let config =
        source("github", "github", "") + "[hooks.read]\nsource = \"github\"\nscript = \"read.js\"";
    let script = "export default (event) => `${event.type} ${event.data.issue.id}`";
    let app = App::serve(database, &config, &[("read.js", script)]);
    let json = br#"{"action":"opened","issue":{"id":12345678901234567891}}"#;
    let form = format!(
        "payload={}",
        url::form_urlencoded::byte_serialize(json).collect::<String>()
    );
    let opened = |body: &[u8]| signed("github", "issues", Some(body));
    let in_transport = Delivery {
        body: gzip(json).into(),
        ..opened(json)
    };
    let deliveries = [
        (opened(form.as_bytes()), form.as_bytes()),
        (
            opened(&gzip(json)).header("content-encoding", "gzip"),
            &gzip(json),
        ),
        (in_transport.header("content-encoding", "gzip"), json),
    ];
    for (delivery, kept) in deliveries {
        let run = app.wait_for(&app.start(&delivery), "succeeded");
        assert_eq!(run["output"], "issues.opened 12345678901234567891");
        let body = app.get(&format!("/api/events/{}/body", text(&run["eventId"])));
        assert_eq!(body.body, kept);
    }
}

fn a_senders_token_is_not_kept_but_a_forward_presents_one(database: Database) {
    let source = source(
        "keyed",
        "generic",
        "auth = { scheme = \"token\", header = \"X-Key\" }",
    );
    let hook = "[hooks.app]\nsource = \"keyed\"\nforward = \"${RECEIVER}/app\"\nsigning_secret = \"the app's\"";
    let app = App::serve(database, &(source + hook), &[]);
    let with_key = |key| Delivery::order(1).to("keyed").header("x-key", key);
    app.offer(&with_key("a guess"))
        .problem(401, "invalid_signature");

    let run = app.wait_for(&app.start(&with_key(SECRET)), "succeeded");
    let event = app
        .get(&format!("/api/events/{}", text(&run["eventId"])))
        .ok();
    assert_eq!(event["headers"]["content-type"], "application/json");
    assert!(!event.to_string().contains(SECRET));
    let sign = |request| {
        app.post(
            &format!("/api/events/{}/sign", text(&run["eventId"])),
            request,
        )
    };
    sign(serde_json::json!({})).refused("secret_required");
    let signed = sign(serde_json::json!({ "secret": "staging" }))
        .ok()
        .to_string();
    assert!(signed.contains("staging") && !signed.contains(SECRET));
    assert_eq!(
        app.receiver.requests("/app")[0].header("x-key"),
        "the app's"
    );
}

on_both_databases!(
    each_provider_is_verified_deduplicated_and_forwarded,
    a_stale_signature_is_refused_with_the_cause,
    slacks_handshakes_are_answered_and_make_no_event,
    a_script_gets_the_json_inside_a_form_or_gzip,
    a_senders_token_is_not_kept_but_a_forward_presents_one,
);
