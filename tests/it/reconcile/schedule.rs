//! Reconciliations that nobody asks for.

use serde_json::json;

use super::*;
use crate::harness::{DAY, MINUTE, eventually, on_both_databases, until};

/// Waits for the end of the source's `nth` reconciliation, and gives the types that it was for.
fn scheduled(app: &App, nth: usize) -> (Value, Value) {
    let all = eventually("the schedule", || {
        Some(app.list(START, "")).filter(|all| all.len() >= nth)
    });
    assert_eq!((all.len(), &all[0]["scheduled"]), (nth, &json!(true)));
    let audit = app.list("/api/audit", "");
    let entry = audit.iter().find(|it| it["details"]["id"] == all[0]["id"]);
    let types = entry.unwrap()["details"]["types"].clone();
    (wait(app, &all[0]), types)
}

fn by_default_delivered_types_are_reconciled_from_their_first_delivery(database: Database) {
    let scene = Scene::with_clock(database, "[sources.shop.reconcile]");
    let (app, shop) = (&scene.app, &scene.shop);
    let _before_it_was_subscribed = [scene.orders(-600, 2), scene.orders(0, 2)];
    app.advance(HOUR);
    let mut sent = vec![shop.create_order(scene.at(3_590))];
    sent.push(shop.create_product(scene.at(3_590)));
    sent.iter().for_each(|it| drop(app.deliver(&delivery(it))));
    sent.extend(scene.orders(5_400, 2));
    shop.create_customer(scene.at(5_400));
    app.advance(HOUR);
    let (first, _) = scheduled(app, 1);
    assert_eq!(tally(&first), [2, 2, 2], "{first}");

    // One reaches the shop's search after the watermark has passed it, and one is too young to be a gap.
    let through = time(&complete_through(app, "orders/create"));
    sent.push(shop.create_order(through - 5 * MINUTE));
    let young = shop.create_order(through + 65 * MINUTE);
    let product = shop.create_product(through + MINUTE);
    app.advance(HOUR);
    assert_eq!(scheduled(app, 2).1, json!(["orders/create"]));
    assert_eq!(forwarded(app), ids(&sent));

    app.advance(DAY);
    let both = json!(["orders/create", "products/create"]);
    assert_eq!(scheduled(app, 3).1, both);
    sent.extend([young, product]);
    assert_eq!(forwarded(app), ids(&sent));
}

fn the_schedule_is_no_faster_than_the_plan(database: Database) {
    let every = "[sources.shop.reconcile]\nevery = { 'orders/create' = '1m' }";
    let scene = Scene::with_clock(database, &format!("{every}\n[plan]\npreset = 'starter'"));
    let (app, _old, new) = (&scene.app, scene.orders(-600, 2), scene.orders(0, 2));
    app.advance(23 * HOUR);
    // The supervisor that takes this up has looked at the schedule first.
    reconcile(app, json!({ "dryRun": true }));
    assert_eq!(app.list(START, "").len(), 1);
    app.advance(HOUR);
    assert_eq!(tally(&scheduled(app, 2).0), [2, 2, 2]);
    assert_eq!(forwarded(app), ids(&new));
}

fn a_vanished_subscription_is_made_again_but_not_by_a_dry_run(database: Database) {
    let settings = "subscriptions = ['orders/create']\n[sources.shop.reconcile]";
    let scene = Scene::with_clock(database, settings);
    let (app, shop) = (&scene.app, &scene.shop);
    reconcile(app, json!({ "dryRun": true }));
    assert_eq!(shop.subscriptions(), []);
    app.advance(HOUR);
    assert_eq!(scheduled(app, 2).0["subscriptions"][0]["repaired"], true);
    let address = &shop.subscriptions()[0].uri;
    assert_eq!(address, "https://hooks.example.com/in/shop");
    assert_eq!(open_alerts(app), ["subscription_missing"]);
    app.advance(HOUR);
    assert_eq!(scheduled(app, 3).0["subscriptions"], json!([]));
    assert_eq!(open_alerts(app), [""; 0]);
}

