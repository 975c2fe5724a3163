//! Secrets as people type them, and changes that must neither lose nor misdirect them.

use serde_json::json;

use super::says;
use crate::harness::{App, Database, Delivery, on_both_databases};

const SOURCE: &str = "/api/sources/made";
const ACCOUNT: &str = "/api/sources/made/accounts/acme.myshopify.com";

fn a_source_keeps_its_secrets_however_it_is_typed_again(database: Database) {
    let app = App::serve(database, "", &[]);
    let api =
        json!({ "accessToken": "hush", "baseUrl": format!("{}/?key=hush", app.receiver.url) });
    let source = json!({ "provider": "shopify", "secrets": ["hush"], "api": api });
    let shown = app.put(SOURCE, source).ok();
    let with_dots = serde_json::from_str(&shown.to_string().replace('…', "...")).unwrap();
    for again in [with_dots, json!({ "provider": "Shopify" })] {
        assert_eq!(app.put(SOURCE, again).ok(), shown);
    }
    app.deliver(&Delivery::order(1).to("made").signed_with("hush"));
}

fn what_cannot_be_meant_as_a_secret_is_refused(database: Database) {
    let app = App::serve(database, "", &[]);
    let source = |secret| json!({ "provider": "shopify", "secrets": [secret] });
    let unfilled = app.put(SOURCE, source("${SECRET}"));
    says(&unfilled, 400, "invalid_config", "only in rehook.toml");
    app.put(SOURCE, source("s")).ok();
    for (token, cause) in [
        ("${TOKEN}", "only in rehook.toml"),
        ("...", "no such one"),
        (" ", "accessToken: it is empty"),
        ("hush\n", "line break"),
    ] {
        let answer = app.put(ACCOUNT, json!({ "accessToken": token }));
        says(&answer, 400, "invalid_config", cause);
    }
}

fn an_accounts_credentials_never_pass_to_another_provider(database: Database) {
    let app = App::serve(database, "", &[]);
    let source = |provider| json!({ "provider": provider, "secrets": ["s"] });
    let project = |provider| json!({ "sources": { "made": source(provider) } });
    app.deploy_json(project("shopify"));
    app.put(ACCOUNT, json!({ "accessToken": "hush" })).ok();
    let changed = app.post("/api/deploy", project("github"));
    says(&changed, 409, "source_in_use", "shopify accounts");
    assert_eq!(app.get(ACCOUNT).ok()["hasCredentials"], true);

    app.deploy_json(json!({}));
    app.put(SOURCE, source("github")).ok();
    assert_eq!(app.get(ACCOUNT).ok()["hasCredentials"], false);
}

fn patching_an_accounts_active_is_refused_rather_than_ignored(database: Database) {
    let app = App::serve(database, "", &[]);
    let path = "/api/sources/shop/accounts/zed.myshopify.com";
    app.put(path, json!({ "accessToken": "hush" })).ok();
    app.patch(path, json!({ "active": false }))
        .invalid("DELETE");
}

on_both_databases!(
    a_source_keeps_its_secrets_however_it_is_typed_again,
    what_cannot_be_meant_as_a_secret_is_refused,
    an_accounts_credentials_never_pass_to_another_provider,
    patching_an_accounts_active_is_refused_rather_than_ignored,
);
