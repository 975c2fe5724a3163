//! The API reference, made from the OpenAPI description.

mod schema;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use askama::Template;
use serde_json::{Value, json};

use self::schema::{Field, Schemas, entries, items, text};
use crate::api::DESCRIPTION;
use crate::dashboard::{Screen, View, render, words};

struct Route {
    id: String,
    method: String,
    path: String,
    summary: String,
    /// The description, which ends with the role that the route needs.
    about: String,
    role: String,
    parameters: Vec<Field>,
    body: Vec<Field>,
    answer_type: String,
    answer: Vec<Field>,
    curl: String,
}

/// A named type: what it is, and its fields.
type Type = (Field, Vec<Field>);

struct Reference {
    tags: BTreeMap<String, Vec<Route>>,
    types: Vec<Type>,
}

static REFERENCE: LazyLock<Reference> = LazyLock::new(|| {
    let description = json!(&*DESCRIPTION);
    let schemas = Schemas(&description["components"]["schemas"]);
    let mut tags = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&description["paths"]) {
        for (method, operation) in entries(methods) {
            let routes = tags.entry(text(&operation["tags"][0]).to_owned());
            let route = Route::new(method.to_uppercase(), path, operation, schemas);
            routes.or_default().push(route);
        }
    }
    let named = entries(schemas.0).filter(|(name, _)| !name.starts_with("Page_"));
    let types = named.map(|(name, it)| (Field::new(name, it, false), schemas.fields(it)));
    Reference {
        tags,
        types: types.collect(),
    }
});

/// Returns an example body for the routes whose required fields alone would show too little.
fn usual_body(operation: &str) -> Option<Value> {
    let failed = json!({ "status": "failed" });
    let from = "2026-10-18T09:00:00Z";
    let to = "2026-10-18T12:00:00Z";
    Some(match operation {
        "preview_batch" | "rehearse" => json!({ "filter": failed }),
        "start_batch" => json!({ "filter": failed, "asOf": to, "count": 37 }),
        "start_run" | "test_hook" => json!({ "type": "orders/create", "data": { "id": 1001 } }),
        "reconcile" | "start_recovery" => json!({ "from": from, "to": to, "dryRun": true }),
        "replay_run" | "replay_execution" => json!({ "skipCompleted": true }),
        "put_hook" => json!({ "source": "shop", "forward": "https://app.example.com/webhooks" }),
        "patch_hook" => json!({ "enabled": false }),
        "put_source" => json!({ "provider": "shopify", "secrets": ["…"] }),
        "patch_source" => json!({ "secrets": ["…"] }),
        "put_account" | "patch_account" => json!({ "accessToken": "…" }),
        "erase" => json!({ "source": "shop", "resourceId": "1001" }),
        "set_plan" => json!({ "preset": "pro" }),
        _ => return None,
    })
}

impl Route {
    fn new<'a>(method: String, path: &str, operation: &'a Value, schemas: Schemas<'a>) -> Self {
        let id = text(&operation["operationId"]);
        let role = text(&operation["x-role"]);
        let body = entries(&operation["requestBody"]["content"]).next();
        let answer = entries(&operation["responses"]["200"]["content"]).next();
        let fields = |content: Option<(_, &'a Value)>| {
            content.map_or_else(Vec::new, |(_, it)| schemas.fields(&it["schema"]))
        };
        let parameter = |it: &Value| Field {
            about: text(&it["description"]).to_owned(),
            ..Field::new(text(&it["name"]), &it["schema"], it["required"] == true)
        };
        let parameters = items(&operation["parameters"]).filter(|it| it["in"] != "header");
        let mut curl = vec![match method.as_str() {
            "GET" => format!("curl \"$REHOOK_URL{path}\""),
            method => format!("curl -X {method} \"$REHOOK_URL{path}\""),
        }];
        if !role.is_empty() {
            curl.push("-H \"Authorization: Bearer $REHOOK_TOKEN\"".to_owned());
        }
        curl.extend(body.map(|(media, it)| match media.as_str() {
            "application/json" => {
                let example = usual_body(id).unwrap_or_else(|| schemas.example(&it["schema"]));
                format!("--json '{example}'")
            }
            _ => "--data-binary @payload.json".to_owned(),
        }));
        Self {
            id: id.to_owned(),
            method,
            path: path.to_owned(),
            summary: text(&operation["summary"]).to_owned(),
            about: text(&operation["description"]).to_owned(),
            role: role.to_owned(),
            parameters: parameters.map(parameter).collect(),
            body: fields(body),
            answer_type: answer.map(|(media, _)| media.clone()).unwrap_or_default(),
            answer: fields(answer),
            curl: curl.join(" \\\n  "),
        }
    }
}

#[derive(Template)]
#[template(path = "workspace/reference.html")]
struct ReferencePage {
    view: View,
    reference: &'static Reference,
}

pub(super) async fn show(view: View) -> Screen {
    let reference = &*REFERENCE;
    render(ReferencePage { view, reference })
}
