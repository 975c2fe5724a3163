//! What expires, what stays, and for how long.

mod events;
mod runs;
mod slips;

use crate::harness::{App, Database, Delivery, text, until};

/// With a forward `app`, and the default retention of 30 days.
fn forwarding(database: Database, settings: &str) -> App {
    App::with_clock(database, &App::forward("app", settings), &[])
}

/// Gives the ids of the delivery's run and of its event, once the run has `status`.
fn ended(app: &App, delivery: &Delivery, status: &str) -> (String, String) {
    let run = app.start(delivery);
    let event = text(&app.wait_for(&run, status)["eventId"]).to_owned();
    (run, event)
}

fn wait_until_gone(app: &App, run: &str) {
    let path = format!("/api/runs/{run}");
    until("the run to expire", || app.get(&path).status == 404);
}

fn wait_until_expired(app: &App, event: &str) {
    let path = format!("/api/events/{event}");
    until("the event to expire", || {
        app.get(&path).ok()["expired"] == true
    });
}

fn wait_until_forgotten(app: &App, event: &str) {
    let path = format!("/api/events/{event}");
    until("the event's row to go", || app.get(&path).status == 404);
}

fn has_payload(app: &App, event: &str) -> bool {
    app.get(&format!("/api/events/{event}/body")).status == 200
}
