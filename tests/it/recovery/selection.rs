//! Which events a recovery takes, and how it accounts for them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{after_an_outage, assert_sent_once, lately, mend, outcomes, recover, unknown};
use crate::harness::{App, Database, Delivery, Reply, id, on_both_databases, until};

/// A time after every event so far, and before every one to come.
fn cut() -> String {
    std::thread::sleep(Duration::from_millis(5));
    let now = Timestamp::now().to_string();
    std::thread::sleep(Duration::from_millis(5));
    now
}

fn bad_input_is_refused_and_never_widens_the_selection(database: Database) {
    let other = "[sources.other]\nprovider = \"shopify\"\nsecrets = [\"s\"]";
    let app = after_an_outage(database, 2, other);
    let post = |request| app.post("/api/recoveries", request);
    let (early, late) = ("2026-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
    for (request, cause) in [
        (json!({}), "both from and to"),
        (json!({ "from": early }), "both from and to"),
        (json!({ "from": null, "to": late }), "both from and to"),
        (json!({ "from": late, "to": early }), "reversed"),
        (json!({ "from": late, "to": late }), "still to come"),
        (json!({ "from": "yesterday", "to": late }), "RFC 3339"),
        (lately(json!({ "hooks": "app" })), "hooks"),
        (lately(json!({ "dry_run": true })), "dry_run"),
        (lately(json!({ "hook": null })), "empty"),
        (lately(json!({ "source": "" })), "empty"),
        (lately(json!({ "account": " " })), "empty"),
        (
            lately(json!({ "hook": "app", "source": "other" })),
            "does not listen",
        ),
    ] {
        post(request).invalid(cause);
    }
    for name in ["source", "hook", "account"] {
        post(lately(json!({ name: "nope" }))).problem(404, "not_found");
    }
    app.get("/api/recoveries/nope").problem(404, "not_found");
    app.rehook("recover --to now --yes").exits(2);
    app.rehook("recover --from 1h --to 2h --yes").exits(2);
    app.rehook("recover --from 1h --to now --hook '' --yes")
        .exits(2);
    assert_eq!(app.list("/api/recoveries", "").len(), 0);
    assert_sent_once(&app, []);
}

fn only_the_range_source_hook_and_account_that_are_named_are_sent(database: Database) {
    let other = "[sources.other]\nprovider = \"shopify\"\nsecrets = [\"s\"]\n";
    let more = format!("{other}{}", App::forward("crm", "enabled = false"));
    let app = after_an_outage(database, 1, &more);
    app.receiver.answer("/app", Reply::status(503));
    let from = cut();
    app.deliver(&Delivery::order(2));
    app.deliver(&Delivery::order(3).header("x-shopify-shop-domain", "b.myshopify.com"));
    app.deliver(&Delivery::order(4).to("other").signed_with("s"));
    let to = cut();
    app.deliver(&Delivery::order(5));
    app.settle();
    app.switch("crm", true);
    mend(&app);

    let elsewhere = recover(&app, json!({ "source": "other" }));
    assert_eq!(outcomes(&elsewhere), json!({ "noHook": 1 }));
    assert_sent_once(&app, []);
    let narrow = json!({ "from": from, "to": to, "hook": "app", "account": "ACME.myshopify.com" });
    assert_eq!(outcomes(&recover(&app, narrow)), json!({ "retried": 1 }));
    assert_sent_once(&app, [2]);
    assert_eq!(app.receiver.requests("/crm").len(), 0);

    let whole = recover(&app, json!({ "from": from, "to": to }));
    assert_eq!(outcomes(&whole), json!({ "retried": 2, "noHook": 1 }));
    assert_sent_once(&app, [2, 3]);
    assert_eq!(app.receiver.requests("/crm").len(), 2);
    assert_eq!(app.count(&format!("recovery={}&hook=app", id(&whole))), 2);
}

fn a_delivery_released_after_the_window_belongs_to_it_by_its_arrival(database: Database) {
    let config = |secrets: &str| {
        let hook = App::forward("app", "retry = []").replace("\"shop\"", "\"store\"");
        format!("[sources.store]\nprovider = \"shopify\"\nsecrets = {secrets}\n{hook}")
    };
    let app = App::serve(database, &config(r#"["old"]"#), &[]);
    let refuse = |order, secret| {
        let delivery = Delivery::order(order).to("store").signed_with(secret);
        app.offer(&delivery).problem(401, "invalid_signature");
    };
    refuse(1, "new");
    let from = cut();
    refuse(2, "new");
    refuse(3, "neither");
    let to = cut();
    refuse(4, "new");
    app.receiver.answer("/app", Reply::status(503));
    app.configure(&config(r#"["new"]"#));
    until("the released to fail", || app.count("status=failed") == 3);
    mend(&app);

    let done = recover(&app, json!({ "from": from, "to": to, "source": "store" }));
    assert_eq!(outcomes(&done), json!({ "released": 1 }));
    assert_sent_once(&app, [2]);
    assert_eq!(done["sources"][0]["quarantined"], 1);
    assert!(unknown(&done).contains(&"still_quarantined"), "{done:#}");
}

fn superseded_events_and_cancelled_runs_are_counted_and_not_sent(database: Database) {
    let hook = App::forward("app", "retry = [\"1d\"]\ntopics = [\"orders/*\"]");
    let app = App::serve(database, &hook, &[]);
    app.receiver.answer("/app", Reply::status(422));
    app.deliver(&Delivery::update(1, 1));
    app.deliver(&Delivery::order(2));
    let unwanted = app.start(&Delivery::order(3));
    app.deliver(&Delivery::new("products/create", r#"{"id":4}"#));
    app.settle();
    app.cancel(&unwanted).ok();
    mend(&app);
    app.wait_for(&app.start(&Delivery::update(1, 2)), "succeeded");
    app.receiver.forget();

    let done = recover(&app, json!({}));
    assert_eq!(
        outcomes(&done),
        json!({ "succeeded": 1, "retried": 1, "superseded": 1, "cancelled": 1, "noHook": 1 })
    );
    assert_sent_once(&app, [2]);
}

fn a_write_of_unknown_outcome_is_not_sent_again(database: Database) {
    let pay = r#"export default async function ({ data }, ctx) {
      await ctx.http.post("${RECEIVER}/app", data);
    }"#;
    let app = App::serve(database, &App::script("pay", ""), &[("hooks/pay.ts", pay)]);
    app.receiver.answer("/app", Reply::hang_up());
    app.wait_for(&app.start(&Delivery::order(1)), "failed");
    mend(&app);

    let done = recover(&app, json!({}));
    assert_eq!(outcomes(&done), json!({ "stillFailing": 1 }));
    assert_eq!(done["hooks"][0]["skipped"], json!({ "outcome_unknown": 1 }));
    let shown = app.rehook(&format!("recoveries {}", id(&done))).exits(1);
    assert_sent_once(&app, []);
    app.rehook(&format!("{} --yes", shown.suggestion("retry")))
        .succeeds();
    assert_sent_once(&app, [1]);
}

on_both_databases!(
    bad_input_is_refused_and_never_widens_the_selection,
    only_the_range_source_hook_and_account_that_are_named_are_sent,
    a_delivery_released_after_the_window_belongs_to_it_by_its_arrival,
    superseded_events_and_cancelled_runs_are_counted_and_not_sent,
    a_write_of_unknown_outcome_is_not_sent_again,
);
