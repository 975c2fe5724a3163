//! What no answer shows: the hashes of tokens, the keys that duplicates are known by, secrets and compiled code.

use serde_json::json;

use super::answers::assert_has;
use super::fixture::order;
use super::opening::Upgraded;
use super::writes::{each, shipping};
use crate::harness::{Delivery, id};

pub fn tokens_and_sessions_work(server: &Upgraded) {
    for (token, role, workspace) in [
        ("viewer", "viewer", "default"),
        ("operator", "operator", "default"),
        ("admin", "admin", "default"),
        ("second", "admin", "second"),
    ] {
        let me = server.client(token).get("/api/me").ok();
        assert_has(&me, json!({ "role": role, "workspace": workspace }));
    }
    let revoked = server.client("revoked").get("/api/me");
    revoked.problem(401, "unauthorized");

    // A restore or a move ends the dashboard's sessions and links.
    let survive = server.route.copied_by().is_none();
    let page = server.request("GET", "/").header("host", "localhost");
    let cookie = format!("rehook_session={}", server.note("session"));
    let page = server.send(page.header("cookie", cookie));
    let is_signed_in = String::from_utf8_lossy(&page.body).contains("pass_");
    assert_eq!(is_signed_in, survive);
    let link = server.send(server.request("GET", server.note("sign-in link")));
    assert_eq!(link.status != 401, survive);
}

pub fn old_deliveries_are_known(server: &mut Upgraded) {
    // Order 1 was stored before the kill, and customer 61 has been erased.
    for delivery in [order("orders/create", 1), order("customers/create", 61)] {
        assert_eq!(server.offer(&delivery).ok()["duplicate"], true);
    }

    let late = Delivery::new("orders/create", server.note("body of a recovered order"));
    let late = server.deliver(&late.to("mall"));
    let late = server.get(&format!("/api/events/{late}")).ok();
    assert!(late["duplicateOf"].is_string(), "{late}");

    let request = json!({ "type": "asked", "data": { "id": 406 } });
    let again = server.authorized("POST", "/api/hooks/label/runs");
    let again = server.send(again.header("idempotency-key", "once").json(&request));
    assert_eq!(id(&again.ok()), server.note("run with an idempotency key"));

    // Every item that these two list has been seen.
    for poller in ["crm", "stock"] {
        let poll = server.post(&format!("/api/sources/{poller}/poll"), json!({}));
        assert_eq!(poll.ok()["events"], 0);
    }
    server.expect_no_more_writes();
}

pub fn stored_code_and_secrets_serve_new_events(server: &mut Upgraded) {
    let run = server.start(&order("orders/create", 99).signed_with("shpss_before_the_rotation"));
    let first_writes = [
        "box",
        "lid",
        "refuse",
        "vanish",
        "graphql.json",
        "notes.json",
        "Received",
        "label",
        "begin",
    ];
    let first_writes = first_writes.map(|place| each(place, &[99])).concat();
    server.expect_writes(&[first_writes, shipping(&[99])]);
    server.wait_for(&run, "succeeded");

    let receiver = &server.destinations.receiver;
    let facts = json!({
        "price": { "era": "after" },
        "secret": "warehouse_invented",
        "parcel": "Air 3 820982911946154508",
        "stepError": "no scales",
        "refused": 422,
        "unknown": "connection_lost",
    });
    assert_has(&receiver.requests("/begin")[0].json(), facts);
    for request in receiver.requests("/shopify") {
        assert_eq!(request.header("x-shopify-access-token"), "shpat_invented");
    }
    server.expect_no_more_writes();
}
