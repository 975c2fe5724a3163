//! What a request erases, and what it leaves.

use serde_json::json;

use super::{Erasing, OTHER_SHOP, SHOP, from, holds, marker, order};
use crate::harness::{App, Database, Delivery, Reply, id, on_both_databases, until};

on_both_databases!(
    an_erased_event_cannot_be_run_again_and_its_redelivery_is_a_duplicate,
    a_resource_or_an_account_is_erased_and_nothing_else,
    a_request_that_is_empty_or_too_wide_is_refused,
    the_command_says_what_would_go_and_erases_only_when_told,
    an_erasure_goes_on_after_kill_9,
);

fn serve(database: Database) -> App {
    App::serve(database, &App::forward("main", r#"retry = ["1h"]"#), &[])
}

fn an_erased_event_cannot_be_run_again_and_its_redelivery_is_a_duplicate(database: Database) {
    let (app, who) = (serve(database), marker());
    app.receiver.answer("/main", Reply::status(503).body(&who));
    let delivery = order(1, &who);
    let event = app.deliver(&delivery);
    let run = app.wait_for(id(&app.runs("")[0]), "scheduled_retry");
    let forged = delivery.clone().signed_with("another secret");
    assert_eq!(app.offer(&forged).status, 401);
    assert!(holds(&app.files(), who.as_bytes()));

    let done = app.erase_event(&event).ok();
    for count in ["events", "runs", "cancelled", "quarantined"] {
        assert_eq!(done[count], 1, "{count}");
    }
    app.assert_gone(&who);
    assert_eq!(app.run(id(&run))["status"], "cancelled");
    app.replay(id(&run), json!({})).refused("event_unavailable");
    app.retry(id(&run), json!({})).refused("event_unavailable");
    let body = app.get(&format!("/api/events/{event}/body"));
    body.refused("event_unavailable");
    let again = app.offer(&delivery).ok();
    assert_eq!(again, json!({ "id": event, "duplicate": true }));
    app.assert_gone(&who);

    let entry = &app.list("/api/audit", "")[0];
    assert_eq!(entry["action"], "erase");
    assert_eq!(entry["target"], event);
    assert_eq!(entry["details"]["events"], 1);
    assert_eq!(app.erase_event(&event).ok()["events"], 0);
}

fn a_resource_or_an_account_is_erased_and_nothing_else(database: Database) {
    let app = serve(database);
    let events = [
        Delivery::order(1),
        Delivery::update(1, 5),
        Delivery::new("products/create", r#"{"id":1}"#),
        Delivery::order(2),
        from(OTHER_SHOP, Delivery::order(1)),
    ]
    .map(|delivery| app.deliver(&delivery));
    let erased = || events.each_ref().map(|event| app.is_erased(event));

    app.erase(json!({ "source": "shop", "account": SHOP, "resourceId": "gid://shopify/Order/1" }));
    assert_eq!(erased(), [true, true, false, false, false]);
    app.erase(json!({ "source": "shop", "account": SHOP, "resourceId": 1 }));
    assert_eq!(erased(), [true, true, true, false, false]);
    let done = app.erase(json!({ "source": "shop", "account": " ACME.myshopify.com " }));
    assert_eq!(erased(), [true, true, true, true, false]);
    assert_eq!(done["events"], 1);
    assert!(!app.is_erased(&app.deliver(&Delivery::order(3))));
}

fn a_request_that_is_empty_or_too_wide_is_refused(database: Database) {
    let app = serve(database);
    let event = app.deliver(&Delivery::order(1));
    for request in [
        json!({}),
        json!({ "source": "shop" }),
        json!({ "account": SHOP }),
        json!({ "source": "shop", "account": " " }),
        json!({ "source": "shop", "account": SHOP, "resourceId": null }),
        json!({ "source": "shop", "account": SHOP, "resourceId": "" }),
        json!({ "source": "shop", "account": SHOP, "resource": "2" }),
        json!({ "source": "shop", "account": SHOP, "eventId": event }),
    ] {
        let answer = app.post("/api/erasures", request);
        answer.problem(400, "invalid_request");
    }
    let unknown = json!({ "source": "shops", "account": SHOP });
    app.post("/api/erasures", unknown).problem(404, "not_found");
    app.erase_event("evt_none").problem(404, "not_found");
    let with_query = app.erase_event(&format!("{event}?dryRun=true"));
    with_query.invalid("dryRun");
    assert!(!app.is_erased(&event));
}

fn the_command_says_what_would_go_and_erases_only_when_told(database: Database) {
    let app = serve(database);
    let [first, second] = [1, 2].map(|id| app.deliver(&Delivery::order(id)));
    let unasked = app.rehook(&format!("erase --source shop --account {SHOP}"));
    assert!(unasked.stdout.contains("would erase 2 events, 2 runs"));
    assert!(unasked.stderr.contains("--yes"), "{}", unasked.stderr);
    assert_eq!(app.rehook("erase --source shop --yes").status, Some(2));
    app.rehook(&format!("erase {first} --dry-run --yes"))
        .succeeds();
    assert!(!app.is_erased(&first));
    app.rehook(&format!("erase {first} --yes")).succeeds();
    assert!(app.is_erased(&first) && !app.is_erased(&second));
}

/// More events than a page of the search holds.
fn an_erasure_goes_on_after_kill_9(database: Database) {
    let mut app = serve(database);
    app.switch("main", false);
    app.deliver_orders(1..=600);
    let request = json!({ "shop_id": 7, "shop_domain": SHOP }).to_string();
    app.deliver(&Delivery::new("shop/redact", request));
    app.kill();
    app.restart();
    let entry = || app.list("/api/audit", "").remove(0);
    until("the erasure to end", || entry()["action"] == "erase");
    assert_eq!(entry()["details"]["events"], 600);
    let events = app.list("/api/events", "");
    assert_eq!(events.iter().filter(|it| it["erased"] == true).count(), 600);
}
