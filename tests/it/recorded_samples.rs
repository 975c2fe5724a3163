//! Deliveries that providers really made. They are not in the repository: `REHOOK_TEST_SAMPLES` names their folder.

mod describing;
mod vectors;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::harness::{App, Database, Delivery, SECRET, text};
use crate::story;

pub fn samples() -> PathBuf {
    let folder = std::env::var_os("REHOOK_TEST_SAMPLES");
    folder.expect("REHOOK_TEST_SAMPLES names no folder").into()
}

/// What the set-up page gives for a sender, after its source's provider and secrets.
fn generic_settings(sender: &str) -> String {
    let page = include_str!("../../docs/providers/generic.md");
    let (_, example) = page.split_once(&format!("[sources.{sender}]\n")).unwrap();
    let lines = example.lines().skip(2).take_while(|line| *line != "```");
    lines.collect::<Vec<_>>().join("\n")
}

#[derive(Deserialize)]
struct Recording {
    topic: String,
    headers: BTreeMap<String, String>,
    body: Box<RawValue>,
}

impl Recording {
    fn read(file: &Path) -> Self {
        serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
    }

    /// The recorder laid the body out anew, so its length and signature are made again.
    fn delivery(&self, body: &str) -> Delivery {
        let bare = Delivery::new(&self.topic, body);
        let recorded = self
            .headers
            .iter()
            .fold(bare, |it, (name, value)| it.header(name, value));
        recorded.without("content-length").signed_with(SECRET)
    }
}

fn tell_the_story_of_a_real_order(database: Database) {
    let order = Recording::read(&samples().join("shopify/webhooks-2026-07/orders.create.json"));
    // The recorder rounded the id, whose true digits are in `admin_graphql_api_id`.
    let body = order
        .body
        .get()
        .replace("820982911946154500", "820982911946154508");
    story::tell(database, &order.delivery(&body), 820_982_911_946_154_508);
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn a_real_order_is_fixed_and_replayed_on_sqlite() {
    tell_the_story_of_a_real_order(Database::Sqlite);
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn a_real_order_is_fixed_and_replayed_on_postgres() {
    tell_the_story_of_a_real_order(Database::Postgres);
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn a_signature_that_shopifys_sdk_accepts_is_accepted_and_made_alike() {
    let vectors: Vec<Value> =
        serde_json::from_slice(&fs::read(samples().join("signature-vectors.json")).unwrap())
            .unwrap();
    let vector = vectors
        .iter()
        .find(|it| it["name"] == "shopify-classic")
        .unwrap();
    let app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    let headers = vector["headers"].as_object().unwrap().iter();
    let bare = Delivery::new("", text(&vector["body"]));
    let delivery = headers.fold(bare, |it, (name, value)| it.header(name, text(value)));
    app.offer(&delivery).problem(401, "invalid_signature");

    app.folder
        .edit("rehook.toml", SECRET, text(&vector["secret"]));
    app.deploy(&[]);
    assert_eq!(
        app.wait_for(&app.start(&delivery), "succeeded")["resourceId"],
        "820982911946154508"
    );
    let forwarded = app.receiver.requests("/app").remove(0);
    assert_eq!(
        vector["headers"]["X-Shopify-Hmac-Sha256"],
        forwarded.header("x-shopify-hmac-sha256")
    );
}
