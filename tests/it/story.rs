//! The main job: an order arrives, its hook fails, the fix is deployed, and a replay succeeds.

use serde_json::json;

use crate::harness::{App, Database, Delivery, Reply, id, on_both_databases, text};

const BROKEN: &str = r#"import type { Context, Event } from "rehook";
export default async function (event: Event, ctx: Context) {
  const order: any = event.data;
  const name: string = order.shipping.name;
  const reply = await ctx.http.post("${RECEIVER}/ship", { order: order.id, name });
  return { order: order.id, label: reply.data.label };
}
"#;

/// `order` has a `shipping_address` with a `name`, and `order_id` is its id.
pub fn tell(database: Database, order: &Delivery, order_id: u64) {
    let mut app = App::serve(
        database,
        &App::script("ship", ""),
        &[("hooks/ship.ts", BROKEN)],
    );
    app.receiver
        .answer("/ship", Reply::json(json!({ "label": "L-1" })));
    let original = app.wait_for(&app.start(order), "failed");
    let event = text(&original["eventId"]);
    app.rehook(&format!("inspect {event}"))
        .succeeds()
        .says("hooks/ship.ts:4");

    let fixed = BROKEN.replace("order.shipping.", "order.shipping_address.");
    app.deploy(&[("hooks/ship.ts", &fixed)]);
    let replay = app
        .rehook(&format!("replay {event} --json"))
        .succeeds()
        .json();
    let replay = app.wait_for(id(&replay), "succeeded");
    assert_eq!(
        replay["output"],
        json!({ "order": order_id, "label": "L-1" })
    );
    let sent = app.receiver.requests("/ship");
    assert_eq!(sent.len(), 1);
    assert_eq!(sent[0].json()["order"], order_id);

    let link = format!("replayed from: {}", id(&original));
    app.rehook(&format!("inspect {}", id(&replay)))
        .succeeds()
        .says(&link);
    let listed = app.rehook(&format!("runs --resource-id {order_id}"));
    listed
        .succeeds()
        .says(id(&replay))
        .says(&order_id.to_string());
    assert_eq!(app.count(&format!("resourceId={order_id}")), 2);
    assert_eq!(app.count(&format!("resourceId={}", order_id + 1)), 0);

    let mut untouched = original.clone();
    untouched["latestRunId"] = replay["id"].clone();
    untouched["replayable"] = json!(false);
    assert_eq!(app.run(id(&original)), untouched);

    app.stop();
    let printed = app.rehook(&format!("replay {event} --print")).succeeds();
    printed.says("orders/create").says(&order_id.to_string());
}

fn a_failed_order_is_fixed_deployed_and_replayed(database: Database) {
    let body = r#"{"id":820982911946154508,"shipping_address":{"name":"Zoë"}}"#;
    let order = Delivery::new("orders/create", body);
    tell(database, &order, 820_982_911_946_154_508);
}

on_both_databases!(a_failed_order_is_fixed_deployed_and_replayed);
