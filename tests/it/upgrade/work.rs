//! The work that was in progress at the kill is finished, and nothing that was done is done again.

use serde_json::{Value, json};

use super::answers::assert_has;
use super::destinations::LARGE_BODY;
use super::opening::Upgraded;
use super::writes::{each, shipping};
use crate::harness::{Api, HOUR, MINUTE, SECRET, id, signature, until};

/// These are the writes of the forwards, polls, reconciliations and fetches that the kill cut off.
pub fn cut_off_forwards() -> Vec<String> {
    let unread = ["evt_5", "evt_3", "evt_2", "evt_1"];
    [
        each("app", &[32, 81]),
        each("down", &[51, 52, 53, 54, 55, 56]),
        each("contacts", &[5, 6, 7, 8]),
        // The source `pay` has erased invoice 5, and was told that the app has invoice 1.
        each("paid", &["evt_3", "evt_2"]),
        each("billed", &unread),
        each("planned", &unread),
        each("outlet", &[73, 74, 75]),
    ]
    .concat()
}

/// These are the writes of the forwards and polls that come due within an hour.
pub fn waiting_forwards() -> Vec<String> {
    [
        each("updates", &[31, 31]),
        each("app", &[63]),
        each("levels", &["[4,5]"]),
    ]
    .concat()
}

fn is_erased(api: &Api, event: &str) -> bool {
    api.get(&format!("/api/events/{event}")).ok()["erased"] == true
}

fn succeeded(server: &Upgraded, name: &str) -> Value {
    server.wait_for(server.note(name), "succeeded")
}

pub fn start(server: &Upgraded) {
    for name in ["event of a customer to redact", "event of a shop to redact"] {
        let is_erased = is_erased(&server.client("leaving"), server.note(name));
        assert!(!is_erased, "the {name} was erased before the work began");
    }
    // The next try to fetch the body comes due within this time.
    server.clock.advance(MINUTE);
    server.node.start_work();
}

pub fn what_was_cut_off_goes_on(server: &mut Upgraded) {
    start(server);
    // Order 11 was cut off in a read, 12 in a PUT, which may be repeated, and 13 in a POST, which may not.
    server.expect_writes(&[
        cut_off_forwards(),
        shipping(&[11, 12]),
        each("reserve", &[12]),
    ]);
    succeeded(server, "order 11");
    succeeded(server, "order 12");
    let unknown = server.wait_for(server.note("order 13"), "failed");
    assert_eq!(unknown["error"]["code"], "outcome_unknown");
    server.wait_for(server.note("order 14"), "cancelled");

    jobs_end(server);
    let reconciling = server.ended("recoveries", "reconciling recovery");
    let receipt = json!({ "total": 6, "recovered": 6 });
    let sources = json!([{ "source": "billing", "recovered": 6 }]);
    assert_has(
        &reconciling,
        json!({ "state": "completed", "receipt": receipt, "sources": sources }),
    );
    let resending = server.ended("recoveries", "resending recovery");
    let receipt = json!({ "total": 5, "retried": 5 });
    let hooks = json!([{ "hook": "outlet", "retried": 4 }]);
    assert_has(
        &resending,
        json!({ "state": "completed", "receipt": receipt, "hooks": hooks }),
    );
    // The recovery went on with the reconciliation that it had begun.
    let reconciliations = server.list("/api/sources/billing/reconciliations", "");
    assert_eq!(reconciliations.len(), 1);

    server.expect_no_more_writes();
    assert!(!is_erased(server, server.note("request to redact")));
    assert!(server.destinations.receiver.requests("/stock").is_empty());
}

/// Checks the reconciliations, the poll, the fetch and the erasures that were under way.
pub fn jobs_end(server: &Upgraded) {
    for (name, is_scheduled, recovered) in [
        ("requested reconciliation", false, 4),
        ("scheduled reconciliation", true, 6),
    ] {
        let ended = json!({
            "state": "completed",
            "scheduled": is_scheduled,
            "recovered": recovered,
            "errors": [],
        });
        assert_has(&server.ended("reconciliations", name), ended);
    }

    let receiver = &server.destinations.receiver;
    let mut asked = server.fixture.sent.iter().map(|it| &it.target);
    let unanswered = asked.rfind(|it| it.starts_with("/crm")).unwrap();
    let poll = receiver.requests("/crm").remove(0);
    assert_eq!(&poll.path, unanswered);
    assert_eq!(poll.header("authorization"), "Bearer crm_invented");
    until("the poller's cursor to move", || {
        server.get("/api/sources/crm").ok()["poller"]["cursor"] == "8"
    });

    let event = server.note("event without its body");
    let body = server.get(&format!("/api/events/{event}/body")).body;
    assert_eq!(body, LARGE_BODY);
    let fetches = receiver.requests("/blob").into_iter().map(|it| it.path);
    assert_eq!(Vec::from_iter(fetches), ["/blob?signature=invented"]);
    let mut forwards = receiver.requests("/app").into_iter();
    let forward = forwards.find(|it| it.body == LARGE_BODY).unwrap();
    assert_eq!(forward.header("rehook-event-id"), event);
    assert_eq!(
        forward.header("shopify-hmac-sha256"),
        signature(SECRET, &body)
    );

    // The customer's request names the customer, so it is erased too, by a third erasure.
    let leaving = server.client("leaving");
    until("the redactions to end", || {
        let entries = leaving.list("/api/audit", "");
        entries.iter().filter(|it| it["action"] == "erase").count() == 3
    });
    for (name, is_to_go) in [
        ("event of a customer to redact", true),
        ("event of a shop to redact", true),
        ("event to spare", false),
    ] {
        assert_eq!(is_erased(&leaving, server.note(name)), is_to_go, "{name}");
    }
}

