//! What each provider's deliveries are found to be about.

use rehook_model::event::Carries;
use rehook_providers::{Arrival, Stub, admit, data_of, describe};
use serde_json::json;

use crate::sender::*;

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

/// The type, delivery id, account, resource kind, resource id and time, with `-` for what is unknown.
fn told(
    source: &rehook_model::config::SourceConfig,
    headers: &[(&str, &str)],
    body: &str,
) -> String {
    let facts = describe(source, &delivery(headers, body));
    let time = facts.occurred_at.map(|time| match time == NOW {
        true => "now".into(),
        false => time.to_string(),
    });
    let parts = [
        Some(facts.event_type),
        facts.provider_id,
        facts.account,
        facts.resource_kind,
        facts.resource_id,
        time,
    ];
    parts.map(|part| part.unwrap_or("-".into())).join(" ")
}

#[test]
fn a_classic_shopify_body_names_its_resource_bare_or_wrapped() {
    let cases = [
        (
            "orders/create",
            r#"{"id":98765432109876543210987}"#,
            "98765432109876543210987",
        ),
        (
            "orders/edited",
            r#"{"order_edit":{"id":1,"order_id":2}}"#,
            "2",
        ),
        (
            "companies/create",
            r#"{"id":null,"admin_graphql_api_id":"gid://shopify/Company/3"}"#,
            "3",
        ),
        (
            "fulfillment_orders/split",
            r#"{"fulfillment_order":{"id":"gid://shopify/FulfillmentOrder/4"}}"#,
            "4",
        ),
        (
            "product_listings/add",
            r#"{"product_listing":{"product_id":5}}"#,
            "5",
        ),
        (
            "customers/redact",
            r#"{"shop_id":1,"customer":{"id":6}}"#,
            "6",
        ),
        (
            "inventory_levels/update",
            r#"{"inventory_item_id":7,"location_id":8}"#,
            "7:8",
        ),
    ];
    for (topic, body, id) in cases {
        let facts = describe(
            &source("shopify"),
            &delivery(&[("x-shopify-topic", topic)], body),
        );
        assert_eq!(facts.resource_id.as_deref(), Some(id), "{topic}");
    }
}

#[test]
fn a_shopify_event_names_the_same_resource_as_a_classic_delivery() {
    let headers = [
        ("shopify-topic", "Company"),
        ("shopify-action", "update"),
        ("shopify-webhook-id", "w1"),
        ("shopify-shop-domain", "Acme.myshopify.com"),
        ("shopify-triggered-at", "2027-01-15T08:00:00.000000001Z"),
    ];
    for body in [
        r#"{"query_variables":{"locationId":"gid://shopify/Location/1","companyId":"gid://shopify/Company/9"}}"#,
        r#"{"data":{"company":{"id":"gid://shopify/Company/9"}}}"#,
    ] {
        let told = told(&source("shopify"), &headers, body);
        assert_eq!(told, "Company/update w1 acme.myshopify.com companies 9 now");
    }
}

#[test]
fn only_classic_shopify_updates_carry_a_whole_state() {
    let cases = [
        ("shopify", "products/update", Carries::WholeState),
        ("shopify", "products/delete", Carries::Deletion),
        ("shopify", "returns/update", Carries::Occurrence),
        ("shopify", "Product/update", Carries::Occurrence),
        ("shopify", "Product/delete", Carries::Deletion),
        ("stripe", "customer.updated", Carries::Occurrence),
        ("standard", "user.updated", Carries::Occurrence),
    ];
    for (name, event_type, carries) in cases {
        let source = source(name);
        let mut delivery = signed(&source, event_type, sample_body(&source, event_type));
        assert_eq!(
            event(&source, &mut delivery).carries,
            carries,
            "{event_type}"
        );
    }
}

#[test]
fn only_a_shopify_event_can_be_a_stub() {
    let source = source("shopify");
    let body = json!({ "payload_url": "https://files.example/1", "expires_at": NOW }).to_string();
    let expected = Stub {
        url: "https://files.example/1".into(),
        expires_at: Some(NOW),
    };
    let arrival =
        |event_type| admit(&source, &mut signed(&source, event_type, &body), NOW).unwrap();
    assert!(matches!(arrival("Product/update"), Arrival::Stub(_, stub) if stub == expected));
    assert!(matches!(arrival("products/update"), Arrival::Event(_)));
}

