//! Hooks that are made through the API.

use serde_json::{Value, json};

use super::{assert_hides, code, says};
use crate::harness::{App, Database, Delivery, at_once, on_both_databases, text};

const HOOK: &str = "/api/hooks/made";

fn output(app: &App, order: u64) -> Value {
    app.wait_for(&app.start(&Delivery::order(order)), "succeeded")["output"].clone()
}

fn a_hook_is_made_changed_and_removed_and_each_version_is_kept(database: Database) {
    let app = App::serve(database, "", &[]);
    app.patch(HOOK, json!({})).problem(404, "not_found");
    let first =
        json!({ "source": "shop", "code": code("ctx.env.A"), "env": { "A": "a", "B": "b" } });
    assert_eq!(app.put(HOOK, first.clone()).ok()["version"], 1);
    assert_eq!(app.put(HOOK, first).ok()["version"], 1);
    assert_eq!(output(&app, 1), "a");

    let patch = json!({ "env": { "A": "z", "B": null }, "safe_to_rerun": true });
    let second = app.with_role("admin").patch(HOOK, patch).ok();
    assert_eq!(second["env"], json!({ "A": "z" }));
    assert_eq!(second["safeToRerun"], true);
    assert_eq!(output(&app, 2), "z");
    app.patch(HOOK, json!({ "code": code("3") })).ok();
    assert_eq!(output(&app, 3), 3);

    let old = app.get("/api/hooks/made/versions/1").ok();
    assert_eq!(app.put(HOOK, old["settings"].clone()).ok()["version"], 4);
    assert_eq!(output(&app, 4), "a");

    app.delete(HOOK).ok();
    app.get(HOOK).problem(404, "not_found");
    app.deliver(&Delivery::order(5));
    assert_eq!(app.runs("hook=made").len(), 4);
    let page = app.get("/api/hooks/made/versions?limit=3").ok();
    assert_eq!(page["items"][0]["version"], 4);
    assert_eq!(page["items"][0]["fromFiles"], false);
    let cursor = text(&page["nextCursor"]);
    let rest = app.get(&format!("{HOOK}/versions?cursor={cursor}")).ok();
    assert_eq!(rest["items"].as_array().unwrap().len(), 1);
    for missing in ["0", "5", "-1", "x", "9223372036854775807"] {
        let answer = app.get(&format!("{HOOK}/versions/{missing}"));
        answer.problem(404, "not_found");
    }

    let mut audit = app.list("/api/audit", "");
    audit.retain(|entry| entry["target"] == "made");
    let actions: Vec<_> = audit.iter().map(|it| text(&it["action"])).collect();
    let update = "hook.update";
    assert_eq!(
        actions,
        ["hook.delete", update, update, update, "hook.create"]
    );
    assert_eq!(audit[2]["details"]["changed"], json!(["code"]));
    assert_eq!(audit[3]["actor"], page["items"][2]["actor"]);
}

fn what_is_shown_can_be_sent_back_and_keeps_its_secrets(database: Database) {
    let app = App::serve(database, "", &[]);
    let url = app.receiver.url.replace("://", "://user:hush-1@") + "/app?key=hush-2";
    let body = json!({ "source": "shop", "forward": url, "signingSecret": "hush-3", "secrets": { "K": "hush-4" } });
    let mut shown = app.put(HOOK, body).ok();
    assert_eq!(app.put(HOOK, shown.clone()).ok(), shown);
    let bare = json!({ "source": "shop", "concurrency": 3 });
    assert_eq!(app.put(HOOK, bare).ok()["secrets"], json!(["K"]));
    app.deliver(&Delivery::order(1));
    let sent = app.receiver.wait_for("/app", 1).remove(0);
    assert_eq!(sent.path, "/app?key=hush-2");
    let signature = crate::harness::signature("hush-3", &sent.body);
    assert_eq!(sent.header("x-shopify-hmac-sha256"), signature);
    assert_hides(
        &app,
        "hush-",
        &[HOOK, "/api/hooks", "/api/hooks/made/versions/1"],
    );

    shown["forward"] = text(&shown["forward"]).replace("/app", "/other").into();
    shown["version"] = Value::Null;
    says(
        &app.put(HOOK, shown),
        400,
        "invalid_config",
        "give all of it",
    );

    let script = app
        .patch(HOOK, json!({ "code": code("ctx.env.K.length") }))
        .ok();
    assert!(script["forward"].is_null() && script["signingSecret"].is_null());
    assert_eq!(app.put(HOOK, script.clone()).ok(), script);
    assert_eq!(output(&app, 2), 6);
    let none = app.patch(HOOK, json!({ "secrets": [] })).ok();
    assert_eq!(none["secrets"], json!([]));
}

