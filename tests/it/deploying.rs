//! What is deployed: changing it, switching a hook off, and removing one.

use serde_json::json;

use crate::harness::{App, Database, Delivery, HOUR, Reply, id, on_both_databases, text, until};

fn a_deploy_with_one_mistake_changes_nothing(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let before = (
        app.list("/api/hooks", ""),
        app.list("/api/sources", ""),
        app.list("/api/audit", ""),
    );
    let files = json!({ "hooks/bad.ts": "export default async function () {\n  const = 1;\n}" });
    for (bad, code, cause) in [
        (
            json!({ "script": "hooks/bad.ts" }),
            "compile_error",
            "hooks/bad.ts:2",
        ),
        (
            json!({ "script": "hooks/missing.ts" }),
            "compile_error",
            "hooks/missing.ts",
        ),
        (
            json!({ "forward": "localhost:3000" }),
            "invalid_config",
            "hooks.bad.forward",
        ),
        (
            json!({ "forward": app.receiver.url, "source": "shoop" }),
            "invalid_config",
            "shoop",
        ),
        (
            json!({ "forward": app.receiver.url, "concurency": 1 }),
            "invalid_request",
            "concurency",
        ),
    ] {
        let hooks = json!({ "added": { "forward": app.receiver.url }, "bad": bad });
        let problem = app
            .post("/api/deploy", json!({ "hooks": hooks, "files": files }))
            .problem(400, code);
        assert!(text(&problem["detail"]).contains(cause), "{problem}");
    }
    assert_eq!(
        (
            app.list("/api/hooks", ""),
            app.list("/api/sources", ""),
            app.list("/api/audit", "")
        ),
        before
    );
    app.wait_for(&app.start(&Delivery::order(1)), "succeeded");
}

fn only_a_change_makes_a_new_version(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let version = || app.get("/api/hooks/app").ok()["version"].clone();
    app.deploy(&[]);
    assert_eq!(version(), 1);
    app.configure(&App::forward("app", "concurrency = 2"));
    assert_eq!(version(), 2);
}

fn a_start_applies_the_folder_unless_other_nodes_may_share_the_database(database: Database) {
    let mut app = App::serve(database, &App::forward("app", "concurrency = 1"), &[]);
    app.stop();
    app.folder
        .edit("rehook.toml", "concurrency = 1", "concurrency = 2");
    app.restart();
    let expected = if database == Database::Sqlite { 2 } else { 1 };
    assert_eq!(app.get("/api/hooks/app").ok()["concurrency"], expected);
}

fn every_node_follows_a_deploy(database: Database) {
    let app = App::serve(database, &App::forward("old", ""), &[]);
    let other = app.second_node();
    let other = other.as_deref().unwrap_or(&app);
    let outlet = "[sources.outlet]\nprovider = \"shopify\"\nunsigned = true";
    app.configure(&(App::forward("new", "") + outlet));
    assert_eq!(
        other.wait_for(&other.start(&Delivery::order(1)), "succeeded")["hook"],
        "new"
    );
    until("the new source", || {
        other.offer(&Delivery::order(2).to("outlet")).status == 200
    });
}

fn a_disabled_hook_keeps_its_events_and_stays_off_over_restarts_and_deploys(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    app.switch("app", false);
    app.stop();
    app.restart();
    app.configure(&App::forward("app", "concurrency = 2"));
    let kept = app.wait_for(&app.start(&Delivery::order(1)), "unprocessed");
    assert_eq!(kept["error"]["code"], "hook_disabled");
    assert_eq!(app.count("unresolved=true"), 1);

    app.switch("app", true);
    app.wait_for(&app.start(&Delivery::order(2)), "succeeded");
    app.wait_for(id(&app.replay(id(&kept), json!({})).ok()), "succeeded");
    assert_eq!(app.receiver.orders("/app"), [2, 1]);
}

fn a_disabled_hooks_retries_wait_until_it_is_on_again(database: Database) {
    let config =
        App::forward("app", r#"retry = ["1h"]"#) + &App::forward("witness", r#"retry = ["2h"]"#);
    let app = App::with_clock(database, &config, &[]);
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    app.receiver
        .answer_in_turn("/witness", [Reply::status(422)]);
    app.deliver(&Delivery::order(1));
    app.settle();
    app.switch("app", false);
    app.advance(HOUR * 2);
    app.wait_for(id(&app.runs("hook=witness")[0]), "succeeded");
    let waiting = app.runs("hook=app").remove(0);
    assert_eq!(waiting["status"], "scheduled_retry");
    app.switch("app", true);
    assert_eq!(app.wait_for(id(&waiting), "succeeded")["attempt"], 2);
}

fn a_removed_hooks_runs_stay_readable_and_replay_once_it_is_back(database: Database) {
    let config = App::forward("app", r#"retry = ["1d"]"#);
    let app = App::serve(database, &config, &[]);
    app.receiver.answer_in_turn("/app", [Reply::status(422)]);
    let run = app.start(&Delivery::order(1));
    app.wait_for(&run, "scheduled_retry");
    app.configure("");
    app.get("/api/hooks/app").problem(404, "not_found");
    assert_eq!(
        app.wait_for(&run, "failed")["error"]["code"],
        "hook_deleted"
    );
    app.replay(&run, json!({})).refused("hook_deleted");
    app.deliver(&Delivery::order(2));
    assert_eq!(app.count("hook=app"), 1);

    app.configure(&config);
    app.wait_for(id(&app.replay(&run, json!({})).ok()), "succeeded");
}

on_both_databases!(
    a_deploy_with_one_mistake_changes_nothing,
    only_a_change_makes_a_new_version,
    a_start_applies_the_folder_unless_other_nodes_may_share_the_database,
    every_node_follows_a_deploy,
    a_disabled_hook_keeps_its_events_and_stays_off_over_restarts_and_deploys,
    a_disabled_hooks_retries_wait_until_it_is_on_again,
    a_removed_hooks_runs_stay_readable_and_replay_once_it_is_back,
);
