//! Making and revoking named tokens.

use serde_json::json;

use super::project;
use crate::harness::{App, Database, Delivery, Running, SECRET, id, on_both_databases, text};

fn a_revoked_token_stops_at_once_on_every_node_and_its_tail_ends(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let second = app.second_node();
    let mut viewer = app.with_role("viewer");
    if let Some(node) = &second {
        viewer.url.clone_from(&node.url);
    }
    assert_eq!(viewer.get("/api/me").ok()["role"], "viewer");
    let tail = format!("tail --url {} --token {}", viewer.url, viewer.token);
    let mut tail = Running::start(&mut app.folder.command(&tail));
    tail.wait_for("Following runs");

    let path = format!("/api/tokens/{}", id(&app.list("/api/tokens", "")[0]));
    let revoked = app.delete(&path).ok();
    viewer.get("/api/me").problem(401, "unauthorized");
    let event = viewer.deliver(&Delivery::order(1));
    tail.end()
        .exits(1)
        .says("revoked")
        .never_says("run_")
        .never_says(&event);

    assert_eq!(app.delete(&path).ok(), revoked);
    let audit = app.list("/api/audit", "");
    let actions: Vec<_> = audit.iter().map(|it| text(&it["action"])).collect();
    assert_eq!(actions[..2], ["token.revoke", "token.create"]);
}

fn a_workspaces_admin_makes_tokens_only_for_its_own(database: Database) {
    let app = App::serve(database, "", &[]);
    let acme = app.workspace("acme");
    let create = |name, workspace, role| {
        let request = json!({ "name": name, "workspace": workspace, "role": role });
        acme.post("/api/tokens", request)
    };
    create("ci", "default", "viewer").problem(404, "not_found");
    create("ci", "acme", "root").invalid("viewer, operator, admin");
    create(" ", "acme", "viewer").invalid("name");
    create("a\nb", "acme", "viewer").invalid("one line");
    assert_eq!(create("ci", "acme", "Operator").ok()["role"], "operator");
    assert_eq!(acme.list("/api/tokens", "").len(), 2);
    assert_eq!(app.list("/api/tokens", "").len(), 0);
    assert_eq!(acme.list("/api/audit", "")[0]["actor"], "owner");
}

fn a_token_cannot_pass_for_the_instances_admin_in_the_audit_log(database: Database) {
    let app = App::serve(database, "", &[]);
    app.with_role("admin").with_role("viewer");
    let audit = app.list("/api/audit", "");
    let actors: Vec<_> = audit.iter().map(|it| text(&it["actor"])).collect();
    assert_eq!(actors, ["admin (token)", "admin", "serve"]);
}

fn no_token_or_secret_is_stored_logged_or_shown_again(database: Database) {
    let mut app = App::serve(database, "", &[]);
    let acme = app.workspace("acme");
    let mut project = project(&app, "/acme?key=Ur1KeyQz");
    project["hooks"]["app"]["secrets"] = json!({ "KEY": "Ho0kSecretQz" });
    acme.deploy_json(project);
    let account = json!({ "accessToken": "shpat_Acc0untQz" });
    acme.put("/api/sources/shop/accounts/acme.myshopify.com", account)
        .ok();
    let operator = acme.with_role("operator");
    let run = operator.start(&Delivery::order(1).to("acme/shop"));
    operator.wait_for(&run, "succeeded");
    operator.replay(&run, json!({})).ok();
    let mistake = acme.delete(&format!("/api/tokens/{}", operator.token));
    let lists = [
        "tokens",
        "audit",
        "hooks",
        "sources",
        "sources/shop/accounts",
        "runs",
    ];
    let shown = json!([
        mistake.problem(404, "not_found"),
        lists.map(|it| acme.get(&format!("/api/{it}")).ok())
    ]);

    let running = app.stored_bytes();
    app.stop();
    let stored = String::from_utf8_lossy(&[running, app.stored_bytes()].concat()).into_owned();
    assert!(stored.contains("token.create"));
    let (log, shown) = (format!("{:?}", app.output()), shown.to_string());
    let tokens = [&app.token, &acme.token, &operator.token].map(|it| &it[it.len() - 20..]);
    let secrets = [SECRET, "Ur1KeyQz", "Ho0kSecretQz", "Acc0untQz"];
    for secret in tokens.into_iter().chain(secrets) {
        for (place, text) in [("database", &stored), ("API", &shown), ("log", &log)] {
            assert!(!text.contains(secret), "{secret} is in the {place}");
        }
    }
}

on_both_databases!(
    a_revoked_token_stops_at_once_on_every_node_and_its_tail_ends,
    a_workspaces_admin_makes_tokens_only_for_its_own,
    a_token_cannot_pass_for_the_instances_admin_in_the_audit_log,
    no_token_or_secret_is_stored_logged_or_shown_again,
);
