//! Recovery from providers that list their events, against small simulations of their APIs.

mod github;
mod recorded_samples;
mod stripe;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use url::Url;

use crate::harness::{App, Database, HOUR, Reply, eventually, id};

const SECRET: &str = "whsec_of_the_test";
const TOKEN: &str = "t0ken_of_the_test";
/// Where the embedded server says that it is.
const ADDRESS: &str = "https://hooks.example.com/in/pay";

/// A source `pay` whose provider's API is the receiver's `/api`, and a forward of its events to `/app`.
fn start(database: Database, provider: &str, accounts: &[&str]) -> App {
    let source = format!("[sources.pay]\nprovider = \"{provider}\"\nsecrets = [\"{SECRET}\"]\n");
    let api = format!("api = {{ access_token = \"{TOKEN}\", base_url = \"${{RECEIVER}}/api\" }}\n");
    let accounts = accounts.iter();
    let accounts = accounts.map(|name| format!("[sources.pay.accounts.\"{name}\"]\n"));
    let hook = App::forward("app", "").replace("\"shop\"", "\"pay\"");
    App::with_clock(
        database,
        &(source + &api + &accounts.collect::<String>() + &hook),
        &[],
    )
}

/// A minute after the accounts were first seen. The server's clock then moves an hour past it.
fn soon(app: &App) -> jiff::Timestamp {
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1);
    app.advance(HOUR);
    soon
}

fn hmac(signed: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    let digest = mac.chain_update(signed).finalize().into_bytes();
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn parameters(path: &str, name: &str) -> Vec<String> {
    let url = Url::parse(&format!("http://api{path}")).unwrap();
    let named = url.query_pairs().filter(|(each, _)| each == name);
    named.map(|(_, value)| value.into_owned()).collect()
}

/// What the next requests for a list get in place of their page; `None` lets one through.
#[derive(Clone, Default)]
struct Mishaps(Arc<Mutex<VecDeque<Option<Reply>>>>);

impl Mishaps {
    fn set(&self, mishaps: impl IntoIterator<Item = Option<Reply>>) {
        *self.0.lock().unwrap() = mishaps.into_iter().collect();
    }

    fn next(&self) -> Option<Reply> {
        self.0.lock().unwrap().pop_front().flatten()
    }
}

/// Waits for it to end.
fn reconcile_with(app: &App, request: Value) -> Value {
    let begun = app.post("/api/sources/pay/reconciliations", request).ok();
    let path = format!("/api/reconciliations/{}", id(&begun));
    let ended = eventually("the reconciliation to end", || {
        Some(app.get(&path).ok()).filter(|it| it["state"] != "running")
    });
    app.settle();
    assert!(!ended.to_string().contains(TOKEN));
    ended
}

fn reconcile(app: &App) -> Value {
    reconcile_with(app, json!({ "types": ["*"] }))
}

#[track_caller]
fn assert_recovers(app: &App, count: u64) {
    let ended = reconcile(app);
    let outcome = (&ended["recovered"], &ended["errors"]);
    assert_eq!(outcome, (&json!(count), &json!([])), "{ended:#}");
}

#[track_caller]
fn assert_fails(app: &App, code: &str) {
    let ended = reconcile(app);
    assert_eq!(ended["errors"][0]["code"], code, "{ended:#}");
}

/// The text of the open alert of this kind.
fn alert(app: &App, kind: &str) -> Option<String> {
    let open = app.list("/api/alerts", "state=open");
    let found = open.iter().find(|alert| alert["kind"] == kind)?;
    found["text"].as_str().map(str::to_owned)
}
