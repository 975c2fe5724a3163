//! Sources that ask an API for its items.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{
    App, Database, Delivery, HOUR, MINUTE, Reply, id, on_both_databases, sorted, text, time, until,
};

const PAGE: usize = 3;
const PAGED: &str = "next = \"/next\"";

/// Items as `(id, updated)`, oldest first.
#[derive(Clone, Default)]
struct Crm {
    items: Arc<Mutex<Vec<(u64, u64)>>>,
    /// The request for the page at this offset gets this instead, once.
    mishap: Arc<Mutex<Option<(usize, Reply)>>>,
}

impl Crm {
    fn add(&self, items: &[(u64, u64)]) {
        self.items.lock().unwrap().extend(items);
    }

    /// "Since" means "after" here.
    fn answer(&self, path: &str) -> Reply {
        let url = url::Url::parse(&format!("http://crm{path}")).unwrap();
        let number = |name| {
            url.query_pairs()
                .find(|(key, _)| key == name)
                .and_then(|(_, value)| value.parse().ok())
                .unwrap_or(0)
        };
        let (since, offset) = (number("since"), number("offset") as usize);
        if let Some((_, reply)) = self.mishap.lock().unwrap().take_if(|(at, _)| *at == offset) {
            return reply;
        }
        let items = self.items.lock().unwrap();
        let rest: Vec<_> = items
            .iter()
            .filter(|(_, updated)| *updated > since)
            .skip(offset)
            .collect();
        let page: Vec<_> = rest
            .iter()
            .take(PAGE)
            .map(|(id, updated)| json!({ "id": id, "updated": updated }))
            .collect();
        let next =
            (rest.len() > PAGE).then(|| format!("/crm?since={since}&offset={}", offset + PAGE));
        Reply::json(json!({ "data": page, "next": next }))
    }

    fn deploy(&self, app: &App, settings: &str) {
        let crm = self.clone();
        app.receiver
            .answer_with("/crm", move |request| crm.answer(&request.path));
        app.configure(&config(settings));
    }
}

fn config(settings: &str) -> String {
    let hook = App::forward("app", "").replace("\"shop\"", "\"crm\"");
    let source = r#"provider = "poller"
url = "${RECEIVER}/crm?since={cursor}"
headers = { X-Key = "crm-key" }
every = "1h"
items = "/data"
cursor = "/updated""#;
    format!("[sources.crm]\n{source}\n{settings}\n{hook}")
}

fn poller(app: &App) -> Value {
    app.get("/api/sources/crm").ok()["poller"].clone()
}

fn first_poll(app: &App) -> Value {
    until("the first poll", || !poller(app)["lastPoll"].is_null());
    poller(app)["lastPoll"].clone()
}

fn poll(app: &App) -> Value {
    app.post("/api/sources/crm/poll", json!({})).ok()
}

/// The ids of the items that have become events.
fn arrived(app: &App) -> Vec<u64> {
    sorted(
        app.list("/api/events", "source=crm")
            .iter()
            .map(|event| text(&event["resourceId"]).parse().unwrap())
            .collect(),
    )
}

fn each_new_item_or_version_is_one_event(database: Database) {
    let (app, crm) = (App::with_clock(database, "", &[]), Crm::default());
    crm.add(&[(820_982_911_946_154_508, 1), (2, 2), (3, 3), (4, 4)]);
    crm.deploy(&app, PAGED);
    assert_eq!(first_poll(&app)["events"], 4);
    assert_eq!(poll(&app)["events"], 0);
    crm.add(&[(2, 5)]);
    app.advance(HOUR);
    app.receiver.wait_for("/app", 5);
    assert_eq!(
        sorted(app.receiver.orders("/app")),
        [2, 2, 3, 4, 820_982_911_946_154_508]
    );
    assert_eq!(app.count("origin=poller&resourceId=2"), 2);
    assert_eq!(app.receiver.requests("/crm")[0].header("x-key"), "crm-key");
    app.rehook("poll crm").succeeds().says("Found 0 new items");
    app.rehook("sources").succeeds().says("up to 5");
    app.offer(&Delivery::order(1).to("crm"))
        .problem(404, "not_found");
    app.post("/api/sources/shop/poll", json!({}))
        .refused("not_a_poller");
}

