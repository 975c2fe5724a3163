//! `rehook workspace`, `token` and `usage`, and `--workspace`.

use crate::harness::{App, Database, id, on_both_databases, until};

fn a_workspace_is_made_deployed_and_used_from_the_command_line(database: Database) {
    let mut app = App::serve(database, &App::forward("app", ""), &[]);
    let made = app
        .rehook("workspace create acme --preset Trial")
        .succeeds();
    app.rehook(&made.suggestion("deploy")).succeeds();
    let token = app.rehook("token create ci --role operator --workspace acme");
    let token = token.succeeds().stdout.trim().to_owned();
    for who in ["--workspace acme", &format!("--token {token}")] {
        let trigger = app.rehook(&format!("trigger shop orders/create {who}"));
        trigger.succeeds().says("/in/acme/shop");
    }
    until("both forwards", || {
        app.rehook("usage --workspace acme --json").json()["actions"] == 2
    });
    let usage = app.rehook(&format!("usage --token {token}")).succeeds();
    usage
        .says("2 actions used in all, of the plan's 1,200")
        .says("app 2");
    app.rehook("usage")
        .says("0 actions")
        .never_says("workspace");

    app.rehook("workspace list")
        .says("acme trial 1,200 in all 5,000 14d for 14d");
    app.rehook("workspace plan acme --action-limit 5")
        .exits(2)
        .says("--preset");
    app.rehook("workspace plan acme --preset pro --action-limit 100,000")
        .says("100,000 a month");
    app.rehook("workspace plan acme --preset pro --action-limit 1,5")
        .exits(2)
        .says("whole number");
    app.rehook("workspace plan acme --preset pro --replay false")
        .succeeds();
    app.rehook("workspace plan acme")
        .says("acme pro - 5,000 14d no");
    app.rehook("runs --workspace acne")
        .exits(1)
        .says("workspace list");
    app.rehook("serve --workspace acme").exits(2);

    let listed = app.rehook("token list --workspace acme --json").json();
    app.rehook(&format!("token revoke {token}"))
        .exits(2)
        .never_says(&token);
    app.rehook(&format!("token revoke {}", id(&listed["items"][0])))
        .succeeds();
    app.rehook(&format!("runs --token {token}"))
        .exits(1)
        .says("unauthorized");

    app.stop();
    app.rehook("events --workspace acme")
        .succeeds()
        .says("orders/create");
    app.rehook("events").succeeds().never_says("orders/create");
}

on_both_databases!(a_workspace_is_made_deployed_and_used_from_the_command_line);
