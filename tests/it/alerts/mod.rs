//! Alerts: when each kind opens and clears, and how they are told.

mod kinds;
mod telling;

use std::ops::Deref;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{App, Database, MINUTE, text, until};
use crate::scripts::mailbox::Mailbox;

/// Like Slack's, the address holds its secret in its path.
const ALERT_PATH: &str = "/alerts/T0/s3cr3tpath";

/// An app that tells its alerts by webhook and by email.
struct Watched {
    app: App,
    mailbox: Mailbox,
}

impl Deref for Watched {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

/// `config` follows the `[alerts]` table, so it may begin with more of its keys.
fn with_alerts(mailbox: &Mailbox, config: &str) -> String {
    let alerts = format!("url = \"${{RECEIVER}}{ALERT_PATH}\"\nemail = \"ops@shop.test\"");
    // However full this machine's disk is, it is no test's business but one's.
    let disk = match config.contains("min_free_disk") {
        true => "",
        false => "min_free_disk = \"0B\"",
    };
    format!("{}\n[alerts]\n{alerts}\n{disk}\n{config}", mailbox.config())
}

impl Watched {
    fn start(database: Database, config: &str) -> Self {
        let mailbox = Mailbox::start();
        let app = App::with_clock(database, &with_alerts(&mailbox, config), &[]);
        Self { app, mailbox }
    }

    fn reconfigure(&self, config: &str) {
        self.configure(&with_alerts(&self.mailbox, config));
    }

    /// Moves the time on in steps until `is_so`.
    fn pass_until(&self, what: &str, step: Duration, is_so: impl Fn() -> bool) {
        until(what, || {
            let is_so = is_so();
            if !is_so {
                self.advance(step);
                std::thread::sleep(Duration::from_millis(80));
            }
            is_so
        });
    }

    fn alerts(&self, kind: &str) -> Vec<Value> {
        let mut alerts = self.list("/api/alerts", "");
        alerts.retain(|alert| alert["kind"] == kind);
        alerts
    }

    fn posts(&self, kind: &str) -> Vec<Value> {
        let posts = self.receiver.requests(ALERT_PATH).into_iter();
        let posts = posts.map(|request| request.json());
        posts.filter(|post| post["kind"] == kind).collect()
    }

    fn subjects(&self, kind: &str) -> Vec<String> {
        let mails = self.mailbox.mails();
        let subjects = mails.iter().filter_map(|mail| mail.header("Subject"));
        let subjects = subjects.filter(|subject| subject.contains(kind));
        subjects.map(str::to_owned).collect()
    }

    fn has_told(&self, kind: &str, count: usize) -> bool {
        self.posts(kind).len() >= count && self.subjects(kind).len() >= count
    }

    /// Waits for the alert to be told both ways, and gives the webhook's text.
    fn opens(&self, kind: &str) -> String {
        let step = Duration::from_secs(10);
        self.pass_until(&format!("{kind} to open"), step, || self.has_told(kind, 1));
        assert_eq!(self.alerts(kind)[0]["state"], "open");
        text(&self.posts(kind)[0]["text"]).to_owned()
    }

    /// Waits for it to clear, and checks that it was one alert, told twice in all.
    fn clears(&self, kind: &str, subject: &str) {
        let what = format!("{kind} to clear");
        self.pass_until(&what, MINUTE, || self.has_told(kind, 2));
        let (alerts, posts) = (self.alerts(kind), self.posts(kind));
        assert_eq!(alerts.len(), 1, "{alerts:#?}");
        assert_eq!(alerts[0]["state"], "cleared");
        let states: Vec<_> = posts.iter().map(|post| text(&post["state"])).collect();
        assert_eq!(states, ["open", "cleared"]);
        assert_eq!(posts[1]["alerts"][0]["id"], alerts[0]["id"]);
        let titles = ["alert", "cleared"].map(|it| format!("Rehook {it}: {kind} ({subject})"));
        assert_eq!(self.subjects(kind), titles);
    }
}
