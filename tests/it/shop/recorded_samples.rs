//! Our queries against Shopify's schema, and our bodies against its real ones.

use std::collections::BTreeSet;
use std::fs;

use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use serde_json::{Value, json};

use super::{Scanner, subscriptions, topics};
use crate::harness::text;
use crate::recorded_samples::samples;

const DOCS: &str = include_str!("../../../docs/recovered-payloads.md");

fn joined(list: &Value, separator: &str, write: impl Fn(&Value) -> String) -> String {
    let all = list.as_array().into_iter().flatten();
    all.map(write).collect::<Vec<_>>().join(separator)
}

fn type_reference(it: &Value) -> String {
    match text(&it["kind"]) {
        "NON_NULL" => format!("{}!", type_reference(&it["ofType"])),
        "LIST" => format!("[{}]", type_reference(&it["ofType"])),
        _ => text(&it["name"]).to_owned(),
    }
}

/// A field, an argument or an input field.
fn member(it: &Value) -> String {
    let arguments = Some(joined(&it["args"], ", ", member)).filter(|it| !it.is_empty());
    let arguments = arguments.map(|it| format!("({it})")).unwrap_or_default();
    let default = it["defaultValue"]
        .as_str()
        .map(|it| format!(" = {it}"))
        .unwrap_or_default();
    format!(
        "{}{arguments}: {}{default}",
        text(&it["name"]),
        type_reference(&it["type"])
    )
}

/// Shopify publishes the result of an introspection, and the validator reads the schema language.
fn definition(it: &Value) -> String {
    let name_of = |it: &Value| text(&it["name"]).to_owned();
    let (name, fields) = (name_of(it), joined(&it["fields"], "\n", member));
    let interfaces = Some(joined(&it["interfaces"], " & ", name_of)).filter(|it| !it.is_empty());
    let interfaces = interfaces
        .map(|it| format!("implements {it}"))
        .unwrap_or_default();
    match text(&it["kind"]) {
        _ if name.starts_with("__")
            || ["ID", "Int", "Float", "String", "Boolean"].contains(&&*name) =>
        {
            String::new()
        }
        "OBJECT" => format!("type {name} {interfaces} {{ {fields} }}"),
        "INTERFACE" => format!("interface {name} {interfaces} {{ {fields} }}"),
        "UNION" => format!(
            "union {name} = {}",
            joined(&it["possibleTypes"], " | ", name_of)
        ),
        "ENUM" => format!(
            "enum {name} {{ {} }}",
            joined(&it["enumValues"], " ", name_of)
        ),
        "INPUT_OBJECT" => format!(
            "input {name} {{ {} }}",
            joined(&it["inputFields"], "\n", member)
        ),
        _ => format!("scalar {name}"),
    }
}

fn schema() -> Valid<Schema> {
    let file = fs::read(samples().join("shopify/admin-schema-2026-10.json.gz")).unwrap();
    let json = std::io::read_to_string(flate2::read::GzDecoder::new(&file[..])).unwrap();
    let all: Value = serde_json::from_str(&json).unwrap();
    let types = joined(&all["data"]["__schema"]["types"], "\n", definition);
    let source = format!("schema {{ query: QueryRoot mutation: Mutation }}\n{types}");
    Valid::assume_valid(Schema::parse(source, "admin.graphql").unwrap())
}

/// Has a shop asked every kind of question.
fn documents() -> Vec<String> {
    let it = Scanner::with(json!({ "subscriptions": ["orders/create"] }));
    it.shop.set_budget(20_000.0, 1e9);
    it.shop.grant_scope("read_all_orders");
    let webhooks = topics::one_of_each(&it);
    let many = json!(vec![json!({}); 20]);
    let nested = [
        "lineItems",
        "shippingLines",
        "discountApplications",
        "variants",
        "images",
        "media",
        "addressesV2",
    ];
    let nested: Value = nested
        .into_iter()
        .map(|field| (field, many.clone()))
        .collect();
    let [order, product, customer] = [0, 8, 11].map(|index| webhooks[index].id);
    it.shop.fulfil_order(order, it.at(2_000));
    it.shop.refund_order(order, it.at(2_000));
    for id in [order, product, customer] {
        it.shop.resize(id, 20);
        it.shop.override_fields(id, nested.clone());
    }
    for webhook in &webhooks {
        it.recover(webhook.topic);
    }
    it.list("orders/create", -90 * 86_400, 0).unwrap();
    subscriptions::check(&it, Some(subscriptions::ADDRESS));
    let sent = it.shop.documents();
    // What a search becomes when too many records share a second.
    let by_id = sent.iter().filter(|it| it.contains("sortKey"));
    let by_id: Vec<_> = by_id
        .map(|it| it.replace("CREATED_AT", "ID").replace("UPDATED_AT", "ID"))
        .collect();
    [sent, by_id].concat()
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn every_query_is_valid_by_shopifys_schema() {
    let (schema, documents) = (schema(), documents());
    let errors = |it: &str| {
        let invalid = ExecutableDocument::parse_and_validate(&schema, it, "query.graphql").err();
        invalid.map(|it| it.errors.to_string())
    };
    assert!(errors("{ shop { noSuchField } }").is_some());
    assert!(documents.len() >= 45, "only {}", documents.len());
    for document in documents {
        assert_eq!(errors(&document), None);
    }
}

/// Gathers the path of each of the sample's fields, and of those that ours lacks or has as another JSON type.
fn compare(
    real: &Value,
    ours: &Value,
    path: &str,
    all: &mut BTreeSet<String>,
    missing: &mut BTreeSet<String>,
) {
    for item in real.as_array().into_iter().flatten() {
        compare(item, &ours[0], &format!("{path}[]"), all, missing);
    }
    for (key, value) in real.as_object().into_iter().flatten() {
        let path = format!("{path}.{key}").trim_start_matches('.').to_owned();
        let is_alike = |it: &Value| {
            it.is_null()
                || value.is_null()
                || std::mem::discriminant(it) == std::mem::discriminant(value)
        };
        if !ours.get(key).is_some_and(is_alike) {
            missing.insert(path.clone());
        }
        compare(value, &ours[key], &path, all, missing);
        all.insert(path);
    }
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn the_docs_list_each_real_field_that_a_rebuilt_body_lacks() {
    let it = Scanner::new();
    topics::one_of_each(&it);
    let row = |(version, topic): (&str, &str)| {
        let file = format!(
            "shopify/webhooks-{version}/{}.json",
            topic.replace('/', ".")
        );
        let real: Value = serde_json::from_slice(&fs::read(samples().join(file)).unwrap()).unwrap();
        let (mut all, mut missing) = Default::default();
        compare(&real["body"], &it.body(topic), "", &mut all, &mut missing);
        let (had, all) = (all.len() - missing.len(), all.len());
        let names = Some(joined(&json!(missing), ", ", |it| {
            format!("`{}`", text(it))
        }))
        .filter(|it| !it.is_empty());
        format!(
            "| `{topic}` | {version} | {had} of {all} ({}%) | {} |",
            had * 100 / all,
            names.as_deref().unwrap_or("none")
        )
    };
    let rows = [
        ("2026-07", "orders/create"),
        ("2026-07", "products/update"),
        ("2026-07", "customers/create"),
        ("2024-10", "refunds/create"),
        ("2024-10", "fulfillments/create"),
        ("2024-10", "inventory_levels/update"),
        ("2024-10", "products/delete"),
    ];
    let table = rows.map(row).join("\n");
    assert!(DOCS.contains(&table), "the docs should have:\n{table}");
}
