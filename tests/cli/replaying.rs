//! `replay`, `retry`, `cancel` and `send`, for one run.

use crate::harness::{FAILS, Project, Receiver, eventually, id_in};

const ORDER: &str = r##"{"id":820982911946154508,"name":"#9999","total":2.50,"customer":null}"##;

#[test]
fn a_failed_hook_is_fixed_deployed_and_replayed() {
    let warehouse = Receiver::start();
    let project =
        Project::with_hook(&warehouse.post("/ship", "{ id: order.id, to: order.customer.name }"));
    let _server = project.serve();
    let event = project.deliver(ORDER);
    let original = project.latest_run();
    let failure = project.run(&format!("inspect {event}")).succeeds();
    failure
        .says("failed")
        .says("at hooks/ship.ts:4:")
        .says("order.customer.name");
    let before = project.json(&format!("inspect {original}"));

    project.deploy_hook(&warehouse.post("/ship", "{ id: order.id, to: order.customer?.name }"));
    let replayed = project.run(&format!("replay {event} --wait")).succeeds();
    replayed
        .says(&format!(
            "POST {}/api/runs/{original}/replay 200 OK",
            project.server_url()
        ))
        .says(&format!("Run {} succeeded", project.latest_run()));

    assert_eq!(
        warehouse.requests("/ship")[0].body,
        r#"{"id":820982911946154508}"#
    );
    project
        .run(&format!("inspect {event}"))
        .says(&format!("replayed from: {original}"))
        .says(r#"request: {"id":820982911946154508} reply: thanks"#);
    let after = project.json(&format!("inspect {original}"));
    for field in ["status", "error", "attempts", "finishedAt"] {
        assert_eq!(after[field], before[field], "{field}");
    }
}

#[test]
fn print_needs_no_server_and_starts_nothing() {
    let project = Project::with_hook(FAILS);
    let server = project.serve();
    let event = project.deliver(format!("\u{feff}{ORDER}"));
    let print = format!("replay {event} --print");
    let served = project
        .run(&print)
        .succeeds()
        .says("type: orders/create")
        .says(ORDER);
    server.stop().succeeds();

    std::fs::remove_file(project.path.join(".env")).unwrap();
    let stored = project
        .run(&print)
        .says(&format!("source run: {}", project.latest_run()));
    assert_eq!(stored.stdout, served.stdout);
    project
        .run(&format!("{print} --json"))
        .succeeds()
        .says(&format!(r#""data":{ORDER}"#));
    assert_eq!(project.runs("").len(), 1);
}

#[test]
fn a_replayed_run_needs_force() {
    let project = Project::with_hook(FAILS);
    let _server = project.serve();
    project.deliver(ORDER);
    let replay = format!("replay {}", project.latest_run());
    project
        .run(&format!("{replay} --wait"))
        .exits(1)
        .says("out of stock");
    project
        .run(&replay)
        .exits(1)
        .says("409 Conflict")
        .says(&project.latest_run());
    let refusal = project.run(&format!("{replay} --json")).exits(1).json();
    assert_eq!(refusal["code"], "already_replayed");
    assert_eq!(
        project.json(&format!("{replay} --force"))["origin"],
        "replayed"
    );
}

#[test]
fn an_event_that_several_hooks_ran_needs_the_hook() {
    let project = Project::with_hook(FAILS);
    let bill = "[hooks.bill]\nsource = 'shop'\nscript = 'hooks/ship.ts'\n[hooks.ship]";
    project.edit("rehook.toml", "[hooks.ship]", bill);
    let _server = project.serve();
    let event = project.deliver(ORDER);
    project
        .run(&format!("replay {event}"))
        .exits(2)
        .says("--hook: bill, ship");
    assert_eq!(
        project.json(&format!("replay {event} --hook bill"))["hook"],
        "bill"
    );
}

#[test]
fn an_events_latest_run_is_never_a_live_test() {
    let project = Project::with_hook("");
    let _server = project.serve();
    let event = project.deliver(ORDER);
    let original = project.latest_run();
    project
        .run(&format!("test ship --event {event} --live"))
        .succeeds();
    let provider_id = project.json(&format!("inspect {event}"))["providerId"].clone();
    assert_eq!(
        project.json(&format!("replay {provider_id}"))["replayedFrom"],
        original
    );
}

#[test]
fn retry_and_skip_completed_send_no_completed_write_again() {
    let app = Receiver::start();
    let project = Project::with_hook(&(app.post("/mail", "1") + &app.post("/ship", "2")));
    let _server = project.serve();
    app.answer("/ship", 422, "no such address");
    let event = project.deliver(ORDER);
    let run = project.latest_run();

    project
        .run(&format!("retry {event} --wait"))
        .exits(1)
        .says(&format!("Run {run} failed"));
    app.answer("/ship", 200, "");
    project
        .run(&format!("replay {event} --skip-completed --wait"))
        .succeeds();
    assert_eq!(
        (app.requests("/mail").len(), app.requests("/ship").len()),
        (1, 3)
    );
    project
        .run(&format!("inspect {event}"))
        .says("not sent again");
    project
        .run(&format!("inspect {run}"))
        .says("no such address")
        .says("attempt 2");
}

#[test]
fn a_changed_write_needs_allow_changed() {
    let app = Receiver::start();
    let project = Project::with_hook(&(app.post("/mail", "'old'") + FAILS));
    let _server = project.serve();
    let event = project.deliver(ORDER);
    project.deploy_hook(&app.post("/mail", "'new'"));
    project
        .run(&format!("retry {event} --wait"))
        .exits(1)
        .says("action_changed");
    project
        .run(&format!("retry {event} --wait --allow-changed"))
        .succeeds();
    assert_eq!(app.requests("/mail").len(), 2);
}

#[test]
fn cancel_ends_a_sleeping_run() {
    let project = Project::with_hook(r#"await ctx.step.sleep("nap", "1h");"#);
    let _server = project.serve();
    let event = id_in(&project.run("trigger shop orders/create").stdout, "evt_");
    eventually("the sleep", || project.runs("--status waiting").pop());
    project
        .run(&format!("inspect {event}"))
        .says("nap waiting")
        .says("sleep until");
    project
        .run(&format!("cancel {event}"))
        .succeeds()
        .says("cancelled");
}

#[test]
fn send_posts_the_exact_bytes_with_a_signature_that_verifies() {
    let (project, staging, app) = (
        Project::with_hook(""),
        Project::with_hook(""),
        Receiver::start(),
    );
    staging.write(".env", "SHOP_SECRET=staging\n");
    let _servers = (project.serve(), staging.serve());
    let body = b"\xff\x00 not JSON 2.50\r\n";
    let send = format!("send {}", project.deliver(body));

    project
        .run(&format!("{send} --to {}/hook", app.url))
        .succeeds()
        .says("200 OK thanks");
    let request = &app.requests("/hook")[0];
    assert_eq!(request.body, &body[..]);
    assert_eq!(request.headers["x-shopify-topic"], "orders/create");
    assert!(!request.headers.contains_key("authorization"));

    let to_staging = format!("{send} --to {}/in/shop", staging.server_url());
    project.run(&to_staging).exits(1).says("401");
    assert_eq!(
        project.json(&format!("{to_staging} --secret staging"))["status"],
        200
    );
}

#[test]
fn wrong_ids_are_explained() {
    let project = Project::with_hook("");
    let _server = project.serve();
    project.run("replay run_12").exits(2).says("not a run id");
    project
        .run("replay run_0000000000001")
        .exits(1)
        .says("there is no run");
    project
        .run("inspect no/such?event")
        .exits(1)
        .says("there is no event");
    project
        .run("trigger shp orders/create")
        .exits(2)
        .says("use one of: shop");
    project
        .run("trigger shop orders/create --data gone.json")
        .exits(1)
        .says("gone.json");
}
