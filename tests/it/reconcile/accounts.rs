//! Many shops behind one source.

use rehook_simshop::{CLIENT_ID, CLIENT_SECRET};
use serde_json::json;

use super::*;
use crate::harness::{MINUTE, at_once, on_both_databases};

fn of_a_thousand_shops_one_dead_token_stops_no_other(database: Database) {
    let server = Shops::start().unwrap();
    let shops: Vec<_> = (0..1_000)
        .map(|n| server.add(&format!("shop-{n}.myshopify.com")))
        .collect();
    let api = format!(
        "[sources.shop.api]\nbase_url = '{}'\nclient_id = '{CLIENT_ID}'\nclient_secret = '{CLIENT_SECRET}'",
        server.base_url_template()
    );
    let app = App::with_clock(database, &api, &[]);
    at_once(8, |sender| {
        for shop in shops.iter().skip(sender).step_by(8) {
            let first = delivery(&shop.create_order(Timestamp::now() - MINUTE));
            app.deliver(&first.header("x-shopify-shop-domain", shop.domain()));
        }
    });
    for shop in &shops {
        shop.create_order(Timestamp::now() + MINUTE);
    }
    let dead = &shops[7];
    dead.revoke_token();
    app.advance(HOUR);

    let report = reconcile(&app, json!({}));
    assert_eq!(report["state"], "completed");
    assert_eq!(tally(&report), [999; 3], "{report}");
    assert_eq!(report["errors"].as_array().unwrap().len(), 1);
    assert_eq!(report["errors"][0]["account"], dead.domain());
    assert!(complete_through(&app, "orders/create").is_null());
    println!("1,000 shops took {} ms", report["durationMs"]);

    dead.restore_token();
    let rest = reconcile(&app, json!({ "account": dead.domain() }));
    assert_eq!(tally(&rest), [1; 3]);
    assert_eq!(complete_through(&app, "orders/create"), report["to"]);
    assert!(!open_alerts(&app).contains(&"reconcile_failed".to_owned()));
}

fn small_shops_do_not_wait_for_a_slow_one(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, small) = (&scene.app, scene.shops.add("zed.myshopify.com"));
    scene.orders(0, 600);
    scene.shop.set_budget(2_000.0, 1.0);
    let settings = json!({ "baseUrl": small.base_url(), "accessToken": small.token() });
    put_account(app, small.domain(), settings).ok();
    app.advance(HOUR);
    let begun = app.post(START, json!({ "types": ["orders/create"] })).ok();
    crate::harness::until("the small shop", || {
        account(app, small.domain())["completeThrough"]["orders/create"] == begun["to"]
    });
    assert!(account(app, ACME)["completeThrough"]["orders/create"].is_null());
}

fn an_account_added_by_the_api_serves_scans_and_scripts_until_it_is_deleted(database: Database) {
    let server = Shops::start().unwrap();
    let shop = server.add(ACME);
    let code = "export default (event, ctx) => ctx.shopify.graphql('{ orders(first: 1) { nodes { id } } }');";
    let hook = App::script("ask", "retry = []");
    let app = App::with_clock(database, &hook, &[("hooks/ask.ts", code)]);
    put_account(&app, "example.com", json!({ "accessToken": "x" })).problem(400, "invalid_config");
    put_account(&app, ACME, json!({ "clientId": "x" })).problem(400, "invalid_config");
    let settings = json!({ "baseUrl": shop.base_url(), "accessToken": shop.token() });
    let added = put_account(&app, "ACME.myshopify.com", settings).ok();
    assert_eq!(added["hasCredentials"], true);
    let stored = String::from_utf8_lossy(&app.stored_bytes()).into_owned();
    assert!(!(stored + &added.to_string()).contains(&shop.token()));

    app.configure(&format!("[sources.shop.reconcile]\n{hook}"));
    shop.create_order(Timestamp::now() + MINUTE);
    app.advance(HOUR);
    assert_eq!(tally(&reconcile_orders(&app)), [1; 3]);
    app.wait_for(id(&app.runs("")[0]), "succeeded");

    let path = format!("/api/sources/shop/accounts/{ACME}");
    app.send(app.authorized("DELETE", &path)).ok();
    app.get(&path).problem(404, "not_found");
    let run = app.wait_for(&app.start(&Delivery::order(1)), "failed");
    assert_eq!(run["error"]["code"], "shopify_not_configured");
}

fn deleting_an_account_from_files_only_takes_back_what_the_api_gave(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, path) = (&scene.app, format!("/api/sources/shop/accounts/{ACME}"));
    let wrong = json!({ "baseUrl": scene.shop.base_url(), "accessToken": "wrong" });
    put_account(app, ACME, wrong).ok();
    assert_eq!(reconcile_orders(app)["state"], "failed");
    app.send(app.authorized("DELETE", &path)).ok();
    assert_eq!(reconcile_orders(app)["state"], "completed");
    let again = app.send(app.authorized("DELETE", &path));
    again.refused("from_files");
}

fn an_uninstalled_shop_rests_until_a_later_delivery(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, early) = (&scene.app, scene.shop.create_order(scene.start));
    let send = |topic, second| {
        let at = scene.at(second).to_string();
        app.deliver(&Delivery::new(topic, r#"{"id":1}"#).header("x-shopify-triggered-at", &at));
        account(app, ACME)["active"].as_bool().unwrap()
    };
    assert!(!send("app/uninstalled", 60));
    app.deliver(&delivery(&early));
    assert!(!send("customers/data_request", 120));
    app.post(START, json!({})).refused("no_credentials");
    assert_eq!(scene.shop.counters().requests, 0);

    let _while_uninstalled = scene.orders(3_700, 2);
    app.advance(HOUR);
    assert!(send("products/create", 5_000));
    scene.orders(5_100, 1);
    assert_eq!(tally(&reconcile_orders(app)), [1; 3]);
    let request = json!({ "from": scene.start, "types": ["orders/create"] });
    app.post(START, request).refused("before_first_seen");
}

on_both_databases!(
    of_a_thousand_shops_one_dead_token_stops_no_other,
    small_shops_do_not_wait_for_a_slow_one,
    an_account_added_by_the_api_serves_scans_and_scripts_until_it_is_deleted,
    deleting_an_account_from_files_only_takes_back_what_the_api_gave,
    an_uninstalled_shop_rests_until_a_later_delivery,
);
