//! The guard on private addresses, and redirects. Every address here is of a socket that the test holds.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::{MAIN, Scripted, assert_error, script, serve};
use crate::harness::{App, Database, Reply, SECRET, on_both_databases};

on_both_databases!(
    loopback_is_blocked_in_every_spelling_unless_it_is_allowed,
    a_redirect_out_of_the_allowed_range_is_blocked,
    redirects_are_followed_as_a_browser_would_but_never_fake_a_write,
    credentials_do_not_follow_a_redirect_to_another_origin,
);

fn guarded(database: Database, allowed: &str) -> App {
    let source = format!("[sources.shop]\nprovider = \"shopify\"\nsecrets = [\"{SECRET}\"]");
    let manifest = format!(
        "[server]\negress_allow = [{allowed}]\n{source}\n{}",
        App::script("main", "")
    );
    let code = script("await ctx.http.get(event.data);");
    App::serve(database, "", &[("rehook.toml", &manifest), (MAIN, &code)])
}

fn loopback_is_blocked_in_every_spelling_unless_it_is_allowed(database: Database) {
    let app = guarded(database, "");
    for host in [
        "127.0.0.1",
        "localhost",
        "[::ffff:127.0.0.1]",
        "2130706433",
        "0x7f.1",
    ] {
        let run = app.play(json!(app.receiver.url.replace("127.0.0.1", host)), "failed");
        assert_error(&run, "egress_blocked", "egress_allow");
    }
    assert!(app.paths().is_empty());
}

fn a_redirect_out_of_the_allowed_range_is_blocked(database: Database) {
    let app = guarded(database, r#""127.0.0.1/32""#);
    // Some systems have only one IPv4 loopback address.
    let outside = TcpListener::bind("127.0.0.2:0")
        .or_else(|_| TcpListener::bind("[::1]:0"))
        .unwrap();
    outside.set_nonblocking(true).unwrap();
    let location = format!("http://{}/", outside.local_addr().unwrap());
    app.receiver
        .answer("/away", Reply::status(302).header("location", &location));
    let run = app.play(json!(format!("{}/away", app.receiver.url)), "failed");
    assert_error(&run, "egress_blocked", "private address");
    assert_eq!(outside.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn redirects_are_followed_as_a_browser_would_but_never_fake_a_write(database: Database) {
    let app = serve(database, "", r#"await post(event.data, { id: 1 });"#);
    for (path, status, to) in [
        ("/307", 307, "/to"),
        ("/303", 303, "/to"),
        ("/301", 301, "/to"),
        ("/302", 302, "/gone"),
    ] {
        app.receiver
            .answer(path, Reply::status(status).header("location", to));
    }
    app.receiver.answer("/gone", Reply::status(503));
    app.play(json!("/307"), "succeeded");
    app.play(json!("/303"), "succeeded");
    assert_error(&app.play(json!("/301"), "failed"), "http_error", "301");
    assert_error(&app.play(json!("/302"), "failed"), "outcome_unknown", "503");
    let arrived = app.receiver.requests("/to");
    let arrived: Vec<_> = arrived
        .iter()
        .map(|it| (it.method.as_str(), it.body.len()))
        .collect();
    assert_eq!(arrived, [("POST", 8), ("GET", 0)]);
}

fn credentials_do_not_follow_a_redirect_to_another_origin(database: Database) {
    let body = r#"await get("/away", { headers: { authorization: "Bearer 1", "x-wms": ctx.env.KEY, accept: "text/csv" } });"#;
    let app = serve(database, r#"secrets = { KEY = "open-sesame" }"#, body);
    let elsewhere = app.receiver.url.replace("127.0.0.1", "[::ffff:127.0.0.1]") + "/there";
    app.receiver
        .answer("/away", Reply::status(302).header("location", "/near"));
    app.receiver
        .answer("/near", Reply::status(302).header("location", &elsewhere));
    app.play(json!({}), "succeeded");
    let carried = |path| {
        let headers = &app.receiver.requests(path)[0].headers;
        ["authorization", "x-wms", "accept"].map(|name| headers.contains_key(name))
    };
    assert_eq!(
        [carried("/near"), carried("/there")],
        [[true, true, true], [false, false, true]]
    );
}
