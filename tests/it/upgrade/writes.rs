//! Checks all that the destinations receive after the upgrade against what they received before it.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::destinations::Sent;
use super::opening::Upgraded;
use crate::harness::{id, until};

/// This is shorter than the harness's patience, as the failure here names the writes that are missing.
const PATIENCE: Duration = Duration::from_secs(45);

fn body(sent: &Sent) -> Value {
    serde_json::from_str(&sent.body).unwrap_or_default()
}

fn is_alert(sent: &Sent) -> bool {
    sent.target == "/alerts" || sent.target.starts_with("Rehook ")
}

/// Names a write by the end of its path and the `id` in its body, as in `ship 4`, or an email by its subject.
fn name(sent: &Sent) -> String {
    if sent.method == "MAIL" {
        return sent.target.clone();
    }
    let place = sent.target.rsplit('/').next().unwrap();
    let body = body(sent);
    let subject = match body.get("variables").unwrap_or(&body) {
        Value::Array(items) => items.iter().map(|it| it["id"].clone()).collect(),
        item => item["id"].clone(),
    };
    format!("{place} {}", subject.to_string().trim_matches('"'))
}

fn writes(mut sent: Vec<Sent>) -> Vec<Sent> {
    let is_query = |it: &Sent| {
        body(it)["query"]
            .as_str()
            .is_some_and(|it| it.starts_with("query"))
    };
    sent.retain(|it| it.method != "GET" && !is_query(it) && !is_alert(it));
    sent
}

/// Gives the names of the writes that `fulfil` makes from `/ship` on, for each of these orders.
pub fn shipping(orders: &[u64]) -> Vec<String> {
    let places = ["ship", "fulfillments.json", "Shipped", "end"];
    places.iter().flat_map(|it| each(it, orders)).collect()
}

/// Gives the names of one write to `place` for each of these ids.
pub fn each(place: &str, ids: &[impl ToString]) -> Vec<String> {
    let name = |id: &_| format!("{place} {}", ToString::to_string(id));
    ids.iter().map(name).collect()
}

impl Upgraded {
    /// Waits for these further writes. The destinations must then have had exactly those expected so far.
    #[track_caller]
    pub fn expect_writes(&mut self, further: &[Vec<String>]) {
        self.expected.extend(further.concat());
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut unexpected: Vec<_> =
                writes(self.destinations.sent()).iter().map(name).collect();
            let mut missing = self.expected.clone();
            missing.retain(|wanted| {
                let place = unexpected.iter().position(|it| it == wanted);
                place.map(|place| unexpected.remove(place)).is_none()
            });
            assert!(unexpected.is_empty(), "unexpected writes: {unexpected:?}");
            if missing.is_empty() {
                return self.assert_writes_continue_the_old_ones();
            }
            assert!(Instant::now() < deadline, "missing writes: {missing:?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until nothing more is on its way, and checks that no other write has come.
    #[track_caller]
    pub fn expect_no_more_writes(&mut self) {
        // This run is pending for as long as the one before it waits for its retry.
        let in_line = self.note("second in line");
        for token in ["admin", "second", "leaving"] {
            let api = self.client(token);
            until("the runs to settle", || {
                let busy = api.runs("status=pending,running");
                busy.iter()
                    .all(|it| id(it) == in_line && it["status"] == "pending")
            });
        }
        self.expect_writes(&[]);
    }

    fn assert_writes_continue_the_old_ones(&self) {
        let old = writes(self.fixture.sent.clone());
        let first = |wanted: &str| old.iter().find(|it| name(it) == wanted);
        for new in writes(self.destinations.sent()) {
            let name = name(&new);
            // A write that is tried again is the same write. The updates of one order share a name.
            if let Some(old) = first(&name).filter(|_| !name.starts_with("updates ")) {
                assert_eq!((&new.body, &new.key), (&old.body, &old.key), "{name}");
            }
            // These later writes repeat the values that a script had read, drawn or been given before the kill.
            for (later, earlier) in [("end ", "begin "), ("print-label ", "order-label ")] {
                if let Some(order) = name.strip_prefix(later)
                    && let Some(old) = first(&format!("{earlier}{order}"))
                {
                    assert_eq!(new.body, old.body, "{name}");
                }
            }
        }
    }
}
