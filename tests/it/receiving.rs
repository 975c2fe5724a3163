//! `POST /in/{source}`: what is kept, what is a duplicate, and what is turned away.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::json;

use crate::harness::{
    App, Database, Delivery, SECRET, at_once, id, ids, on_both_databases, signature, sorted, text,
};

const LARGEST_BODY: usize = 25 << 20;

fn forwarding(database: Database) -> App {
    App::serve(database, &App::forward("app", ""), &[])
}

fn an_event_is_described_by_its_providers_headers(database: Database) {
    let app = forwarding(database);
    let delivery = Delivery::order(820_982_911_946_154_508)
        .header("x-shopify-webhook-id", "b54557e4")
        .header("x-shopify-shop-domain", "Acme.myshopify.com")
        .header("x-shopify-triggered-at", "2026-08-06T15:10:33.858118880Z");
    let received = app.offer(&delivery).ok();
    assert_eq!(received["duplicate"], false);
    assert!(id(&received).starts_with("evt_"));

    let event = app.get(&format!("/api/events/{}", id(&received))).ok();
    for (field, value) in [
        ("source", "shop"),
        ("type", "orders/create"),
        ("providerId", "b54557e4"),
        ("resourceId", "820982911946154508"),
        ("account", "acme.myshopify.com"),
        ("occurredAt", "2026-08-06T15:10:33.858Z"),
    ] {
        assert_eq!(event[field], value, "{field}");
    }
    assert_eq!(event["headers"]["x-shopify-topic"], "orders/create");
    assert_eq!(app.get("/api/events/b54557e4").ok(), event);
    assert_eq!(
        app.list("/api/sources/shop/accounts", "")[0]["name"],
        "acme.myshopify.com"
    );
}

fn bodies_come_back_and_are_forwarded_byte_for_byte(database: Database) {
    let app = forwarding(database);
    let binary: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let bodies: [&[u8]; 7] = [
        br#"{"z": 1,  "a":2.50, "id":820982911946154508,"e":1E+2,"z":"caf\u00e9"}"#,
        b"{\"cut\": [1, ",
        b"\xef\xbb\xbf{\"id\":1}\r\n",
        b"<order id=\"1\"/>",
        b"a=1&b=%20+",
        &binary,
        b"",
    ];
    for body in bodies {
        app.receiver.forget();
        let run = app.wait_for(
            &app.start(&Delivery::new("orders/create", body)),
            "succeeded",
        );
        app.wait_for(id(&app.replay(id(&run), json!({})).ok()), "succeeded");

        let download = app.get(&format!("/api/events/{}/body", text(&run["eventId"])));
        assert_eq!((download.status, &download.body[..]), (200, body));
        assert_eq!(download.headers["content-type"], "application/octet-stream");
        let forwarded = app.receiver.requests("/app").into_iter().map(|it| it.body);
        assert_eq!(forwarded.collect::<Vec<_>>(), [body, body]);
    }
}

fn simultaneous_deliveries_with_one_id_give_one_run(database: Database) {
    let app = forwarding(database);
    let other = app.second_node();
    let nodes = [&*app, other.as_deref().unwrap_or(&app)];
    for order in 1..=10 {
        let delivery = Delivery::order(order);
        let answers = at_once(32, |sender| nodes[sender % 2].offer(&delivery).ok());
        let firsts = answers.iter().filter(|it| it["duplicate"] == false);
        assert_eq!(firsts.count(), 1);
        assert!(answers.iter().all(|it| id(it) == id(&answers[0])));
    }
    app.settle();
    assert_eq!((app.list("/api/events", "").len(), app.count("")), (10, 10));
    assert_eq!(sorted(app.receiver.orders("/app")), Vec::from_iter(1..=10));
}

fn only_the_same_delivery_id_at_the_same_source_is_a_duplicate(database: Database) {
    let outlet = format!("[sources.outlet]\nprovider = \"shopify\"\nsecrets = [\"{SECRET}\"]");
    let mut app = App::serve(database, &outlet, &[]);
    let (first, nameless) = (
        Delivery::order(1),
        Delivery::order(1).without("x-shopify-webhook-id"),
    );
    let event = app.deliver(&first);
    for fresh in [
        &Delivery::order(1),
        &first.clone().to("outlet"),
        &nameless,
        &nameless,
    ] {
        assert_eq!(app.offer(fresh).ok()["duplicate"], false);
    }
    app.stop();
    app.restart();
    let again = app.offer(&first.to("default/shop")).ok();
    assert_eq!(again, json!({ "id": event, "duplicate": true }));
    assert_eq!(app.list("/api/events", "source=shop").len(), 4);
}

