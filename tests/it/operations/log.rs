//! The server's log.

use serde_json::Value;

use super::serve_with;
use crate::harness::{App, Database, Delivery, SECRET};

#[test]
fn the_json_log_has_fields_and_no_secret_or_payload() {
    let mut app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    let variables = [
        ("REHOOK_LOG_FORMAT", " JSON "),
        ("REHOOK_LOG", "info,rehook_engine=debug"),
    ];
    let (mut server, api) = serve_with(&mut app, "", &variables);
    let event = api.deliver(&Delivery::new("orders/create", r#"{"note":"private"}"#));
    api.settle();
    let log = server.wait_for("an attempt has ended").stderr;
    let whole_lines = log.split_inclusive('\n').filter(|it| it.ends_with('\n'));
    let lines: Vec<Value> = whole_lines
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    let line = |message: &str| lines.iter().find(|it| it["message"] == message).unwrap();
    assert_eq!(line("listening")["url"], api.url);
    let answered = line("a delivery was answered");
    assert_eq!(answered["source"], "shop");
    assert_eq!(answered["event"], event);
    assert_eq!(answered["level"], "DEBUG");
    for hidden in [SECRET, &api.token, "private"] {
        assert!(!log.contains(hidden));
    }
}

#[test]
fn a_log_format_that_does_not_exist_is_explained() {
    let app = App::serve(Database::Sqlite, "", &[]);
    let refused = app.rehook("serve --log-format xml");
    refused.exits(2).says("text or json");
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn an_error_that_every_request_meets_does_not_flood_the_log() {
    let mut app = App::serve(Database::Postgres, "", &[]);
    let refuse = "ALTER TABLE events ADD CHECK (id < 0)";
    (app.postgres
        .as_ref()
        .unwrap()
        .connect()
        .batch_execute(refuse))
    .unwrap();
    let began = std::time::Instant::now();
    for order in 0..100 {
        assert_eq!(app.offer(&Delivery::order(order)).status, 503);
    }
    let log = app.output().stderr;
    let lines = log.matches("a request failed in the store").count() as u64;
    let periods = began.elapsed().as_secs() / 10 + 2;
    assert!((1..=20 * periods).contains(&lines), "{lines} lines");
}
