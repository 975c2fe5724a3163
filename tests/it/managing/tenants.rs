//! What another workspace may configure, and what it may reach.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{code, says};
use crate::harness::{
    Api, App, Database, Delivery, SECRET, eventually, id, on_both_databases, text,
};

const MAIL: &str = "ctx.email.send({ to: 'a@example.com', subject: 's', text: 't' })";

fn failure(api: &Api, hook: &str) -> Value {
    let run = api.post(
        &format!("/api/hooks/{hook}/runs"),
        json!({ "type": "t", "data": {} }),
    );
    api.wait_for(id(&run.ok()), "failed")["error"].clone()
}

fn every_address_that_it_configures_is_guarded(database: Database) {
    let mut app = App::serve(database, "", &[]);
    app.stop();
    let no_egress_allow = "[sources.own]\nprovider = 'github'\nunsigned = true";
    app.write("rehook.toml", no_egress_allow);
    app.restart();
    let mail_server = TcpListener::bind("127.0.0.1:0").unwrap();
    mail_server.set_nonblocking(true).unwrap();
    let smtp = format!("smtp://{}", mail_server.local_addr().unwrap());
    let (acme, url) = (app.workspace("acme"), &app.receiver.url);
    let accounts = json!({
        "acme.myshopify.com": { "baseUrl": url, "accessToken": "t" },
        "oauth.myshopify.com": { "baseUrl": url, "clientId": "i", "clientSecret": "s" },
    });
    acme.deploy_json(json!({
        "email": { "smtpUrl": smtp, "from": "a@example.com" },
        "alerts": { "url": url, "email": "a@example.com" },
        "sources": {
            "shop": { "provider": "shopify", "secrets": [SECRET], "accounts": accounts },
            "crm": { "provider": "poller", "url": url, "id": "/id" },
        },
    }));
    let by_name = url.replace("127.0.0.1", "localhost");
    for (hook, body) in [
        ("forward", json!({ "forward": url, "retry": [] })),
        ("named", json!({ "forward": by_name, "retry": [] })),
        ("mail", json!({ "code": code(MAIL) })),
    ] {
        acme.put(&format!("/api/hooks/{hook}"), body).ok();
        assert_eq!(failure(&acme, hook)["code"], "egress_blocked", "{hook}");
    }
    let ask = code("ctx.shopify.graphql('{ shop { id } }')");
    acme.put(
        "/api/hooks/ask",
        json!({ "source": "shop", "code": ask, "retry": [] }),
    )
    .ok();
    for shop in ["acme.myshopify.com", "oauth.myshopify.com"] {
        let order = Delivery::order(1)
            .to("acme/shop")
            .header("x-shopify-shop-domain", shop);
        let run = acme.wait_for(&acme.start(&order), "failed");
        assert!(
            text(&run["error"]["message"]).contains("private address"),
            "{run}"
        );
    }
    says(
        &acme.post("/api/sources/crm/poll", json!({})),
        502,
        "poll_failed",
        "private address",
    );

    // A scan that fails opens an alert, which is then sent both ways.
    acme.post(
        "/api/sources/shop/reconciliations",
        json!({ "types": ["orders/create"], "backfill": true, "from": "2026-01-01T00:00:00Z" }),
    )
    .ok();
    eventually("both alerts to be refused", || {
        let log = app.output().stderr;
        let refused = |way: &str| {
            let mut lines = log.lines().filter(|it| it.contains("cannot send an alert"));
            lines.any(|it| it.contains(way) && it.contains("private address"))
        };
        (refused("POST") && refused("smtp://")).then_some(())
    });
    assert!(app.receiver.requests("/").is_empty());
    assert!(mail_server.accept().is_err());

    app.put("/api/hooks/own", json!({ "forward": app.receiver.url }))
        .ok();
    let run = app.post("/api/hooks/own/runs", json!({ "type": "t", "data": {} }));
    app.wait_for(id(&run.ok()), "succeeded");
}

fn it_borrows_no_source_hook_or_mail_server(database: Database) {
    let mail_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = mail_server.local_addr().unwrap();
    let email = format!("[email]\nsmtp_url = 'smtp://{at}'\nfrom = 'a@example.com'");
    let app = App::serve(database, &(App::forward("app", "") + &email), &[]);
    // Named as the default workspace's source is.
    let tenant = app.workspace("shop");
    let borrowing = tenant.put(
        "/api/hooks/h",
        json!({ "source": "shop", "code": code("1") }),
    );
    says(&borrowing, 400, "invalid_config", "no source named");
    for (body, error) in [
        ("ctx.call('app', {})", "unknown_hook"),
        (MAIL, "email_not_configured"),
    ] {
        tenant
            .put("/api/hooks/h", json!({ "code": code(body) }))
            .ok();
        assert_eq!(failure(&tenant, "h")["code"], error);
    }
    let source = tenant.put(
        "/api/sources/shop",
        json!({ "provider": "shopify", "secrets": [SECRET] }),
    );
    assert_eq!(source.ok()["path"], "/in/shop/shop");
    let theirs = app.deliver(&Delivery::order(1).to("shop/shop"));
    let ours = app.deliver(&Delivery::order(2));
    tenant.get(&format!("/api/events/{theirs}")).ok();
    tenant
        .get(&format!("/api/events/{ours}"))
        .problem(404, "not_found");
}

fn its_deploy_neither_changes_nor_resets_its_plan(database: Database) {
    let app = App::serve(database, "[plan]\naction_limit = 7", &[]);
    let acme = app.workspace("acme");
    app.set_plan("acme", json!({ "actionLimit": 7 }));
    for admin in [acme, app.with_role("admin")] {
        assert_eq!(admin.post("/api/deploy", json!({ "plan": {} })).status, 403);
        admin.deploy_json(json!({ "plan": { "actionLimit": 7 } }));
        admin.deploy_json(json!({}));
        assert_eq!(admin.get("/api/usage").ok()["actionLimit"], 7);
    }
    app.deploy_json(json!({}));
    assert!(app.get("/api/usage").ok()["actionLimit"].is_null());
}

fn it_meets_limits_that_the_default_workspace_does_not(database: Database) {
    let app = App::serve(database, "", &[]);
    let acme = app.workspace("acme");
    for (key, value) in [
        ("memory", json!("1GB")),
        ("timeout", json!("10m")),
        ("concurrency", json!(257)),
        ("env", json!({ "A": "a".repeat(70_000) })),
    ] {
        let hook = json!({ "forward": app.receiver.url, key: value });
        says(
            &acme.put("/api/hooks/h", hook.clone()),
            400,
            "invalid_config",
            "at most",
        );
        let deploy = acme.post("/api/deploy", json!({ "hooks": { "h": hook } }));
        says(&deploy, 400, "invalid_config", "at most");
        app.put("/api/hooks/h", hook).ok();
    }
    let source = json!({ "provider": "github", "unsigned": true });
    let sources: Value = (0..100)
        .map(|n| (format!("s{n}"), source.clone()))
        .collect();
    acme.deploy_json(json!({ "sources": sources }));
    says(
        &acme.put("/api/sources/more", source),
        409,
        "limit_reached",
        "100 at most",
    );
}

on_both_databases!(
    every_address_that_it_configures_is_guarded,
    it_borrows_no_source_hook_or_mail_server,
    its_deploy_neither_changes_nor_resets_its_plan,
    it_meets_limits_that_the_default_workspace_does_not,
);
