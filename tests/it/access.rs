//! The admin token, and the secrets that the server keeps.

use serde_json::json;

use crate::harness::{
    App, Database, Delivery, Reply, SECRET, id, on_both_databases, signature, sorted,
};

/// Each method and path in the API's description, with `x` for every parameter.
pub fn operations(app: &App) -> Vec<(String, String)> {
    let description = app.get("/api/openapi.json").ok();
    let mut all = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let segments = path
            .split('/')
            .map(|it| if it.starts_with('{') { "x" } else { it });
        let path = segments.collect::<Vec<_>>().join("/");
        all.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|it| (it.to_uppercase(), path.clone())),
        );
    }
    all
}

fn every_api_route_needs_the_token(database: Database) {
    let app = App::serve(database, "", &[]);
    let (mut guarded, open): (Vec<_>, Vec<_>) = operations(&app)
        .into_iter()
        .partition(|it| it.1.starts_with("/api/") || it.1 == "/metrics");
    assert_eq!(
        sorted(open.into_iter().map(|it| it.1).collect()),
        ["/healthz", "/in/x", "/readyz"]
    );
    assert!(guarded.len() > 30);
    guarded.push(("GET".into(), "/api/openapi.json".into()));
    for (method, path) in &guarded {
        let request = || app.request(method, path);
        for wrong in [
            request(),
            request().bearer_auth(""),
            request().bearer_auth(&app.token[1..]),
            request().basic_auth("admin", Some(&app.token)),
        ] {
            let answer = app.send(wrong);
            answer.problem(401, "unauthorized");
            assert_eq!(answer.headers["www-authenticate"], "Bearer");
        }
        app.send(
            app.authorized(method, path)
                .header("rehook-workspace", "other"),
        )
        .problem(404, "not_found");
    }
    for path in ["/healthz", "/readyz"] {
        assert_eq!(app.send(app.request("GET", path)).status, 200);
    }
}

fn every_reference_in_the_description_leads_to_a_schema(database: Database) {
    let app = App::serve(database, "", &[]);
    let description = app.get("/api/openapi.json").ok();
    let text = description.to_string();
    let references = text
        .split(r##""$ref":"#"##)
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap());
    let (found, dangling): (Vec<_>, Vec<_>) =
        references.partition(|it| description.pointer(it).is_some());
    assert_eq!(dangling, [""; 0]);
    assert!(found.contains(&"/components/schemas/Run"));
}

fn secrets_are_neither_stored_in_the_clear_nor_shown(database: Database) {
    let config = r#"
[sources.shop.accounts."acme.myshopify.com"]
access_token = "shpat_Qw7rTy2uIo"

[email]
smtp_url = "smtp://mailer:Zx4cVb9nMk@127.0.0.1:1"
from = "hooks@example.com"

[hooks.app]
source = "shop"
forward = "${RECEIVER}/app?key=Pl3oKi8jUh"
signing_secret = "As5dFg1hJk"
secrets = { WMS_KEY = "Mn6bVc0xZl" }
retry = []
"#;
    let mut app = App::serve(database, config, &[]);
    app.receiver.answer("/app", Reply::status(500));
    let run = app.start(&Delivery::order(1));
    app.wait_for(&run, "failed");
    assert_eq!(app.receiver.requests("/app")[0].path, "/app?key=Pl3oKi8jUh");

    let paths = [
        "hooks",
        "hooks/app",
        "hooks/app/error-groups",
        "sources",
        "sources/shop/accounts",
        "audit",
    ];
    let shown = json!([
        paths.map(|it| app.get(&format!("/api/{it}")).ok()),
        app.run(&run)
    ])
    .to_string();
    app.stop();
    let (stored, log) = (
        String::from_utf8_lossy(&app.stored_bytes()).into_owned(),
        format!("{:?}", app.output()),
    );
    assert!(stored.contains("orders/create"));
    for secret in [
        SECRET,
        &app.token,
        "Qw7rTy2uIo",
        "Zx4cVb9nMk",
        "Pl3oKi8jUh",
        "As5dFg1hJk",
        "Mn6bVc0xZl",
    ] {
        for (place, text) in [("database", &stored), ("API", &shown), ("log", &log)] {
            assert!(!text.contains(secret), "{secret} is in the {place}");
        }
    }
}

fn a_server_with_another_key_refuses_to_start(database: Database) {
    let mut app = App::serve(database, "", &[]);
    app.stop();
    let key = app.folder.read(".rehook/secret.key");
    app.write(".rehook/secret.key", &format!("{}=", "A".repeat(43)));
    app.rehook("serve --listen 127.0.0.1:0")
        .exits(1)
        .says("REHOOK_SECRET_KEY");
    app.write(".rehook/secret.key", &key);
    app.restart();
    app.deliver(&Delivery::order(1));
}

fn a_viewer_is_not_shown_the_signature_that_would_let_it_deliver(database: Database) {
    let app = App::serve(database, "", &[]);
    let order = Delivery::order(1);
    let path = format!("/api/events/{}", app.deliver(&order));
    let shown = |role| app.with_role(role).get(&path).ok()["headers"].clone();
    let (viewers, operators) = (shown("viewer"), shown("operator"));
    assert_eq!(viewers["x-shopify-hmac-sha256"], "[hidden]");
    assert_eq!(viewers["x-shopify-topic"], "orders/create");
    assert_eq!(
        operators["x-shopify-hmac-sha256"],
        signature(SECRET, &order.body)
    );
}

fn a_signature_is_hidden_under_any_name_and_where_a_script_passes_it_on(database: Database) {
    let source =
        "[sources.crm]\nprovider = 'generic'\nsecrets = ['s']\nauth = { header = 'X-Proof' }\n";
    let hook = App::script("relay", "env = { TO = '${RECEIVER}' }").replace("shop", "crm");
    let code = "export default (event, ctx) =>
        ctx.http.post(ctx.env.TO, event.text(), { headers: { 'X-Proof': event.headers['x-proof'] } });";
    let app = App::serve(
        database,
        &(source.to_owned() + &hook),
        &[("hooks/relay.ts", code)],
    );
    let event = app.post("/api/sources/crm/samples/ping", json!({})).ok();
    app.settle();
    let run = &app.list("/api/runs", "")[0];
    let shown = |role| {
        let client = app.with_role(role);
        let event = client.get(&format!("/api/events/{}", id(&event))).ok();
        let run = client.get(&format!("/api/runs/{}", id(run))).ok();
        [&event, &run["actions"][0]["request"]].map(|it| it["headers"]["x-proof"].clone())
    };
    assert_eq!(shown("viewer"), ["[hidden]", "[hidden]"]);
    let [received, sent] = shown("operator");
    assert_eq!(received, sent);
    assert_ne!(sent, "[hidden]");
}

on_both_databases!(
    a_signature_is_hidden_under_any_name_and_where_a_script_passes_it_on,
    a_viewer_is_not_shown_the_signature_that_would_let_it_deliver,
    every_api_route_needs_the_token,
    every_reference_in_the_description_leads_to_a_schema,
    secrets_are_neither_stored_in_the_clear_nor_shown,
    a_server_with_another_key_refuses_to_start,
);

/// Outside programs are written against the description, so each change to it must be meant.
#[test]
fn the_description_is_as_its_snapshot_shows() {
    let app = App::serve(Database::Sqlite, "", &[]);
    let mut description = app.get("/api/openapi.json").ok();
    description["info"]["version"].take();
    insta::assert_snapshot!("openapi", format!("{description:#}"));
}
