//! The providers' own samples, served as their APIs' replies. `REHOOK_TEST_SAMPLES` names their folder.

use std::fs;

use serde_json::{Value, json};

use super::{assert_recovers, soon, start};
use crate::harness::{Database, Reply, sorted};
use crate::recorded_samples::samples;

fn read(file: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_slice(&fs::read(samples().join(file)).unwrap()).unwrap()
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn real_stripe_events_are_recovered_whole() {
    let app = start(Database::Sqlite, "stripe", &["main"]);
    let files = fs::read_dir(samples().join("stripe")).unwrap();
    let events = files.map(|file| read(file.unwrap().path())["body"].take());
    let (mut events, created): (Vec<_>, _) = (events.collect(), soon(&app).as_second());
    for event in &mut events {
        event["created"] = created.into();
    }
    let list = Reply::json(json!({ "data": events, "has_more": false }));
    app.receiver.answer("/api/v1/events", list);
    app.receiver
        .answer("/api/v1/webhook_endpoints", Reply::status(403));
    assert_recovers(&app, events.len() as u64);
    let forwards = app.receiver.requests("/app");
    assert_eq!(
        sorted(forwards.iter().map(|it| it.body.to_vec()).collect()),
        sorted(
            events
                .iter()
                .map(|it| it.to_string().into_bytes())
                .collect()
        )
    );
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn githubs_own_example_of_a_redelivered_event_is_recovered_once() {
    let app = start(Database::Sqlite, "github", &["repos/o/r/hooks/42"]);
    let (mut list, at) = (read("github/api/deliveries-list.json"), soon(&app));
    for attempt in list.as_array_mut().unwrap() {
        attempt["delivered_at"] = at.to_string().into();
    }
    let detail = read("github/api/delivery.json");
    for (path, reply) in [
        ("", read("github/api/hook.json")),
        ("/deliveries", list),
        ("/deliveries/12345678", detail.clone()),
    ] {
        let path = format!("/api/repos/o/r/hooks/42{path}");
        app.receiver.answer(&path, Reply::json(reply));
    }
    assert_recovers(&app, 1);
    let forward = &app.receiver.requests("/app")[0];
    assert_eq!(forward.json(), detail["request"]["payload"]);
    assert_eq!(detail["guid"], forward.header("x-github-delivery"));
    assert_eq!(app.count("account=repos/o/r/hooks/42"), 1);
}
