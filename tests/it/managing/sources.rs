//! Sources and accounts that are made through the API, and how they live beside those from files.

use serde_json::json;

use super::{assert_hides, code, says};
use crate::harness::{App, Database, Delivery, Reply, on_both_databases, until};

const SOURCE: &str = "/api/sources/made";

fn order(id: u64, secret: &str) -> Delivery {
    Delivery::order(id).to("made").signed_with(secret)
}

fn a_new_secret_releases_the_quarantine_and_the_old_one_can_stay(database: Database) {
    let app = App::serve(database, "", &[]);
    let shown = app
        .put(
            SOURCE,
            json!({ "provider": "shopify", "secrets": ["hush-old"] }),
        )
        .ok();
    assert_eq!(app.put(SOURCE, shown.clone()).ok(), shown);
    assert_eq!(
        app.put(SOURCE, json!({ "provider": "shopify" })).ok(),
        shown
    );
    app.put(
        "/api/hooks/h",
        json!({ "source": "made", "forward": app.receiver.url }),
    )
    .ok();
    assert_eq!(app.offer(&order(1, "hush-new")).status, 401);
    until("the quarantine", || {
        app.get(SOURCE).ok()["quarantined"] == 1
    });

    let rotated = json!({ "secrets": ["hush-new", shown["secrets"][0]], "version": 1 });
    app.patch(SOURCE, rotated.clone()).ok();
    app.patch(SOURCE, rotated).refused("version_conflict");
    assert_eq!(app.receiver.wait_for("/", 1)[0].order(), 1);
    app.deliver(&order(2, "hush-old"));
    assert_eq!(app.list("/api/sources/made/versions", "").len(), 2);
    assert_hides(
        &app,
        "hush-",
        &[SOURCE, "/api/sources", "/api/sources/made/versions/1"],
    );

    says(&app.delete(SOURCE), 409, "source_in_use", ": h;");
    app.delete("/api/hooks/h").ok();
    app.delete(SOURCE).ok();
    assert_eq!(app.offer(&order(3, "hush-new")).status, 404);
    let again = app.put(SOURCE, json!({ "provider": "shopify" }));
    says(&again, 400, "invalid_config", "secrets");
}

fn a_poller_keeps_its_address_its_headers_and_its_version_pointer(database: Database) {
    let app = App::serve(database, "", &[]);
    app.receiver.answer("/items", Reply::json(json!([])));
    let url = format!("{}/items?key=hush-1", app.receiver.url);
    let body = json!({ "provider": "poller", "url": url, "headers": { "x-key": "hush-2" }, "id": "/id", "version": "/rev" });
    let mut shown = app.put(SOURCE, body).ok();
    assert_eq!(
        (&shown["version"], &shown["itemVersion"]),
        (&json!(1), &json!("/rev"))
    );
    app.receiver.wait_for("/items", 1);
    shown["every"] = "1h".into();
    assert_eq!(app.put(SOURCE, shown).ok()["itemVersion"], "/rev");
    let sent = app.receiver.wait_for("/items", 2).remove(1);
    assert_eq!(
        (&*sent.path, sent.header("x-key")),
        ("/items?key=hush-1", "hush-2")
    );
    assert_hides(&app, "hush-", &[SOURCE, "/api/sources/made/versions/2"]);
}

fn an_account_keeps_its_token_through_its_own_changes_and_its_sources(database: Database) {
    let app = App::serve(database, "", &[]);
    let path = "/api/sources/made/accounts/acme.myshopify.com";
    let source = json!({ "provider": "shopify", "secrets": ["s"] });
    app.put(SOURCE, source.clone()).ok();
    app.patch(path, json!({})).problem(404, "not_found");
    let shown = app.put(path, json!({ "accessToken": "hush-1" })).ok();
    assert_eq!(app.put(path, shown.clone()).ok(), shown);
    app.patch(path, json!({ "baseUrl": app.receiver.url })).ok();
    app.patch(SOURCE, json!({ "secrets": ["t"] })).ok();
    let ask = code("ctx.shopify.rest('GET', 'shop.json')");
    app.put("/api/hooks/h", json!({ "source": "made", "code": ask }))
        .ok();
    app.deliver(&order(1, "t"));
    assert_eq!(
        app.receiver.wait_for("/", 1)[0].header("x-shopify-access-token"),
        "hush-1"
    );
    assert_hides(&app, "hush-", &[path, "/api/sources/made/accounts"]);

    let listed = json!({ "accounts": { "Zed.myshopify.com": { "access_token": "z" } } });
    app.patch(SOURCE, listed).ok();
    app.delete("/api/sources/made/accounts/zed.myshopify.com")
        .ok();
    assert_eq!(app.get(SOURCE).ok()["accounts"], json!({}));

    app.delete("/api/hooks/h").ok();
    app.delete(SOURCE).ok();
    app.put(SOURCE, source).ok();
    assert_eq!(app.get(path).ok()["hasCredentials"], false);
}

fn files_and_the_api_leave_each_others_work_alone(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    for path in ["/api/hooks/app", "/api/sources/shop"] {
        let shown = app.get(path).ok();
        for answer in [
            app.put(path, shown),
            app.patch(path, json!({ "topics": ["a"] })),
            app.delete(path),
        ] {
            says(&answer, 409, "from_files", "edit rehook.toml");
        }
        assert_eq!(
            app.get(&format!("{path}/versions/1")).ok()["fromFiles"],
            true
        );
    }
    let forward = json!({ "source": "shop", "forward": app.receiver.url });
    let made = app.put("/api/hooks/made", forward).ok();
    app.put(SOURCE, json!({ "provider": "github", "unsigned": true }))
        .ok();

    let shop = json!({ "provider": "shopify", "unsigned": true });
    for (project, refusal) in [
        (json!({}), "source_in_use"),
        (
            json!({ "sources": { "shop": shop, "made": shop } }),
            "name_taken",
        ),
        (
            json!({ "sources": { "shop": shop }, "hooks": { "made": { "forward": app.receiver.url } } }),
            "name_taken",
        ),
    ] {
        says(&app.post("/api/deploy", project), 409, refusal, "made");
        app.get("/api/hooks/app").ok();
    }
    app.configure("");
    app.stop();
    app.restart();
    assert_eq!(app.list("/api/hooks", "").len(), 1);
    assert_eq!(app.get("/api/hooks/made").ok(), made);
    app.get(SOURCE).ok();
}

fn every_node_follows_each_change(database: Database) {
    let app = App::serve(database, "", &[]);
    let second = app.second_node();
    let other = second.as_deref().unwrap_or(&*app);
    app.put(SOURCE, json!({ "provider": "shopify", "secrets": ["s"] }))
        .ok();
    other
        .put(
            "/api/hooks/h",
            json!({ "source": "made", "code": code("1") }),
        )
        .ok();
    app.patch("/api/hooks/h", json!({ "source": "shop" })).ok();
    assert_eq!(other.get("/api/hooks/h").ok()["source"], "shop");
    other.deliver(&order(1, "s"));
    other.deliver(&Delivery::order(2));
    let runs = app.runs("");
    assert_eq!((runs.len(), &runs[0]["resourceId"]), (1, &json!("2")));
}

on_both_databases!(
    a_new_secret_releases_the_quarantine_and_the_old_one_can_stay,
    a_poller_keeps_its_address_its_headers_and_its_version_pointer,
    an_account_keeps_its_token_through_its_own_changes_and_its_sources,
    files_and_the_api_leave_each_others_work_alone,
    every_node_follows_each_change,
);
