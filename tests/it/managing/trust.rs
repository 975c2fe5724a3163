//! Which of the default workspace's addresses pass no guard.

use serde_json::{Value, json};

use crate::harness::{Api, App, Database, id, on_both_databases};

fn forward(api: &Api, hook: &str, url: &str) {
    let settings = json!({ "forward": url, "retry": [] });
    api.put(&format!("/api/hooks/{hook}"), settings).ok();
}

/// The code of a new run's error, or null.
fn tried(api: &Api, hook: &str) -> Value {
    let event = json!({ "type": "t", "data": {} });
    let run = api.post(&format!("/api/hooks/{hook}/runs"), event).ok();
    api.wait_for_attempt(id(&run), 1)["error"]["code"].clone()
}

fn a_named_admin_reaches_only_what_the_instances_admin_has_named(database: Database) {
    let mut app = App::serve(database, "", &[]);
    app.stop();
    let no_egress_allow = "[sources.own]\nprovider = 'github'\nunsigned = true";
    app.write("rehook.toml", no_egress_allow);
    app.restart();
    let (named, url) = (app.with_role("admin"), &app.receiver.url);
    forward(&named, "theirs", url);
    let poller = json!({ "provider": "poller", "url": url, "id": "/id" });
    named.put("/api/sources/crm", poller).ok();
    app.patch("/api/hooks/theirs", json!({ "concurrency": 2 }))
        .ok();
    assert_eq!(tried(&named, "theirs"), "egress_blocked");
    let poll = named.post("/api/sources/crm/poll", json!({}));
    poll.problem(502, "poll_failed");
    assert!(app.receiver.requests("/").is_empty());

    forward(&app, "own", &format!("{url}/own"));
    named.deploy_json(json!({ "hooks": { "built": { "forward": format!("{url}/built") } } }));
    for hook in ["own", "theirs", "built"] {
        assert_eq!(tried(&named, hook), Value::Null, "{hook}");
    }
    forward(&named, "theirs", &url.replace("127.0.0.1", "localhost"));
    assert_eq!(tried(&named, "theirs"), "egress_blocked");
}

on_both_databases!(a_named_admin_reaches_only_what_the_instances_admin_has_named);
