//! GitHub's list of a hook's deliveries.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    ADDRESS, Mishaps, TOKEN, alert, assert_fails, assert_recovers, hmac, parameters, reconcile,
    soon, start,
};
use crate::harness::{App, Database, Delivery, Reply, on_both_databases, sorted};

const HOOK: &str = "repos/acme/shop/hooks/1";
const DELIVERIES: &str = "/api/repos/acme/shop/hooks/1/deliveries";
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone)]
struct Attempt {
    /// Too large for a double.
    id: u64,
    issue: u64,
    at: Timestamp,
    is_redelivery: bool,
    content_type: &'static str,
}

impl Attempt {
    fn guid(&self) -> String {
        format!("00000000-0000-4000-8000-{:012}", self.issue)
    }

    fn payload(&self) -> String {
        json!({ "action": "opened", "issue": { "id": self.issue, "title": "a&b +c" } }).to_string()
    }

    fn delivery(&self) -> Delivery {
        let bare = Delivery {
            source: "pay".into(),
            headers: Vec::new(),
            body: self.payload().into(),
        };
        let signature = format!("sha256={}", hmac(&bare.body));
        bare.header("x-hub-signature-256", &signature)
            .header("x-github-event", "issues")
            .header("x-github-delivery", &self.guid())
    }

    fn row(&self) -> serde_json::Value {
        json!({
            "id": self.id, "guid": self.guid(), "delivered_at": self.at.to_string(), "redelivery": self.is_redelivery,
            "status": "OK", "status_code": 200, "event": "issues", "action": "opened",
        })
    }

    fn detail(&self) -> Reply {
        let headers = json!({
            "X-GitHub-Delivery": self.guid(), "X-GitHub-Event": "issues", "X-GitHub-Hook-ID": "1",
            "X-Hub-Signature": "sha1=00", "X-Hub-Signature-256": "sha256=00", "content-type": self.content_type,
        });
        let mut detail = self.row();
        let payload: serde_json::Value = serde_json::from_str(&self.payload()).unwrap();
        detail["request"] = json!({ "headers": headers, "payload": payload });
        Reply::json(detail)
    }
}

/// Oldest first, a second apart.
fn attempts(from: Timestamp, issues: std::ops::Range<u64>) -> Vec<Attempt> {
    let attempt = |issue| Attempt {
        id: (1 << 62) + issue,
        issue,
        at: from + SignedDuration::from_secs(issue as i64),
        is_redelivery: false,
        content_type: "application/json",
    };
    issues.map(attempt).collect()
}

fn serve_hook(app: &App, is_active: bool, url: &str) {
    let hook = json!({ "active": is_active, "config": { "url": url } });
    app.receiver
        .answer(&format!("/api/{HOOK}"), Reply::json(hook));
}

fn serve(app: &App, attempts: &[Attempt]) -> Mishaps {
    serve_hook(app, true, ADDRESS);
    for attempt in attempts {
        app.receiver
            .answer(&format!("{DELIVERIES}/{}", attempt.id), attempt.detail());
    }
    let (attempts, mishaps) = (attempts.to_vec(), Mishaps::default());
    let (due, url) = (mishaps.clone(), app.receiver.url.clone());
    app.receiver.answer_with(DELIVERIES, move |request| {
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return Reply::status(401);
        }
        let number = |name| {
            parameters(&request.path, name)
                .pop()
                .map(|it| it.parse().unwrap())
        };
        let (skipped, size) = (
            number("cursor").unwrap_or(0),
            number("per_page").unwrap_or(30).min(100),
        );
        let rows = attempts.iter().rev().skip(skipped).take(size);
        let (mut page, next) = (
            Reply::json(rows.map(Attempt::row).collect()),
            skipped + size,
        );
        if next < attempts.len() {
            page = page.header(
                "link",
                &format!("<{url}{DELIVERIES}?cursor={next}>; rel=\"next\""),
            );
        }
        due.next().unwrap_or(page)
    });
    mishaps
}

#[track_caller]
fn assert_each_forwarded_once(app: &App, attempts: &[Attempt]) {
    let forwards = app.receiver.requests("/app");
    for forward in &forwards {
        let signature = format!("sha256={}", hmac(&forward.body));
        assert_eq!(forward.header("x-hub-signature-256"), signature);
        assert_eq!(forward.header("x-github-event"), "issues");
    }
    let guids = forwards.iter().map(|it| it.header("x-github-delivery"));
    assert_eq!(
        sorted(guids.collect()),
        Vec::from_iter(attempts.iter().map(Attempt::guid))
    );
}

