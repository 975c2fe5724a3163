//! What has been erased stays erased.

use serde_json::json;

use super::*;
use crate::harness::on_both_databases;

fn what_was_erased_is_not_recovered_whether_or_not_it_had_arrived(database: Database) {
    let scene = Scene::an_hour_on(database);
    let (app, orders) = (&scene.app, scene.orders(0, 3));
    let all = json!({ "types": ["orders/create"], "from": scene.start, "backfill": true });
    app.deliver(&delivery(&orders[0]));
    app.settle();
    for order in &orders[..2] {
        let request = json!({ "source": "shop", "account": ACME, "resourceId": order.id });
        app.post("/api/erasures", request).ok();
    }
    assert_eq!(tally(&reconcile(app, all.clone())), [3, 1, 1]);
    assert_eq!(forwarded(app), [orders[0].id, orders[2].id]);

    scene.orders(10, 2);
    let request = json!({ "source": "shop", "account": ACME });
    app.post("/api/erasures", request).ok();
    let later = scene.orders(3_700, 1).remove(0);
    app.advance(HOUR);
    assert_eq!(tally(&reconcile(app, all.clone())), [6, 1, 1]);
    assert_eq!(forwarded(app), [orders[0].id, orders[2].id, later.id]);
}

on_both_databases!(what_was_erased_is_not_recovered_whether_or_not_it_had_arrived);