#[test]
fn stripe_events_name_their_object_whether_whole_or_thin() {
    let whole = r#"{"id":"evt_1","account":"acct_A","created":1800000000,"type":"invoice.paid",
        "data":{"object":{"id":"in_1","object":"invoice"}}}"#;
    let thin = r#"{"id":"evt_2","created":"2027-01-15T08:00:00.000Z","type":"v1.account.updated",
        "context":"acct_b","related_object":{"id":"acct_c","type":"account"}}"#;
    assert_eq!(
        told(&source("stripe"), &[], whole),
        "invoice.paid evt_1 acct_a invoice in_1 now"
    );
    assert_eq!(
        told(&source("stripe"), &[], thin),
        "v1.account.updated evt_2 acct_b account acct_c now"
    );
}

#[test]
fn a_github_form_tells_and_holds_the_same_as_its_json() {
    let json = r#"{"action":"opened","issue":{"id":5,"updated_at":"2027-01-15T08:00:00Z","title":"a + b & é"},"repository":{"id":6,"full_name":"O/R"}}"#;
    let mut form = form_urlencoded::Serializer::new(String::new());
    let form = form.append_pair("payload", json).finish();
    let headers = [
        FORM,
        ("x-github-event", "issues"),
        ("x-github-delivery", "d1"),
        ("x-github-hook-id", "1"),
        ("x-github-hook-installation-target-type", "repository"),
    ];
    let expected = "issues.opened d1 repos/o/r/hooks/1 issue 5 now";
    assert_eq!(told(&source("github"), &headers[1..], json), expected);
    assert_eq!(told(&source("github"), &headers, &form), expected);
    assert_eq!(data_of(&delivery(&headers, &form)).unwrap(), json);

    let renamed = json!({ "accounts": { "repos/o/old/hooks/1": {}, "repos/o/r/hooks/21": {} } });
    let renamed = checked("github", renamed).unwrap();
    assert_eq!(
        told(&renamed, &headers, &form),
        expected.replace("o/r", "o/old")
    );
}

#[test]
fn slack_events_commands_and_interactions_each_have_a_type() {
    let event = r#"{"type":"event_callback","team_id":"T1","event_id":"Ev1","event_time":1800000000,
        "event":{"type":"reaction_added","item":{"channel":"C1"}}}"#;
    let command = "command=%2Fship&team_id=T1&channel_id=C1&trigger_id=1.2";
    let click = r#"payload={"type":"block_actions","team":{"id":"T1"},"channel":{"id":"C1"},"trigger_id":"3.4"}"#;
    let slack = source("slack");
    assert_eq!(
        told(&slack, &[], event),
        "reaction_added Ev1 t1 channel C1 now"
    );
    assert_eq!(
        told(&slack, &[FORM], command),
        "slash_command 1.2 t1 channel C1 -"
    );
    assert_eq!(
        told(&slack, &[FORM], click),
        "block_actions 3.4 t1 channel C1 -"
    );
}

#[test]
fn a_generic_source_reads_headers_pointers_and_form_fields() {
    let paths = json!({ "id": "X-Id", "type": "/kind", "resource": "/rows/1/id", "account": "/team", "time": "X-At" });
    let source = generic(paths);
    let headers = [("x-id", "7"), ("x-at", "1800000000"), FORM];
    let json = r#"{"kind":"made","team":"A","rows":[{},{"id":18446744073709551617}]}"#;
    assert_eq!(
        told(&source, &headers[..2], json),
        "made 7 a - 18446744073709551617 now"
    );
    assert_eq!(
        told(&source, &headers, "kind=made&team=B"),
        "made 7 b - - now"
    );
}

#[test]
fn by_default_a_bodys_id_is_not_a_delivery_id_and_the_only_account_is_the_events() {
    let source = generic(json!({ "accounts": { "Main": {} } }));
    assert_eq!(
        told(&source, &[], r#"{"id":1,"type":"made"}"#),
        "made - main - - -"
    );
}

#[test]
fn a_sample_has_the_type_that_was_asked_for() {
    for (source, event_type) in signing_sources() {
        let mut delivery = signed(&source, event_type, sample_body(&source, event_type));
        // An app is not sent this header, so the sample has to do without it.
        delivery.headers.retain(|it| it.0 != "rehook-event-type");
        assert_eq!(event(&source, &mut delivery).event_type, event_type);
    }
}

#[test]
fn data_takes_the_type_asked_for_unless_it_has_its_own() {
    for name in ["stripe", "standard", "slack", "generic"] {
        let source = source(name);
        for (data, event_type) in [("{ }", "asked"), (r#"{"type":"own"}"#, "own")] {
            let mut delivery = signed(&source, "asked", data);
            assert_eq!(event(&source, &mut delivery).event_type, event_type);
            assert_eq!(delivery.body, data);
        }
    }
}