fn missed_deliveries_are_recovered_once_with_their_guids(database: Database) {
    let app = start(database, "github", &[HOOK]);
    let first = soon(&app);
    let history = attempts(first - SignedDuration::from_hours(5), 1_000..1_300);
    let recent = attempts(first, 0..150);
    for attempt in recent.iter().filter(|it| it.issue % 30 != 0) {
        app.deliver(&attempt.delivery());
    }
    let again = [&recent[30], &history[0]].map(|original| Attempt {
        id: original.issue,
        at: recent[149].at,
        is_redelivery: true,
        ..original.clone()
    });
    let spent = Reply::status(403).header("x-ratelimit-remaining", "0");
    serve(&app, &[&history[..], &recent, &again].concat()).set([
        Some(Reply::status(429).header("retry-after", "0")),
        None,
        Some(spent.header("x-ratelimit-reset", "1")),
    ]);
    assert_recovers(&app, 5);
    // Two pages of the five, and two mishaps.
    assert_eq!(app.receiver.requests(&format!("{DELIVERIES}?")).len(), 4);
    assert_eq!(
        app.count(&format!("account={HOOK}&type=issues.opened")),
        150
    );
    assert_eq!(app.offer(&recent[30].delivery()).ok()["duplicate"], true);
    assert_recovers(&app, 0);
    assert_each_forwarded_once(&app, &recent);
}

fn a_spent_rate_limit_or_a_revoked_token_leaves_the_rest_to_the_next_scan(database: Database) {
    let app = start(database, "github", &[HOOK]);
    let missed = attempts(soon(&app), 0..3);
    let mishaps = serve(&app, &missed);
    let reset = (Timestamp::now().as_second() + 3_000).to_string();
    let spent = Reply::status(403).header("x-ratelimit-remaining", "0");
    mishaps.set([Some(spent.header("x-ratelimit-reset", &reset))]);
    assert_fails(&app, "rate_limited");
    let last = format!("{DELIVERIES}/{}", missed[2].id);
    app.receiver
        .answer_in_turn(&last, [Reply::status(401), missed[2].detail()]);
    assert_fails(&app, "unauthorized");
    assert_eq!(reconcile(&app)["errors"], json!([]));
    assert_each_forwarded_once(&app, &missed);
}

fn a_hook_that_sends_forms_is_recovered_as_a_form(database: Database) {
    let app = start(database, "github", &[HOOK]);
    let mut missed = attempts(soon(&app), 0..1);
    missed[0].content_type = FORM;
    serve(&app, &missed);
    assert_recovers(&app, 1);
    assert_each_forwarded_once(&app, &missed);
    let forward = &app.receiver.requests("/app")[0];
    assert_eq!(forward.header("content-type"), FORM);
    assert_eq!(forward.header("x-hub-signature").len(), "sha1=".len() + 40);
    let query = format!("/?{}", str::from_utf8(&forward.body).unwrap());
    assert_eq!(parameters(&query, "payload"), [missed[0].payload()]);
    assert_eq!(app.count("type=issues.opened"), 1);
}

fn an_inactive_or_misdirected_hook_is_an_alert(database: Database) {
    let app = start(database, "github", &[HOOK]);
    serve(&app, &attempts(soon(&app), 0..0));
    let found = |is_active, url| {
        serve_hook(&app, is_active, url);
        reconcile(&app);
        alert(&app, "subscription_missing")
    };
    assert!(found(false, ADDRESS).unwrap().contains("not active"));
    assert!(
        found(true, "https://old.example.com")
            .unwrap()
            .contains(ADDRESS)
    );
    assert_eq!(found(true, ADDRESS), None);
}

fn an_account_that_is_no_hooks_path_is_never_asked_for(database: Database) {
    let app = start(database, "github", &["acme/shop"]);
    soon(&app);
    assert_fails(&app, "invalid_account");
    assert!(app.receiver.requests("/api").is_empty());
}

on_both_databases!(
    missed_deliveries_are_recovered_once_with_their_guids,
    a_spent_rate_limit_or_a_revoked_token_leaves_the_rest_to_the_next_scan,
    a_hook_that_sends_forms_is_recovered_as_a_form,
    an_inactive_or_misdirected_hook_is_an_alert,
    an_account_that_is_no_hooks_path_is_never_asked_for,
);