fn an_event_runs_each_matching_hook_and_is_kept_if_there_is_none(database: Database) {
    let config = App::forward("orders", r#"topics = ["orders/*"]"#)
        + &App::forward("creations", r#"topics = ["*/create"]"#);
    let app = App::serve(database, &config, &[]);
    for (topic, hooks) in [
        ("orders/create", &["creations", "orders"][..]),
        ("orders/paid", &["orders"]),
        ("products/update", &[]),
    ] {
        let event = app.deliver(&Delivery::new(topic, "{}"));
        let runs = app.runs(&format!("eventId={event}"));
        assert_eq!(
            sorted(runs.iter().map(|run| text(&run["hook"])).collect()),
            hooks
        );
        assert_eq!(app.get(&format!("/api/events/{event}")).ok()["type"], topic);
    }
}

fn among_many_hooks_an_event_goes_to_those_that_match_it_now(database: Database) {
    let config = |last_topic: &str| {
        let hook = |it| App::forward(&format!("h{it}"), &format!("topics = ['kind{it}/*']"));
        let last = App::forward("last", &format!("topics = ['{last_topic}']"));
        (0..20).map(hook).collect::<String>() + &last
    };
    let app = App::serve(database, &config("*/create"), &[]);
    let hooks = |topic: &str| {
        let event = app.deliver(&Delivery::new(topic, "{}"));
        let runs = app.runs(&format!("eventId={event}"));
        sorted(runs.iter().map(|run| text(&run["hook"])).collect()).join(" ")
    };
    let long = format!("kind3/{}", "x".repeat(150));
    for _ in 0..2 {
        assert_eq!(hooks("kind7/create"), "h7 last");
        assert_eq!(hooks("kind7/update"), "h7");
        assert_eq!(hooks("other/update"), "");
        assert_eq!(hooks(&long), "h3");
    }
    app.configure(&config("*/update"));
    assert_eq!(hooks("kind7/create"), "h7");
    assert_eq!(hooks("kind7/update"), "h7 last");
}

fn a_wrong_signature_is_refused_and_does_not_use_up_its_delivery_id(database: Database) {
    let app = forwarding(database);
    let good = Delivery::order(1);
    let mut altered = good.clone();
    altered.body = r#"{"id":1} "#.into();
    let signed_as = |value| good.clone().header("x-shopify-hmac-sha256", value);
    for bad in [
        good.clone().signed_with("another secret"),
        good.clone().without("x-shopify-hmac-sha256"),
        signed_as(""),
        signed_as("not base64!"),
        signed_as(&signature(SECRET, &good.body)[..8]),
        altered,
    ] {
        app.offer(&bad).problem(401, "invalid_signature");
    }
    assert_eq!((app.list("/api/events", "").len(), app.count("")), (0, 0));
    assert_eq!(app.offer(&good).ok()["duplicate"], false);
}

fn an_unknown_source_or_a_wrong_method_is_told_so(database: Database) {
    let app = forwarding(database);
    for (address, name) in [("shoop", "shoop"), ("elsewhere/shop", "elsewhere")] {
        let problem = app
            .offer(&Delivery::order(1).to(address))
            .problem(404, "not_found");
        assert!(text(&problem["detail"]).contains(name), "{problem}");
    }
    app.send(app.request("GET", "/in/shop"))
        .problem(405, "method_not_allowed");
    assert!(app.list("/api/events", "").is_empty());
}

/// Sends `body` under a head that promises `length` bytes, stops sending, and gives the answer.
fn send_part(app: &App, body: &str, length: usize) -> String {
    let mut socket = TcpStream::connect(app.url.trim_start_matches("http://")).unwrap();
    let signature = signature(SECRET, body.as_bytes());
    let head =
        format!("POST /in/shop HTTP/1.1\r\nhost: rehook\r\nx-shopify-hmac-sha256: {signature}");
    let request = format!("{head}\r\ncontent-length: {length}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).unwrap();
    if length <= LARGEST_BODY {
        socket.shutdown(Shutdown::Write).unwrap();
    }
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

fn a_body_of_25_mib_is_kept_and_one_byte_more_is_refused(database: Database) {
    let app = forwarding(database);
    let answer = send_part(&app, "{", LARGEST_BODY + 1);
    assert!(
        answer.starts_with("HTTP/1.1 413") && answer.contains("25 MiB"),
        "{answer}"
    );

    let largest = Delivery::new("orders/create", vec![b' '; LARGEST_BODY]);
    app.wait_for(&app.start(&largest), "succeeded");
    assert!(app.receiver.requests("/app")[0].body == largest.body);
    assert_eq!(app.list("/api/events", "").len(), 1);
}

fn a_chunked_body_is_held_to_the_same_limit(database: Database) {
    let app = forwarding(database);
    let mut socket = TcpStream::connect(app.url.trim_start_matches("http://")).unwrap();
    let (size, head) = (
        LARGEST_BODY + 1,
        "POST /in/shop HTTP/1.1\r\nhost: rehook\r\ntransfer-encoding: chunked",
    );
    let request = format!("{head}\r\n\r\n{size:x}\r\n{}", " ".repeat(size));
    socket.write_all(request.as_bytes()).unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    assert!(app.list("/api/events", "").is_empty());
}

fn a_half_sent_body_is_not_stored(database: Database) {
    let app = forwarding(database);
    let answer = send_part(&app, r#"{"id":1}"#, 100);
    assert!(
        answer.starts_with("HTTP/1.1 400") && answer.contains("incomplete_body"),
        "{answer}"
    );
    let whole = app.deliver(&Delivery::order(2));
    assert_eq!(ids(&app.list("/api/events", "")), [whole]);
}

on_both_databases!(
    an_event_is_described_by_its_providers_headers,
    bodies_come_back_and_are_forwarded_byte_for_byte,
    simultaneous_deliveries_with_one_id_give_one_run,
    only_the_same_delivery_id_at_the_same_source_is_a_duplicate,
    an_event_runs_each_matching_hook_and_is_kept_if_there_is_none,
    among_many_hooks_an_event_goes_to_those_that_match_it_now,
    a_wrong_signature_is_refused_and_does_not_use_up_its_delivery_id,
    an_unknown_source_or_a_wrong_method_is_told_so,
    a_body_of_25_mib_is_kept_and_one_byte_more_is_refused,
    a_chunked_body_is_held_to_the_same_limit,
    a_half_sent_body_is_not_stored,
);
