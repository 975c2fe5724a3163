//! The alerts' webhook hears of each change once, whether it came before the upgrade or after it.

use std::time::Duration;

use serde_json::Value;

use super::destinations::Sent;
use super::opening::Upgraded;
use crate::harness::{id, text, until};

/// Gives the id and the state of each alert in these messages.
fn told(sent: &[Sent]) -> Vec<String> {
    let mut told = Vec::new();
    for message in sent.iter().filter(|it| it.target == "/alerts") {
        let message: Value = serde_json::from_str(&message.body).unwrap();
        let state = text(&message["state"]);
        let alerts = message["alerts"].as_array().unwrap();
        told.extend(alerts.iter().map(|it| format!("{} {state}", id(it))));
    }
    told
}

pub fn only_the_untold_are_told(server: &Upgraded) {
    let mut answers = server.fixture.answers.iter();
    let alerts = &answers.find(|it| it.path == "/api/alerts").unwrap().answer;
    let alerts = alerts["items"].as_array().unwrap().iter();
    let refused = alerts.filter(|it| !it["sendError"].is_null());
    let refused: Vec<_> = refused.map(id).collect();
    let mut accepted = told(&server.fixture.sent);
    accepted.retain(|it| !refused.iter().any(|id| it.starts_with(id)));
    assert!(!refused.is_empty() && !accepted.is_empty());

    let told_now = || told(&server.destinations.sent());
    until("the refused alerts to be told", || {
        // The webhook rests between messages.
        server.clock.advance(Duration::from_secs(5));
        let told = told_now();
        refused
            .iter()
            .all(|id| told.iter().any(|it| it.starts_with(id)))
    });
    let mut repeated = told_now();
    repeated.retain(|it| accepted.contains(it));
    assert!(repeated.is_empty(), "told again: {repeated:?}");
}
