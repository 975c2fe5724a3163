//! What `/metrics` counts, and who sees it.

use serde_json::json;

use super::metric;
use crate::harness::{Api, App, Database, Delivery, Reply, SECRET, on_both_databases, until};

on_both_databases!(
    deliveries_attempts_and_queues_are_counted,
    a_token_sees_only_its_own_workspace,
);

fn deliveries_attempts_and_queues_are_counted(database: Database) {
    let app = App::serve(database, &App::forward("app", r#"retry = ["1h"]"#), &[]);
    (app.receiver).answer_in_turn("/app", [Reply::ok(), Reply::status(500)]);
    let first = Delivery::order(1);
    app.wait_for(&app.start(&first), "succeeded");
    app.wait_for(&app.start(&Delivery::order(2)), "scheduled_retry");
    app.offer(&first);
    app.offer(&Delivery::order(3).signed_with("another secret"));
    app.offer(&Delivery::order(4).to("nowhere"));
    let (shop, hook) = (
        r#"workspace="default",source="shop""#,
        r#"workspace="default",hook="app""#,
    );
    let deliveries = |result| format!(r#"deliveries_total{{{shop},result="{result}"}}"#);
    let attempts = |outcome| format!(r#"attempts_total{{{hook},outcome="{outcome}"}}"#);
    for (series, value) in [
        (deliveries("stored"), 2),
        (deliveries("duplicate"), 1),
        (deliveries("invalid_signature"), 1),
        (deliveries("unavailable"), 0),
        (attempts("succeeded"), 1),
        (attempts("scheduled_retry"), 1),
        (
            format!(r#"runs_finished_total{{{hook},status="succeeded"}}"#),
            1,
        ),
        (format!(r#"queue_depth{{{hook},lane="retry"}}"#), 1),
        (format!(r#"queue_depth{{{hook},lane="live"}}"#), 0),
        (format!(r#"queue_age_seconds{{{hook},lane="retry"}}"#), 0),
        (format!("quarantined_deliveries{{{shop}}}"), 1),
        ("misaddressed_deliveries_total".into(), 1),
        ("answer_seconds_count".into(), 4),
        ("commit_seconds_count".into(), 3),
        ("nodes".into(), 1),
    ] {
        until(&series, || metric(&app, &series) == Some(value.into()));
    }
    assert!(metric(&app, "store_bytes").unwrap() > 0.0);
}

fn a_token_sees_only_its_own_workspace(database: Database) {
    let app = App::serve(database, "", &[]);
    let tenant = app.workspace("acme");
    let source = json!({ "provider": "shopify", "secrets": [SECRET] });
    tenant.deploy_json(json!({ "sources": { "orders": source } }));
    let sees = |api: &Api| {
        let text = String::from_utf8(api.get("/metrics").body.to_vec()).unwrap();
        ["\"default\"", "\"acme\"", "rehook_connections"].map(|it| text.contains(it))
    };
    assert_eq!(sees(&app), [true, true, true]);
    assert_eq!(sees(&app.with_role("viewer")), [true, false, true]);
    assert_eq!(sees(&tenant), [false, true, false]);
}