pub fn what_was_waiting_goes_on(server: &mut Upgraded) {
    server.clock.advance(HOUR);
    server.expect_writes(&[
        waiting_forwards(),
        shipping(&[2, 3, 4, 5, 10]),
        each("print-label", &[3]),
        each("version-2", &[21]),
        each("send-invoice", &[202]),
    ]);
    for name in [
        "order 2",
        "order 3",
        "order 4",
        "order 5",
        "replay of order 10",
        "run of changed code",
    ] {
        succeeded(server, name);
    }
    let second = server.client("second");
    second.wait_for(server.note("heir of an expired run"), "succeeded");
    waits_end(server);
    server.expect_no_more_writes();
}

/// Checks the forwards, the poll and the erasure that were waiting for their time.
pub fn waits_end(server: &Upgraded) {
    let receiver = &server.destinations.receiver;
    let updates = receiver.requests("/updates");
    let sent = updates.iter().map(|it| it.header("rehook-run-id"));
    let in_line = ["first in line", "second in line"].map(|it| server.note(it));
    assert_eq!(Vec::from_iter(sent), in_line);
    assert_eq!(updates[0].header("rehook-attempt"), "2");

    let second = server.client("second");
    let superseded = second.wait_for(server.note("superseded run"), "cancelled");
    assert_eq!(superseded["error"]["code"], "superseded");

    assert_eq!(receiver.requests("/stock")[0].path, "/stock?since=3");
    until("the failing poller to succeed", || {
        server.get("/api/sources/rates").ok()["poller"]["failures"] == 0
    });

    let request = server.note("request to redact");
    until("the request to be erased", || is_erased(server, request));
    let body = server.get(&format!("/api/events/{request}/body"));
    body.refused("event_unavailable");
}

pub fn what_needs_a_person_goes_on(server: &mut Upgraded) {
    let operator = server.client("operator");
    let batch = server.note("paused batch").to_owned();
    assert_eq!(server.batch(&batch)["state"], "paused");
    operator.tell_batch(&batch, "resume").ok();
    operator.retry(server.note("order 6"), json!({})).ok();
    // The first secret must stay as it is stored.
    let secrets = json!({ "secrets": ["…1", SECRET] });
    server.patch("/api/sources/locked", secrets).ok();
    server.expect_writes(&[
        each("books", &[42, 43, 44]),
        shipping(&[6]),
        each("locked", &[502, 503]),
    ]);
    let tally = json!({ "total": 4, "tally": { "succeeded": 4 } });
    assert_has(&server.wait_for_batch(&batch, "completed"), tally);
    succeeded(server, "order 6");
    let quarantined = server.list("/api/sources/locked/quarantine", "");
    assert_has(&json!(quarantined), json!([{ "resourceId": "504" }]));

    // A replay that skips what was completed sends nothing, and fails at the same place of the stored source.
    let skipping = json!({ "skipCompleted": true });
    let original = server.run(server.note("order 8"));
    let replay = operator.replay(id(&original), skipping.clone()).ok();
    let replay = server.wait_for(id(&replay), "failed");
    assert_eq!(replay["error"], original["error"]);
    let replay = operator.replay(server.note("order 1"), skipping).ok();
    let output = server.wait_for(id(&replay), "succeeded")["output"].clone();
    assert_eq!(output["id"], 1);

    // A batch leaves out the two runs with a write of unknown outcome.
    let failed = json!({ "filter": { "status": "failed", "unresolved": true }, "mode": "retry" });
    let preview = server.preview("fulfil", failed);
    assert_eq!(preview["skipped"]["outcome_unknown"], 2, "{preview}");
    server.expect_no_more_writes();
}
