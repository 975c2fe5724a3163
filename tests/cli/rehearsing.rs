//! `test` and `rehearse`.

use crate::harness::{FAILS, Project, Receiver};

#[test]
fn the_report_groups_failures_and_diffs_and_its_advice_works() {
    let app = Receiver::start();
    let project =
        Project::with_hook(&(app.post("/mail", "{ id: order.id, name: order.name }") + FAILS));
    let _server = project.serve();
    project.deliver_orders(5);
    project.set_hook(
        &[
            "if (order.id > 3) throw new Error(`order ${order.id} has no sku`);".to_owned(),
            app.post("/mail", "{ id: order.id, name: order.name.toUpperCase() }"),
            app.post("/ship", "{ id: order.id }"),
        ]
        .join("\n"),
    );

    let report = project
        .run("rehearse --hook ship --status failed --draft")
        .exits(1);
    let report = report
        .says("5 match 5 rehearsed")
        .says("3 pass 2 fail 0 unknown")
        .says("Failures, by cause 2 runs")
        .says("order 4 has no sku at hooks/ship.ts:4:")
        .says(&format!("3 × POST {}/mail", app.url))
        .says(r#"-name: "order 1" +name: "ORDER 1""#)
        .says(&format!("3 × POST {}/ship", app.url))
        .says("It needs --allow-changed")
        .never_says("ORDER 2");
    assert_eq!(app.requests("/").len(), 5);

    project.run(&report.suggestion("deploy")).succeeds();
    project
        .run(&(report.suggestion("replay") + " --yes"))
        .says("3 succeeded, 2 failed");
    assert_eq!(
        (app.requests("/mail").len(), app.requests("/ship").len()),
        (8, 3)
    );
}

#[test]
fn a_clean_rehearsal_succeeds_and_owns_up_to_its_limit() {
    let app = Receiver::start();
    let mail = app.post("/mail", "order.id");
    let project = Project::with_hook(&(mail.clone() + FAILS));
    let _server = project.serve();
    project.deliver_orders(3);
    project.deploy_hook(&mail);
    project
        .run("rehearse --hook ship --limit 2")
        .succeeds()
        .says("2 rehearsed 1 not rehearsed")
        .says("2 same")
        .says("rehook replay --hook ship --skip-completed")
        .never_says("--allow-changed")
        .never_says("rehook deploy");
    assert_eq!(
        project.json("rehearse --hook ship")["outcomes"]["passes"],
        3
    );
    project
        .run("rehearse --hook ship --status cancelled")
        .succeeds()
        .says("Nothing to rehearse");
}

#[test]
fn live_reads_settle_an_unknown_outcome() {
    let app = Receiver::start();
    let project = Project::with_hook(FAILS);
    let _server = project.serve();
    project.deliver_orders(1);
    let read = format!("const reply = await ctx.http.get('{}/stock');", app.url);
    project.deploy_hook(&format!("{read} if (reply.data !== 'thanks') {FAILS}"));

    let report = project
        .run("rehearse --hook ship")
        .succeeds()
        .says("1 unknown");
    assert!(app.requests("/").is_empty());
    project
        .run(&report.suggestion("rehearse"))
        .succeeds()
        .says("1 pass");
    project
        .run("test ship --type orders/create")
        .exits(1)
        .says("unknown");
    project
        .run("test ship --type orders/create --live-reads")
        .succeeds();
}

#[test]
fn a_test_sends_nothing_unless_it_is_live() {
    let app = Receiver::start();
    let project =
        Project::with_hook(&(app.post("/ship", "order") + "console.log('done'); return order.id;"));
    let _server = project.serve();
    project.write("typed.json", "\u{feff}{\"id\": 820982911946154508}\r\n");
    let test = "test ship --type orders/create --data typed.json";
    project
        .run(test)
        .succeeds()
        .says(&format!("new POST {}/ship", app.url))
        .says("info done")
        .says("Output 820982911946154508");
    assert!(app.requests("/").is_empty());

    project
        .run(&format!("{test} --live"))
        .succeeds()
        .says("a real run: run_");
    assert_eq!(
        app.requests("/ship")[0].body,
        r#"{"id":820982911946154508}"#
    );
}

#[test]
fn a_draft_is_tried_with_its_imports_and_not_deployed() {
    let project = Project::with_hook(FAILS);
    let _server = project.serve();
    let test = format!("test ship --event {}", project.deliver("{}"));
    project.write(
        "lib/greeting.ts",
        "export const greeting: string = 'héllo';",
    );
    project.write(
        "hooks/ship.ts",
        "import { greeting } from '../lib/greeting';\nexport default () => greeting;",
    );
    project
        .run(&format!("{test} --draft"))
        .succeeds()
        .says("héllo");
    project
        .run(&test)
        .exits(1)
        .says("The hook fails")
        .says("out of stock");
}

#[test]
fn a_test_says_what_input_it_lacks() {
    let project = Project::with_hook("");
    let _server = project.serve();
    project.run("test ship").exits(2).says("give --type");
    project.write("typed.json", "{'id': 1}");
    project
        .run("test ship --type a --data typed.json")
        .exits(1)
        .says("line 1 column 2");
    project
        .run("test other --draft")
        .exits(1)
        .says("no script for the hook other");
}
