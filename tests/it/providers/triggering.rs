//! `rehook trigger`, for each provider.

use super::source;
use crate::harness::{App, Database, id};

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