fn items_that_share_a_cursor_value_across_a_page_boundary_all_arrive(database: Database) {
    for settings in [PAGED, ""] {
        let (app, crm) = (App::serve(database, "", &[]), Crm::default());
        crm.add(&[(1, 1), (2, 2), (3, 2), (4, 2), (5, 3), (6, 4), (7, 4)]);
        crm.deploy(&app, settings);
        first_poll(&app);
        crm.add(&[(8, 4)]);
        poll(&app);
        assert_eq!(arrived(&app), Vec::from_iter(1..=8), "{settings}");
    }
}

fn a_poller_killed_mid_page_loses_and_repeats_nothing(database: Database) {
    for (bulk, runs) in [(false, 10), (true, 1)] {
        let (mut app, crm) = (App::serve(database, "", &[]), Crm::default());
        crm.add(&Vec::from_iter((1..=10).map(|id| (id, id / 4 + 1))));
        *crm.mishap.lock().unwrap() = Some((2 * PAGE, Reply::ok().held()));
        crm.deploy(&app, &format!("{PAGED}\nbulk = {bulk}"));
        app.receiver.wait_for("/crm", 3);
        app.kill();
        app.restart();
        first_poll(&app);
        let bodies = app
            .list("/api/events", "")
            .into_iter()
            .map(|event| app.get(&format!("/api/events/{}/body", id(&event))).json());
        let items = bodies.flat_map(|body| body.as_array().cloned().unwrap_or(vec![body]));
        assert_eq!(
            sorted(items.map(|item| item["id"].as_u64().unwrap()).collect()),
            Vec::from_iter(1..=10)
        );
        assert_eq!(app.count(""), runs);
    }
}

fn a_replay_of_a_bulk_event_gets_all_its_items(database: Database) {
    let (app, crm) = (App::serve(database, "", &[]), Crm::default());
    crm.add(&[(1, 1), (2, 2), (3, 3), (4, 4)]);
    crm.deploy(&app, &format!("{PAGED}\nbulk = true"));
    first_poll(&app);
    assert_eq!(poll(&app)["events"], 0);
    app.settle();
    app.replay(id(&app.runs("")[0]), json!({})).ok();
    let sent = app.receiver.wait_for("/app", 2);
    assert_eq!(
        (sent[1].json().as_array().unwrap().len(), &sent[1].body),
        (4, &sent[0].body)
    );
}

fn a_forward_is_signed_under_the_events_id_with_a_secret_that_can_sign(database: Database) {
    let (app, crm) = (App::serve(database, "", &[]), Crm::default());
    crm.add(&[(1, 1)]);
    app.receiver
        .answer_with("/crm", move |request| crm.answer(&request.path));
    app.write(
        "rehook.toml",
        &(config("") + "signing_secret = \"not base64!\""),
    );
    app.rehook("check").exits(1).says("signing_secret");
    app.configure(&(config("") + "signing_secret = \"whsec_a2V5\""));
    let sent = app.receiver.wait_for("/app", 1).remove(0);
    assert_eq!(sent.header("webhook-id"), sent.header("rehook-event-id"));
}

fn every_link_header_is_read_and_a_key_in_the_path_is_never_shown(database: Database) {
    let app = App::serve(database, "", &[]);
    let first = Reply::json(json!({ "data": [{ "id": 1, "updated": 1 }] }));
    let first = first
        .header("link", "</start>; rel=first")
        .header("link", "</botK3Y/more>; rel=next");
    app.receiver.answer("/botK3Y", first);
    app.receiver.answer("/botK3Y/more", Reply::status(500));
    app.configure(&config("next = \"link\"").replace("/crm?", "/botK3Y?"));
    let error = first_poll(&app)["error"].clone();
    assert!(
        text(&error).contains("answered 500") && !text(&error).contains("K3Y"),
        "{error}"
    );
}