fn a_bad_body_names_its_fault_and_changes_nothing(database: Database) {
    let app = App::serve(database, "", &[]);
    let before = app.put(HOOK, json!({ "code": code("1") })).ok();
    let broken = app.patch(
        HOOK,
        json!({ "code": "export default () => {\n  const = 1;\n}" }),
    );
    assert_eq!(broken.problem(400, "compile_error")["location"]["line"], 2);
    for (body, kind, cause) in [
        (json!({ "sorce": "shop" }), "invalid_request", "sorce"),
        (json!({ "name": "other" }), "invalid_request", "renamed"),
        (json!({ "timeout": "soon" }), "invalid_request", "timeout"),
        (json!({ "enabled": "no" }), "invalid_request", "enabled"),
        (
            json!({ "source": "shpo" }),
            "invalid_config",
            "one of: shop",
        ),
        (
            json!({ "script": "hooks/a.ts" }),
            "invalid_config",
            "as code",
        ),
        (
            json!({ "code": code("1"), "forward": app.receiver.url }),
            "invalid_config",
            "one of the two",
        ),
        (
            json!({ "signingSecret": "x" }),
            "invalid_config",
            "signingSecret",
        ),
        (
            json!({ "secrets": { "NEW": "…" } }),
            "invalid_config",
            "secrets.NEW",
        ),
        (json!({ "secrets": "hush" }), "invalid_config", "an object"),
    ] {
        says(&app.patch(HOOK, body), 400, kind, cause);
    }
    says(
        &app.put("/api/hooks/new", json!({})),
        400,
        "invalid_config",
        "needs code",
    );
    says(
        &app.put("/api/hooks/a%2Fb", json!({})),
        400,
        "invalid_config",
        "a name is",
    );
    assert_eq!(app.get(HOOK).ok(), before);
}

fn of_simultaneous_changes_to_one_version_one_wins(database: Database) {
    let app = App::serve(database, "", &[]);
    for version in [0, 1] {
        let answers = at_once(4, |n| {
            let concurrency = 1 + n + 10 * version;
            app.put(HOOK, json!({ "forward": app.receiver.url, "concurrency": concurrency, "version": version }))
        });
        let lost = answers.iter().filter(|it| it.status != 200);
        let refusals: Vec<_> = lost.map(|it| it.refused("version_conflict")).collect();
        assert_eq!(refusals.len(), 3);
    }
}

fn a_hook_that_is_off_stays_off_until_it_is_switched_on(database: Database) {
    let app = App::serve(database, "", &[]);
    app.put(
        HOOK,
        json!({ "source": "shop", "code": code("1"), "enabled": false }),
    )
    .ok();
    app.put(HOOK, json!({ "source": "shop", "code": code("2") }))
        .ok();
    app.wait_for(&app.start(&Delivery::order(1)), "unprocessed");
    assert_eq!(
        app.patch(HOOK, json!({ "enabled": true })).ok()["version"],
        2
    );
    assert_eq!(output(&app, 2), 2);
}

on_both_databases!(
    a_hook_is_made_changed_and_removed_and_each_version_is_kept,
    what_is_shown_can_be_sent_back_and_keeps_its_secrets,
    a_bad_body_names_its_fault_and_changes_nothing,
    of_simultaneous_changes_to_one_version_one_wins,
    a_hook_that_is_off_stays_off_until_it_is_switched_on,
);