fn a_source_without_credentials_stays_quiet(database: Database) {
    let shops = Shops::start().unwrap();
    let shop = shops.add(ACME);
    // The schedule of a second source shows when the first has been looked at.
    let other = format!(
        "[sources.z]\nprovider = 'shopify'\nunsigned = true\nreconcile.every = {{ 'orders/create' = '1h' }}\n\
         accounts.'{ACME}' = {{ base_url = '{}', access_token = '{}' }}",
        shop.base_url(),
        shop.token()
    );
    let app = App::with_clock(database, &format!("[sources.shop.reconcile]\n{other}"), &[]);
    app.deliver(&Delivery::order(1));
    for turn in 1..=2 {
        app.advance(2 * HOUR);
        until("the schedule", || {
            app.list("/api/sources/z/reconciliations", "").len() == turn
        });
    }
    assert_eq!((app.list(START, "").len(), open_alerts(&app).len()), (0, 0));
    app.post(START, json!({})).refused("no_credentials");
}

fn nodes_share_one_schedule(database: Database) {
    let every = "[sources.shop.reconcile]\nsettle = '0s'\nevery = { 'orders/create' = '1s' }";
    let scene = Scene::new(|config| App::serve(database, config, &[]), every);
    let (app, _other) = (&scene.app, scene.app.second_node());
    let orders = scene.orders(0, 3);
    let all = eventually("the orders to be recovered", || {
        let all = app.list(START, "");
        (all.iter().map(|it| tally(it)[2]).sum::<u64>() == 3).then_some(all)
    });
    for pair in all.windows(2) {
        let apart = time(&pair[0]["to"]).duration_since(time(&pair[1]["to"]));
        assert!(apart.as_secs() >= 1, "{pair:?}");
    }
    assert_eq!(forwarded(app), ids(&orders));
}

fn a_subscription_that_never_delivered_is_read_on_request(database: Database) {
    let subscriptions = "subscriptions = ['orders/create', 'products/create']";
    let scene = Scene::with_clock(database, subscriptions);
    let app = &scene.app;
    app.advance(HOUR);
    let sent = [
        scene.shop.create_order(scene.at(60)),
        scene.shop.create_product(scene.at(60)),
    ];
    app.deliver(&delivery(&sent[0]));
    reconcile(app, json!({ "from": scene.start }));
    assert_eq!(forwarded(app), ids(&sent));
}

fn a_sample_or_a_late_subscription_brings_back_no_history(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, shop) = (&scene.app, &scene.shop);
    let mut sent = vec![shop.create_order(scene.start)];
    app.deliver(&delivery(&sent[0]));
    let _never_subscribed = shop.create_customer(scene.at(4_000));
    let _before_it_was_subscribed = shop.create_product(scene.at(4_000));
    sent.push(shop.create_customer(scene.at(10)));
    app.deliver(&delivery(&sent[1]).header("rehook-sample", "true"));
    app.advance(2 * DAY);
    sent.push(shop.create_product(scene.at(2 * 86_400 + 3_500)));
    app.deliver(&delivery(&sent[2]));
    app.advance(HOUR);
    let report = reconcile(app, json!({ "from": scene.start, "dryRun": true }));
    assert_eq!(report["gaps"], 0, "{report}");
    assert_eq!(report["errors"][0]["code"], "before_type_seen");
    assert_eq!(forwarded(app), ids(&sent));
}

on_both_databases!(
    a_sample_or_a_late_subscription_brings_back_no_history,
    a_subscription_that_never_delivered_is_read_on_request,
    by_default_delivered_types_are_reconciled_from_their_first_delivery,
    the_schedule_is_no_faster_than_the_plan,
    a_vanished_subscription_is_made_again_but_not_by_a_dry_run,
    a_source_without_credentials_stays_quiet,
    nodes_share_one_schedule,
);
