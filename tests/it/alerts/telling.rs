//! Few messages, none lost, and none twice.

use serde_json::json;

use super::{ALERT_PATH, Watched, with_alerts};
use crate::harness::{
    App, Database, Delivery, MINUTE, Reply, eventually, on_both_databases, text, until,
};
use crate::scripts::mailbox::Mailbox;

const KIND: &str = "retries_exhausted";

fn fail_one(app: &App, order: u64) -> String {
    app.receiver.answer("/app", Reply::status(422));
    let run = app.start(&Delivery::order(order));
    app.wait_for(&run, "failed");
    run
}

fn many_alerts_at_once_share_a_message(database: Database) {
    let hook = |number| {
        App::forward("app", "retry = []").replace("hooks.app", &format!("hooks.h{number}"))
    };
    let app = Watched::start(database, &(0..30).map(hook).collect::<String>());
    app.receiver.answer("/app", Reply::status(422));
    app.deliver(&Delivery::order(1));
    app.settle();
    let told = || -> u64 {
        let posts = app.posts(KIND);
        posts.iter().filter_map(|it| it["count"].as_u64()).sum()
    };
    app.pass_until("all to be told", MINUTE, || told() >= 30);
    let posts = app.posts(KIND);
    // A look may have fallen among the failures.
    assert!(told() == 30 && posts.len() <= 2, "{posts:#?}");
    let says_more = |post: &serde_json::Value| text(&post["text"]).contains("more. See");
    assert!(posts.iter().any(says_more));
    let page = app.get("/api/alerts?state=open&limit=20").ok();
    assert!(page["nextCursor"].is_string());
    assert!(app.list("/api/alerts", "state=cleared").is_empty());
    app.get("/api/alerts?state=loud").invalid("open, cleared");
}

fn trouble_that_soon_comes_back_is_the_same_alert(database: Database) {
    let app = Watched::start(database, &App::forward("app", "retry = []"));
    let run = fail_one(&app, 1);
    app.opens(KIND);
    app.receiver.answer("/app", Reply::ok());
    app.retry(&run, json!({})).ok();
    app.wait_for(&run, "succeeded");
    // Another alert shows that a look has found the hook well.
    for order in 1..=3 {
        app.offer(&Delivery::order(order).signed_with("wrong"));
    }
    app.advance(MINUTE);
    until("a look", || !app.alerts("signature_failures").is_empty());
    assert_eq!(app.alerts(KIND)[0]["state"], "open");
    fail_one(&app, 2);
    app.reconfigure("");
    app.clears(KIND, "app");
}

fn a_failed_message_is_sent_again_and_its_address_stays_secret(database: Database) {
    let app = Watched::start(database, &App::forward("app", "retry = []"));
    app.receiver.answer(ALERT_PATH, Reply::status(500));
    app.mailbox.answer_next("451 try later");
    fail_one(&app, 1);
    app.pass_until("the email", MINUTE, || {
        app.subjects(KIND).len() == 1 && app.alerts(KIND)[0]["sendError"].is_string()
    });
    let listed = app.rehook("alerts").succeeds().says(KIND);
    assert!(listed.stderr.contains("answered 500"), "{}", listed.stderr);
    listed.never_says("s3cr3tpath");
    let stored = app.stored_bytes();
    assert!(!stored.windows(10).any(|bytes| bytes == b"s3cr3tpath"));
    app.receiver.answer(ALERT_PATH, Reply::ok());
    app.pass_until("the webhook", MINUTE, || {
        app.alerts(KIND)[0]["sendError"].is_null()
    });
    assert_eq!(app.subjects(KIND).len(), 1);
    assert_eq!(app.mailbox.mails()[0].recipients, ["<ops@shop.test>"]);
}

fn an_alert_outlives_its_node_and_is_told_once(database: Database) {
    let mailbox = Mailbox::start();
    let config = with_alerts(&mailbox, &App::forward("app", "retry = []"));
    let mut app = App::serve(database, &config, &[]);
    let _other = app.second_node();
    app.receiver
        .answer_in_turn(ALERT_PATH, [Reply::status(503)]);
    fail_one(&app, 1);
    let send_error = |app: &App| Some(app.list("/api/alerts", "").first()?["sendError"].clone());
    eventually("a failure", || send_error(&app).filter(|it| it.is_string()));
    until("the email", || !mailbox.mails().is_empty());
    app.stop();
    app.restart();
    eventually("the retry", || send_error(&app).filter(|it| it.is_null()));
    let posts = app.receiver.requests(ALERT_PATH);
    assert_eq!((posts.len(), mailbox.mails().len()), (2, 1));
    assert_eq!(posts[0].body, posts[1].body);
}

#[test]
fn settings_that_could_tell_nobody_are_refused() {
    let app = App::serve(Database::Sqlite, "", &[]);
    app.rehook("alerts").succeeds().says("No alert is open.");
    for (key, remedy) in [
        ("url = \"hooks.slack.test/s3cr3t\"", "begin it with http"),
        ("email = \"ops\"", "write it as ops@example.com"),
        ("email = \"ops@shop.test\"", "add [email]"),
    ] {
        app.write("rehook.toml", &format!("[alerts]\n{key}"));
        let refusal = app.rehook("deploy").exits(1);
        assert!(refusal.stderr.contains(remedy), "{}", refusal.stderr);
        refusal.never_says("s3cr3t");
    }
}

on_both_databases!(
    many_alerts_at_once_share_a_message,
    trouble_that_soon_comes_back_is_the_same_alert,
    a_failed_message_is_sent_again_and_its_address_stays_secret,
    an_alert_outlives_its_node_and_is_told_once,
);
