//! An app that checks webhooks with its provider's own SDK accepts all that Rehook sends it.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{SECRET, forwarded, signed};
use crate::harness::{App, Database, Delivery, HOUR, Reply, id};

/// Gives each request's verdict: the type that the SDK read, or `refused: ` and why.
fn ask_sdk(app: &App, provider: &str, requests: &[Value]) -> Vec<String> {
    let input = json!({ "provider": provider, "secret": SECRET, "requests": requests });
    app.folder.write("requests.json", input.to_string());
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/verify.js"));
    let output = node.arg(app.folder.path.join("requests.json")).output();
    let output = output.expect("Node is needed to run the providers' SDKs");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// `read` is the type as the SDK gives it.
fn check(delivery: Delivery, read: &str) {
    let provider = delivery.source.as_str();
    let app = App::with_clock(
        Database::Sqlite,
        &forwarded(provider, "retry = [\"20m\"]"),
        &[],
    );
    let path = format!("/{provider}");
    app.receiver.answer_in_turn(&path, [Reply::status(400)]);
    // The app's clock moves with the server's: it is `ahead` of the real one.
    let latest = |count: usize, ahead: Duration| {
        let request = app.receiver.wait_for(&path, count).remove(count - 1);
        let names = request.headers.keys().map(|name| name.as_str());
        let headers: BTreeMap<_, _> = names.map(|name| (name, request.header(name))).collect();
        let now = (Timestamp::now() + ahead).as_millisecond();
        json!({ "headers": headers, "body": str::from_utf8(&request.body).unwrap(), "now": now })
    };

    let run = app.start(&delivery);
    let forward = latest(1, Duration::ZERO);
    app.wait_for(&run, "scheduled_retry");
    app.advance(HOUR / 2);
    let retry = latest(2, HOUR / 2);
    app.wait_for(&run, "succeeded");
    app.advance(HOUR / 2);
    app.wait_for(id(&app.replay(&run, json!({})).json()), "succeeded");
    let replay = latest(3, HOUR);

    // These two show that the SDK does check, and by the clock that it is given.
    let (mut altered, mut not_signed_afresh) = (replay.clone(), forward.clone());
    altered["body"] = "{}".into();
    not_signed_afresh["now"] = replay["now"].clone();
    let verdicts = ask_sdk(
        &app,
        provider,
        &[forward, retry, replay, altered, not_signed_afresh],
    );
    assert_eq!(verdicts[..3], [read; 3]);
    assert!(verdicts[3].starts_with("refused: "), "{verdicts:?}");
    let has_timestamp = matches!(provider, "stripe" | "standard");
    assert_eq!(
        verdicts[4].starts_with("refused: "),
        has_timestamp,
        "{verdicts:?}"
    );
}

macro_rules! with_sdks {
    ($($name:ident: $delivery:expr => $read:literal,)+) => {
        $(#[test]
        #[ignore = "needs Node and the providers' SDKs: run scripts/test"]
        fn $name() {
            check($delivery, $read);
        })+
    };
}

fn from_svix() -> Delivery {
    let mut delivery = signed("standard", "user.created", None);
    for (name, _) in &mut delivery.headers {
        *name = name.replace("webhook-", "svix-");
    }
    delivery
}

with_sdks! {
    shopify_accepts_a_classic_forward_retry_and_replay:
        signed("shopify", "orders/create", None) => "webhooks ORDERS_CREATE",
    shopify_accepts_an_events_forward_retry_and_replay:
        signed("shopify", "Product/update", None) => "events PRODUCT",
    stripe_accepts_a_snapshot_forward_retry_and_replay:
        signed("stripe", "invoice.paid", None) => "invoice.paid",
    stripe_accepts_a_thin_forward_retry_and_replay:
        signed("stripe", "v1.billing.meter.no_meter_found", None) => "v1.billing.meter.no_meter_found",
    octokit_accepts_a_forward_retry_and_replay:
        signed("github", "issues.opened", None) => "issues.opened",
    standard_webhooks_accepts_a_forward_retry_and_replay:
        signed("standard", "user.created", None) => "user.created",
    standard_webhooks_accepts_a_forward_retry_and_replay_of_what_svix_sent:
        from_svix() => "user.created",
}
