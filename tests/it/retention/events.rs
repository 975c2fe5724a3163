//! Payloads go by the plan, and the record of what arrived outlives them.

use serde_json::json;

use super::{
    ended, forwarding, has_payload, wait_until_expired, wait_until_forgotten, wait_until_gone,
};
use crate::harness::{App, DAY, Database, Delivery, Reply, id, on_both_databases, text, until};

fn a_duplicate_delivered_after_its_payload_expired_is_still_a_duplicate(database: Database) {
    let (app, delivery) = (forwarding(database, ""), Delivery::order(1));
    let (_, event) = ended(&app, &delivery, "succeeded");
    app.advance(DAY * 90);
    wait_until_expired(&app, &event);
    assert_eq!(
        app.offer(&delivery).ok(),
        json!({ "id": event, "duplicate": true })
    );
    assert_eq!(app.count(""), 0);

    assert_eq!(
        app.get(&format!("/api/events/{event}")).ok()["erased"],
        false
    );
    app.get(&format!("/api/events/{event}/body"))
        .refused("event_expired");
    app.post("/api/hooks/app/runs", json!({ "eventId": event }))
        .refused("event_expired");
    app.rehook(&format!("inspect {event}"))
        .succeeds()
        .says("expired");
}

fn receipts_go_after_their_events_but_a_pollers_stay(database: Database) {
    let poller = "[sources.crm]\nprovider = \"poller\"\nurl = \"${RECEIVER}/crm\"\nevery = \"1h\"\nitems = \"/data\"";
    let app = App::with_clock(database, "", &[]);
    app.receiver
        .answer("/crm", Reply::json(json!({ "data": [{ "id": 1 }] })));
    app.configure(poller);
    let polled = || app.list("/api/events", "source=crm");
    until("the first poll", || polled().len() == 1);
    let delivery = Delivery::order(1);
    let event = app.deliver(&delivery);
    app.advance(DAY * 92);
    wait_until_forgotten(&app, &event);
    until("the receipt to go", || {
        app.advance(DAY * 7);
        app.offer(&delivery).ok()["duplicate"] == false
    });
    until("a poll", || {
        app.post("/api/sources/crm/poll", json!({})).status == 200
    });
    assert!(polled().is_empty());
}

fn each_workspace_expires_by_its_own_plan_as_it_now_stands(database: Database) {
    let app = forwarding(database, "");
    let acme = app.workspace("acme");
    let source = json!({ "provider": "shopify", "secrets": [crate::harness::SECRET] });
    acme.put("/api/sources/shop", source).ok();
    app.set_plan("acme", json!({ "retention": "60d" }));
    let theirs = acme.deliver(&Delivery::order(1).to("acme/shop"));
    let (run, ours) = ended(&app, &Delivery::order(2), "succeeded");
    // Its runs outlive a hook that has been removed, but not their retention.
    app.configure("");
    app.advance(DAY * 31);
    wait_until_gone(&app, &run);
    assert!(!has_payload(&app, &ours));
    let is_expired = || acme.get(&format!("/api/events/{theirs}")).ok()["expired"] == true;
    assert!(!is_expired());
    app.rehook("workspace plan acme --preset pro --shorten-retention")
        .succeeds();
    until("their event to expire", || {
        app.advance(DAY / 24);
        is_expired()
    });
}

fn a_cleared_alert_goes_and_the_audit_log_stays(database: Database) {
    let app = forwarding(database, "retry = []");
    app.receiver.answer("/app", Reply::status(422));
    let (run, _) = ended(&app, &Delivery::order(1), "failed");
    app.wait_for(id(&app.replay(&run, json!({})).ok()), "failed");
    let alerts = |by| {
        app.advance(by);
        app.list("/api/alerts", "").len()
    };
    until("an alert", || alerts(DAY / 1_000) > 0);
    app.advance(DAY * 92);
    until("the alerts to go", || alerts(DAY) == 0);
    let audit = app.list("/api/audit", "");
    assert!(
        audit
            .iter()
            .any(|it| text(&it["action"]).contains("replay"))
    );
}

#[test]
fn the_sqlite_file_shrinks_while_the_server_is_idle() {
    let app = forwarding(Database::Sqlite, "");
    for _ in 0..20 {
        let noise: Vec<u8> = (0..500_000).map(|_| rand::random()).collect();
        app.deliver(&Delivery::new("orders/create", noise));
    }
    app.settle();
    let size = || {
        let files =
            ["rehook.db", "rehook.db-wal"].map(|it| app.folder.path.join(".rehook").join(it));
        files
            .iter()
            .flat_map(std::fs::metadata)
            .map(|it| it.len())
            .sum::<u64>()
    };
    assert!(size() > 10_000_000);
    app.advance(DAY * 31);
    until("the file to shrink", || size() < 2_000_000);
}

#[test]
fn one_small_payload_leaves_the_sqlite_files_of_an_idle_server() {
    let (app, marker) = (forwarding(Database::Sqlite, ""), b"found nowhere else");
    let (_, event) = ended(&app, &Delivery::new("orders/create", marker), "succeeded");
    let is_stored = || {
        let stored = app.stored_bytes();
        stored.windows(marker.len()).any(|it| it == marker)
    };
    assert!(is_stored());
    app.advance(DAY * 31);
    wait_until_expired(&app, &event);
    until("its bytes to go", || {
        app.advance(DAY / 24);
        !is_stored()
    });
}

on_both_databases!(
    a_duplicate_delivered_after_its_payload_expired_is_still_a_duplicate,
    receipts_go_after_their_events_but_a_pollers_stay,
    each_workspace_expires_by_its_own_plan_as_it_now_stands,
    a_cleared_alert_goes_and_the_audit_log_stays,
);