fn starting_now_emits_only_what_comes_later(database: Database) {
    let (app, crm) = (App::serve(database, "", &[]), Crm::default());
    crm.add(&[(1, 1), (2, 2), (3, 3), (4, 3)]);
    crm.deploy(&app, &format!("{PAGED}\nstart = \"now\""));
    assert_eq!(first_poll(&app)["events"], 0);
    crm.add(&[(5, 3), (6, 4)]);
    poll(&app);
    assert_eq!(arrived(&app), [5, 6]);
}

fn a_bad_page_is_shown_with_its_cause_and_the_cursor_stays_behind_it(database: Database) {
    let (app, crm) = (App::with_clock(database, "", &[]), Crm::default());
    crm.deploy(&app, PAGED);
    first_poll(&app);
    crm.add(&[(1, 1), (2, 2), (3, 3), (4, 4)]);
    let page =
        |next: &str| Reply::json(json!({ "data": [{ "id": 1, "updated": 1 }], "next": next }));
    for (reply, cause) in [
        (Reply::ok().body("<html>Please sign in</html>"), "is HTML"),
        (
            Reply::ok().body(r#"{"data": [{"id": 4, "upd"#),
            "is not JSON",
        ),
        (page("/crm?since=0&offset=3"), "does not advance"),
        (page("http://localhost:1/crm"), "another host"),
        (
            Reply::status(429).header("retry-after", "7200"),
            "answered 429",
        ),
    ] {
        *crm.mishap.lock().unwrap() = Some((PAGE, reply));
        let problem = app
            .post("/api/sources/crm/poll", json!({}))
            .problem(502, "poll_failed");
        assert!(text(&problem["detail"]).contains(cause), "{problem}");
        assert_eq!(
            (arrived(&app), &poller(&app)["cursor"]),
            (vec![1, 2, 3], &Value::Null)
        );
    }
    let state = poller(&app);
    let wait = time(&state["nextPollAt"])
        .duration_since(time(&state["lastPoll"]["at"]))
        .unsigned_abs();
    assert!(
        state["failures"] == 5 && (2 * HOUR..2 * HOUR + MINUTE).contains(&wait),
        "{state}"
    );
    app.rehook("sources").succeeds().says("5 failures in a row");
    app.advance(2 * HOUR);
    until("the next poll", || poller(&app)["failures"] == 0);
    assert_eq!(arrived(&app), [1, 2, 3, 4]);
}

fn an_api_that_ignores_the_cursor_is_neither_repeated_nor_hammered(database: Database) {
    let app = App::serve(database, "", &[]);
    let items: Vec<_> = (1..=10)
        .map(|id| json!({ "id": id, "updated": 7 }))
        .collect();
    app.receiver
        .answer("/crm", Reply::json(json!({ "data": items })));
    app.configure(&config(""));
    let (first, second) = (first_poll(&app), poll(&app));
    assert_eq!(
        (&first["requests"], &second["requests"], arrived(&app).len()),
        (&json!(3), &json!(2), 10)
    );
    assert!(text(&second["warning"]).contains("one cursor value"));
}

on_both_databases!(
    each_new_item_or_version_is_one_event,
    items_that_share_a_cursor_value_across_a_page_boundary_all_arrive,
    a_poller_killed_mid_page_loses_and_repeats_nothing,
    a_replay_of_a_bulk_event_gets_all_its_items,
    a_forward_is_signed_under_the_events_id_with_a_secret_that_can_sign,
    every_link_header_is_read_and_a_key_in_the_path_is_never_shown,
    starting_now_emits_only_what_comes_later,
    a_bad_page_is_shown_with_its_cause_and_the_cursor_stays_behind_it,
    an_api_that_ignores_the_cursor_is_neither_repeated_nor_hammered,
);
