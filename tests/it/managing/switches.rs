//! Sources and accounts that are switched off.

use serde_json::json;

use crate::harness::{App, DAY, Database, Delivery, Reply, follow, id, on_both_databases, until};

const ACME: &str = "/api/sources/shop/accounts/acme.myshopify.com";

#[track_caller]
fn switch(app: &App, path: &str, enabled: bool) {
    let answer = app.patch(path, json!({ "enabled": enabled })).ok();
    assert_eq!(answer["enabled"], enabled);
}

fn a_source_that_is_off_keeps_its_events_over_restarts_and_deploys(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    switch(&app, "/api/sources/shop", false);
    assert_eq!(app.list("/api/audit", "")[0]["action"], "source.disable");
    app.stop();
    app.restart();
    let account = "[sources.shop.accounts.'zed.myshopify.com']\n";
    app.configure(&format!("{account}{}", App::forward("app", "")));
    let held = app.wait_for(&app.start(&Delivery::order(1)), "unprocessed");
    assert_eq!(held["error"]["code"], "source_disabled");

    switch(&app, "/api/sources/shop", true);
    app.wait_for(&app.start(&Delivery::order(2)), "succeeded");
    app.wait_for(id(&app.replay(id(&held), json!({})).ok()), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [2, 1]);
}

fn a_poller_is_polled_only_once_it_is_on(database: Database) {
    let app = App::with_clock(database, "", &[]);
    let poller = |name: &str, enabled: bool| {
        let (path, url) = (format!("/{name}"), &app.receiver.url);
        app.receiver.answer(&path, Reply::json(json!([])));
        let settings = json!({ "provider": "poller", "url": format!("{url}{path}"), "id": "/id", "enabled": enabled });
        app.put(&format!("/api/sources/{name}"), settings).ok();
    };
    poller("resting", false);
    poller("working", true);
    until("the other to be polled twice", || {
        app.advance(DAY);
        app.receiver.requests("/working").len() >= 2
    });
    assert!(app.receiver.requests("/resting").is_empty());
    switch(&app, "/api/sources/resting", true);
    app.receiver.wait_for("/resting", 1);
}

fn an_account_that_is_off_is_neither_run_nor_reconciled(database: Database) {
    let account = "[sources.shop.accounts.'acme.myshopify.com']\naccess_token = 't'\nbase_url = '${RECEIVER}'\n";
    let config = format!("{account}{}", App::forward("app", ""));
    let app = App::serve(database, &config, &[]);
    switch(&app, ACME, false);
    let held = app.wait_for(&app.start(&Delivery::order(1)), "unprocessed");
    assert_eq!(held["error"]["code"], "account_disabled");
    let other = Delivery::order(2).header("x-shopify-shop-domain", "zed.myshopify.com");
    app.wait_for(&app.start(&other), "succeeded");
    app.post("/api/sources/shop/reconciliations", json!({}))
        .refused("no_credentials");

    switch(&app, ACME, true);
    app.wait_for(&app.start(&Delivery::order(3)), "succeeded");
    assert_eq!(app.receiver.orders("/"), [2, 3]);
}

fn a_receipt_names_the_account_that_was_off_and_so_not_read(database: Database) {
    let accounts = ["acme", "zed"].map(|name| {
        format!("[sources.shop.accounts.'{name}.myshopify.com']\naccess_token = 't'\nbase_url = '${{RECEIVER}}'\n")
    });
    let app = App::serve(database, &accounts.concat(), &[]);
    app.receiver.answer("/", Reply::status(401));
    app.deliver(&Delivery::order(1));
    switch(&app, ACME, false);
    let window = json!({ "from": "2020-01-01T00:00:00Z", "to": "2999-01-01T00:00:00Z" });
    let started = app.post("/api/recoveries", window).ok();
    let look = || app.get(&format!("/api/recoveries/{}", id(&started))).ok();
    let ended = follow("the recovery", look, |it| it["state"] != "running");
    let mut notes = ended["receipt"]["unknown"].as_array().unwrap().iter();
    let note = notes.find(|it| it["account"] == "acme.myshopify.com");
    assert_eq!(note.unwrap()["code"], "source_not_reconciled");
}

on_both_databases!(
    a_receipt_names_the_account_that_was_off_and_so_not_read,
    a_source_that_is_off_keeps_its_events_over_restarts_and_deploys,
    a_poller_is_polled_only_once_it_is_on,
    an_account_that_is_off_is_neither_run_nor_reconciled,
);
