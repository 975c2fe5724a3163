//! Real deliveries that meet recovered ones.

use serde_json::json;

use super::*;
use crate::harness::{at_once, on_both_databases};

fn a_late_delivery_is_stored_and_linked_but_not_run(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, order) = (&scene.app, scene.shop.create_order(scene.start));
    assert_eq!(tally(&reconcile_orders(app)), [1, 1, 1]);
    let late = app.deliver(&delivery(&order));
    let events = app.list("/api/events", "");
    assert_eq!(id(&events[0]), late);
    assert_eq!(events[0]["duplicateOf"], events[1]["id"]);
    assert_eq!((app.count(""), forwarded(app)), (1, vec![order.id]));

    // The same number is another fact in another shop, or under another type.
    app.start(&delivery(&order).header("x-shopify-shop-domain", "other.myshopify.com"));
    app.start(&delivery(&scene.shop.pay_order(order.id, scene.at(5))));
}

fn a_delivery_that_races_the_recovery_runs_no_second_time(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, 400));
    // Two reconciliations race each other too, and the senders jump about so as to cross them often.
    let reports = at_once(6, |role| match role {
        0 | 1 => tally(&reconcile_orders(app))[2],
        _ => {
            for turn in (role - 2..orders.len()).step_by(4) {
                app.deliver(&delivery(&orders[turn * 37 % orders.len()]));
            }
            0
        }
    });
    assert_eq!(forwarded(app), ids(&orders));
    let events = app.list("/api/events", "");
    let linked = events.iter().filter(|it| !it["duplicateOf"].is_null());
    let recovered: u64 = reports.iter().sum();
    assert_eq!(linked.count() as u64, recovered);
    assert_eq!(app.count("origin=reconciled"), recovered);
}

fn of_late_updates_only_the_older_are_kept_from_running(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, order) = (&scene.app, scene.shop.create_order(scene.start).id);
    let update = |second| delivery(&scene.shop.update_order(order, scene.at(second)));
    let (older, same, same_again) = (update(10), update(20), update(20));
    let request = json!({ "from": scene.start, "types": ["orders/updated"] });
    assert_eq!(tally(&reconcile(app, request.clone())), [1, 1, 1]);
    app.deliver(&older);
    assert_eq!(app.count(""), 1);
    for update in [same, same_again, update(30)] {
        app.start(&update);
    }
    assert_eq!(tally(&reconcile(app, request.clone())), [1, 0, 0]);
    update(40);
    assert_eq!(tally(&reconcile(app, request)), [1, 1, 1]);
    assert_eq!(app.count(""), 5);
}

fn two_real_updates_in_one_second_both_run(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, order) = (&scene.app, scene.shop.create_order(scene.start).id);
    for _ in 0..2 {
        let update = scene.shop.update_order(order, scene.at(10));
        app.wait_for(&app.start(&delivery(&update)), "succeeded");
    }
    let report = reconcile(app, json!({ "from": scene.start }));
    assert_eq!((tally(&report), forwarded(app).len()), ([1, 0, 0], 2));
}

fn a_second_payment_long_after_the_recovered_one_runs(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, order) = (&scene.app, scene.shop.create_order(scene.start).id);
    let first = delivery(&scene.shop.pay_order(order, scene.at(5)));
    let request = json!({ "from": scene.start, "types": ["orders/paid"] });
    assert_eq!(tally(&reconcile(app, request)), [1, 1, 1]);
    app.advance(3 * HOUR);
    app.deliver(&first);
    assert_eq!(app.count(""), 1);
    app.start(&delivery(&scene.shop.pay_order(order, scene.at(3 * 3_600))));
}

on_both_databases!(
    a_second_payment_long_after_the_recovered_one_runs,
    a_late_delivery_is_stored_and_linked_but_not_run,
    a_delivery_that_races_the_recovery_runs_no_second_time,
    of_late_updates_only_the_older_are_kept_from_running,
    two_real_updates_in_one_second_both_run,
);
