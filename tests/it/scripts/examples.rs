//! The guide's examples. [`retries`](super::retries) runs the first.

use serde_json::json;

use super::mailbox::Mailbox;
use super::{MAIN, SOON, STATIC_TOKEN, Scripted, shop};
use crate::harness::{App, DAY, Database, Reply, on_both_databases};

on_both_databases!(
    review_asks_after_a_week_unless_the_order_was_cancelled,
    invoice_gets_a_fresh_token_each_time_and_keeps_its_key_in_a_replay,
);

const FULFIL: &str = include_str!("../../../examples/hooks/fulfil.ts");
const REVIEW: &str = include_str!("../../../examples/hooks/review.ts");
const INVOICE: &str = include_str!("../../../examples/hooks/invoice.ts");

#[test]
fn the_guide_shows_the_examples_as_they_are() {
    let blocks = include_str!("../../../docs/hooks.md")
        .split("```ts\n")
        .skip(1);
    let shown: Vec<_> = blocks.filter_map(|rest| rest.split("```").next()).collect();
    assert_eq!(shown, [FULFIL, REVIEW, INVOICE]);
}

fn review_asks_after_a_week_unless_the_order_was_cancelled(database: Database) {
    let mailbox = Mailbox::start();
    let config = [
        App::script("main", ""),
        shop(STATIC_TOKEN),
        mailbox.config(),
    ]
    .concat();
    let app = App::with_clock(database, &config, &[(MAIN, REVIEW)]);
    let runs = [(1, json!(null)), (2, json!("2026-10-18"))].map(|(order, at)| {
        let reply = Reply::json(json!({ "order": { "cancelled_at": at } }));
        app.receiver
            .answer(&format!("/admin/api/2026-10/orders/{order}.json"), reply);
        let run = app.begin(json!({ "id": order, "email": "ann@customer.test" }));
        app.wait_for(&run, "waiting");
        run
    });
    assert!(app.paths().is_empty());
    app.advance(7 * DAY);
    let outputs = runs.map(|run| app.wait_for(&run, "succeeded")["output"].clone());
    assert_eq!(
        (outputs, mailbox.mails().len()),
        ([json!("asked"), json!("cancelled")], 1)
    );
}

fn invoice_gets_a_fresh_token_each_time_and_keeps_its_key_in_a_replay(database: Database) {
    let settings = r#"env = { BOOKS = "${RECEIVER}" }
        secrets = { BOOKS_SECRET = "open-sesame" }"#;
    let app = App::serve(
        database,
        &App::script("main", &format!("{SOON}\n{settings}")),
        &[(MAIN, INVOICE)],
    );
    let token = |number| Reply::json(json!({ "token": format!("t0ken-{number}") }));
    app.receiver.answer_in_turn("/token", [1, 2, 3].map(token));
    let invoice = || Reply::json(json!({ "number": 7 }));
    app.receiver
        .answer_in_turn("/invoices", [Reply::hang_up(), invoice(), invoice()]);

    let run = app.play(json!({ "id": 1 }), "succeeded");
    assert_eq!(run["output"], 7);
    assert!(!run.to_string().contains("t0ken"), "{run:#}");
    app.replayed(&run, json!({}), "succeeded");
    let sent = app.receiver.requests("/invoices");
    let logins: Vec<_> = sent.iter().map(|it| it.header("authorization")).collect();
    assert_eq!(
        logins,
        ["Bearer t0ken-1", "Bearer t0ken-2", "Bearer t0ken-3"]
    );
    let keys = app.keys("/invoices");
    assert_eq!(keys, vec![keys[0].clone(); 3]);

    app.play(json!({ "id": 2 }), "succeeded");
    assert_ne!(app.keys("/invoices")[3], keys[0]);
}
