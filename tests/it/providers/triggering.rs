//! `rehook trigger`, for each provider.

use serde_json::json;

use super::source;
use crate::harness::{App, Database, id, on_both_databases};

#[test]
fn a_sample_of_each_provider_is_accepted_with_its_type_and_a_resource() {
    let token = "auth.scheme = \"bearer\"\ntype = \"X-Topic\"\nresource = \"/data/id\"";
    let cases = [
        ("shopify", "", "Product/update"),
        ("stripe", "", "v1.billing.meter.no_meter_found"),
        ("github", "", "pull_request.opened"),
        ("standard", "", "user.created"),
        ("slack", "", "app_mention"),
        ("generic", token, "thing.made"),
    ];
    let config = cases.map(|(provider, settings, _)| source(provider, provider, settings));
    let app = App::serve(Database::Sqlite, &config.concat(), &[]);
    for (provider, _, event_type) in cases {
        let sent = app.rehook(&format!("trigger {provider} {event_type} --json"));
        let received = sent.succeeds().never_says("This is sent as").json();
        let event = app.get(&format!("/api/events/{}", id(&received))).ok();
        assert_eq!(event["type"], event_type);
        assert!(event["resourceId"].is_string(), "{event}");
    }
}

#[test]
fn data_that_has_another_type_is_sent_as_it_is_and_that_is_said() {
    let data = r#"{ "type": "invoice.voided" }"#;
    let app = App::serve(
        Database::Sqlite,
        &source("pay", "stripe", ""),
        &[("data.json", data)],
    );
    let sent = app.rehook("trigger pay invoice.paid --data data.json --json");
    let sent = sent
        .succeeds()
        .says("sent as invoice.voided, not invoice.paid");
    let body = app.get(&format!("/api/events/{}/body", id(&sent.json())));
    assert_eq!(body.body, data);
}

on_both_databases!(a_source_from_the_api_gets_samples_that_the_server_signs);
fn a_source_from_the_api_gets_samples_that_the_server_signs(database: Database) {
    let data = r#"{ "id": "evt_1", "type": "invoice.voided" }"#;
    let app = App::serve(database, "", &[("data.json", data)]);
    let made = json!({ "provider": "stripe", "secrets": ["whsec_only_here"] });
    app.put("/api/sources/pay", made).ok();
    app.put(
        "/api/hooks/log",
        json!({ "source": "pay", "code": "export default () => 1" }),
    )
    .ok();

    let sent = app.rehook("trigger pay invoice.paid --json").succeeds();
    let event = app.get(&format!("/api/events/{}", id(&sent.json()))).ok();
    assert_eq!(event["type"], "invoice.paid");
    assert!(event["headers"]["stripe-signature"].is_string(), "{event}");
    assert_eq!(app.count("hook=log"), 1);
    app.rehook("audit").says("source.sample");

    let again = "trigger pay invoice.paid --data data.json";
    app.rehook(again).succeeds().says("sent as invoice.voided");
    assert_eq!(app.get("/api/events/evt_1/body").body, data);
    app.rehook(again).succeeds().says("It is a duplicate");
    app.rehook("trigger py x").exits(2).says("use one of: pay");
}

#[test]
fn what_can_make_no_event_is_not_sent() {
    let app = App::serve(Database::Sqlite, &source("chat", "slack", ""), &[]);
    app.rehook("trigger chat url_verification")
        .exits(2)
        .says("makes no event");
    app.write("rehook.toml", "[sources.crm]\nprovider = \"poller\"");
    app.rehook("trigger crm item")
        .exits(2)
        .says("crm is a poller");
}
