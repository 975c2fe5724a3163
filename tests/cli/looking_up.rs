//! `runs`, `events` and `inspect`, and how output behaves.

use std::io::Read;

use crate::harness::{FAILS, Outcome, Project, terminal};

#[test]
fn each_filter_is_a_flag() {
    let project = Project::with_hook(&format!("if (order.id === 2) {FAILS}"));
    let _server = project.serve();
    project.deliver_orders(2);
    let event = project.deliver(r#"{"id":820982911946154508}"#);
    let failed = &project.runs("--status failed")[0];
    for (flags, count) in [
        ("--hook ship --status failed,succeeded".to_owned(), 3),
        ("--status failed --status cancelled".to_owned(), 1),
        ("--origin replayed".to_owned(), 0),
        ("--resource-id 820982911946154508".to_owned(), 1),
        ("--resource-id 820982911946154509".to_owned(), 0),
        (format!("--account {}", failed["account"]), 3),
        ("--type orders/paid".to_owned(), 0),
        ("--from 1h".to_owned(), 3),
        ("--to 1h".to_owned(), 0),
        ("--unresolved".to_owned(), 1),
        ("--unresolved=false".to_owned(), 2),
        ("--replayable".to_owned(), 3),
        (format!("--error-group {}", failed["errorGroup"]), 1),
        ("--has-failed-actions".to_owned(), 0),
        (format!("--event-id {event}"), 1),
    ] {
        assert_eq!(project.runs(&flags).len(), count, "{flags}");
    }
    let batch = project.json("replay --hook ship --resource-id 1 --yes");
    assert_eq!(project.runs(&format!("--batch {}", batch["id"])).len(), 1);
    project
        .run("runs --status cancelled")
        .succeeds()
        .says("No runs with status cancelled");
    project
        .run("events --resource-id 820982911946154508")
        .says(&event)
        .says("820982911946154508");
}

#[test]
fn times_are_read_and_shown_in_the_local_zone() {
    let project = Project::with_hook("");
    let _server = project.serve();
    project.deliver_orders(1);
    let created: jiff::Timestamp = project.runs("")[0]["createdAt"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let local = jiff::tz::offset(9)
        .to_datetime(created)
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string();
    let since = format!("runs --from '{local}'");
    Outcome::of(project.command(&since).env("TZ", "JST-9")).says(&format!("{local} ship"));
    project.run(&since).says("No runs");
}

#[test]
fn look_ups_give_the_same_with_the_server_stopped() {
    let project = Project::with_hook("console.log('hi'); return order.id;");
    let server = project.serve();
    project.deliver_orders(3);
    let run = project.latest_run();
    let commands = [
        "runs".to_owned(),
        format!("runs --limit 1 --cursor {run} --json"),
        "events --source shop --from 1h".to_owned(),
        format!("inspect {run} --full"),
        format!("inspect {run} --json"),
    ];
    let outputs = || {
        commands
            .each_ref()
            .map(|command| project.run(command).succeeds().stdout)
    };
    // Nothing can be replayed until a server runs.
    let served =
        outputs().map(|text| text.replace(r#""replayable":true"#, r#""replayable":false"#));
    server.stop().succeeds();
    assert_eq!(outputs(), served);
    project
        .run("runs --limit 1")
        .says(&format!("add --cursor {run}"));
}

#[test]
fn inspect_keeps_digits_and_key_order() {
    let project =
        Project::with_hook("return await ctx.step.run('pick', () => ({ z: order.id, a: 1 }));");
    let _server = project.serve();
    let padding = "x".repeat(200);
    project.deliver(format!(
        r#"{{"total":2.50,"id":820982911946154508,"a":"{padding}"}}"#
    ));
    let inspect = format!("inspect {}", project.latest_run());
    let output = r#"{"z":820982911946154508,"a":1}"#;
    project
        .run(&inspect)
        .says(r#""total": 2.50, "id": 820982911946154508,"#)
        .says("pick succeeded")
        .says(&format!("Output {output}"))
        .never_says(&padding);
    project
        .run(&format!("{inspect} --full"))
        .says(&padding)
        .says("x-shopify-topic");
    project.run(&format!("{inspect} --json")).says(output);
}

#[test]
fn a_terminal_gets_colour_and_none_of_the_senders_escapes() {
    let project = Project::with_hook("console.log(event.text()); throw new Error(event.text());");
    let _server = project.serve();
    let event = project.deliver("\x1b[2J\u{9b}2J");
    let on_terminal = |arguments: &str, variables: &[(&str, &str)]| {
        let (mut person, program) = terminal();
        let mut command = project.command(arguments);
        command
            .env("TERM", "xterm")
            .envs(variables.to_vec())
            .stdout(program);
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut shown = Vec::new();
        // A terminal whose program has gone ends with an error.
        let _ = person.read_to_end(&mut shown);
        assert!(child.wait().unwrap().success());
        String::from_utf8(shown).unwrap()
    };
    let (inspect, print) = (
        format!("inspect {event}"),
        format!("replay {event} --print"),
    );
    for arguments in ["runs", "runs --json", "errors", &inspect, &print] {
        let shown = on_terminal(arguments, &[("NO_COLOR", "1")]);
        assert!(shown.contains(r"\u001b[2J\u009b2J"), "{shown}");
        assert!(!shown.contains(['\x1b', '\u{9b}']), "{shown}");
    }
    assert!(on_terminal("runs", &[]).contains("\x1b[31mfailed"));
    project.run("runs").never_says("\x1b");
}

#[test]
fn inspect_shows_the_start_of_a_large_body_and_all_of_it_when_asked() {
    let project = Project::with_hook("");
    let _server = project.serve();
    let items = vec![r#"{"sku":"é"}"#; 25_000].join(",");
    let event = project.deliver(format!(r#"{{"items":[{items}],"last":true}}"#));
    let inspect = |flags| project.run(&format!("inspect {event} {flags}")).succeeds();
    inspect("")
        .says(r#""items": [ { "sku": "é" },"#)
        .says("… the rest of 325")
        .never_says("last");
    inspect("--full").says(r#"} ], "last": true }"#);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let project = Project::empty();
    project
        .run("completions bash")
        .succeeds()
        .says("--skip-completed");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(project.command("completions bash").stdout(writer)).succeeds();
    assert_eq!(outcome.stderr, "");
}
