//! Workspaces that use the same names, and what keeps them apart.

use serde_json::json;

use super::project;
use crate::harness::{App, Database, Delivery, ids, on_both_databases, text};

fn the_same_names_and_delivery_ids_are_separate_in_each_workspace(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let acme = app.workspace("acme");
    acme.deploy_json(project(&app, "/acme"));
    let order = Delivery::order(1).header("x-shopify-webhook-id", "same");
    let ours = app.wait_for(&app.start(&order), "succeeded");
    let theirs = acme.wait_for(&acme.start(&order.to("acme/shop")), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [1]);
    assert_eq!(app.receiver.orders("/acme"), [1]);
    assert_eq!(ids(&acme.runs("hook=app")), [text(&theirs["id"])]);
    assert_eq!(acme.get("/api/events/same").ok()["id"], theirs["eventId"]);

    // An id in a filter or a body reaches no further than one in a path.
    let event = &ours["eventId"];
    assert_eq!(acme.count(&format!("eventId={}", text(event))), 0);
    for (route, body) in [
        ("runs", json!({ "eventId": event })),
        ("test", json!({ "eventId": event })),
        ("test", json!({ "eventId": event, "live": true })),
    ] {
        let answer = acme.post(&format!("/api/hooks/app/{route}"), body);
        answer.problem(404, "not_found");
    }
    let erase = |body| acme.post("/api/erasures", body);
    erase(json!({ "eventId": event })).problem(404, "not_found");
    let account = json!({ "source": "shop", "account": "acme.myshopify.com" });
    assert_eq!(erase(account).ok()["events"], 1);
    let body = app.get(&format!("/api/events/{}/body", text(event)));
    assert_eq!(body.ok(), json!({ "id": 1 }));

    let visit = app.authorized("GET", "/api/me");
    assert_eq!(
        app.send(visit.header("rehook-workspace", "ACME")).ok(),
        json!({ "name": "admin", "role": "admin", "workspace": "acme", "instanceAdmin": true })
    );
}

fn a_workspaces_name_is_plain_and_its_own(database: Database) {
    let app = App::serve(database, "", &[]);
    let create = |name| app.post("/api/workspaces", json!({ "name": name }));
    assert_eq!(create(" acme ").ok()["name"], "acme");
    for taken in ["acme", "Acme", "default"] {
        create(taken).refused("workspace_exists");
    }
    for odd in ["", "a/b", "two words"] {
        create(odd).invalid("letters, digits");
    }
    assert_eq!(app.list("/api/workspaces", "").len(), 2);
}

fn only_the_instances_admin_changes_a_plan_even_by_a_deploy(database: Database) {
    let app = App::serve(database, "[plan]\npreset = \"trial\"", &[]);
    let acme = app.workspace("acme");
    app.set_plan("acme", json!({ "preset": "trial" }));
    for (admin, name) in [(acme, "acme"), (app.with_role("admin"), "default")] {
        let upgrade = admin.post("/api/deploy", json!({ "plan": { "preset": "pro" } }));
        upgrade.problem(403, "forbidden");
        admin.deploy_json(json!({}));
        let workspace = admin.get(&format!("/api/workspaces/{name}")).ok();
        assert_eq!(workspace["plan"]["preset"], "trial");
    }
}

fn a_plan_set_through_the_api_outlasts_a_deploy_that_names_none(database: Database) {
    let app = App::serve(database, "[plan]\npreset = \"trial\"", &[]);
    app.set_plan("default", json!({ "preset": "pro" }));
    app.configure("");
    let workspace = app.get("/api/workspaces/default").ok();
    assert_eq!(workspace["plan"]["preset"], "pro");
}

fn a_folders_plan_is_for_the_default_workspace_alone(database: Database) {
    let app = App::serve(database, "[plan]\nretention = \"30d\"", &[]);
    app.rehook("workspace create acme --preset trial")
        .succeeds();
    app.rehook("deploy --workspace acme").succeeds();
    let plan = &app.get("/api/workspaces/acme").ok()["plan"];
    assert_eq!(plan["actionLimit"], 1200);
    // The same plan in other words changes nothing, so any admin may deploy it.
    app.with_role("admin")
        .deploy_json(json!({ "plan": { "preset": "default" } }));
}

fn a_workspace_receives_under_its_name_in_any_case(database: Database) {
    let app = App::serve(database, "", &[]);
    let source = json!({ "provider": "shopify", "unsigned": true });
    let acme = app.workspace("Acme");
    acme.put("/api/sources/shop", source).ok();
    for (order, path) in (1..).zip(["Acme/shop", "acme/shop", "ACME/shop"]) {
        app.deliver(&Delivery::order(order).to(path));
    }
    assert_eq!(acme.list("/api/events", "").len(), 3);
}

fn only_an_admin_runs_code_that_is_not_deployed(database: Database) {
    let code = "export default () => 1;";
    let app = App::serve(
        database,
        &App::script("ship", ""),
        &[("hooks/ship.ts", code)],
    );
    let (operator, admin) = (app.with_role("operator"), app.with_role("admin"));
    for (route, body) in [
        ("test", json!({ "code": code })),
        ("test", json!({ "code": code, "live": true })),
        ("rehearsals", json!({ "code": code })),
    ] {
        let path = format!("/api/hooks/ship/{route}");
        operator.post(&path, body.clone()).problem(403, "forbidden");
        admin.post(&path, body).ok();
    }
}

on_both_databases!(
    the_same_names_and_delivery_ids_are_separate_in_each_workspace,
    a_workspaces_name_is_plain_and_its_own,
    only_the_instances_admin_changes_a_plan_even_by_a_deploy,
    a_plan_set_through_the_api_outlasts_a_deploy_that_names_none,
    a_folders_plan_is_for_the_default_workspace_alone,
    a_workspace_receives_under_its_name_in_any_case,
    only_an_admin_runs_code_that_is_not_deployed,
);
