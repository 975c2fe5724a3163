//! Tag an order, send an email, and then the warehouse fails: `examples/hooks/fulfil.ts`.

use serde_json::{Value, json};

use super::mailbox::Mailbox;
use super::{GRAPHQL, IN_AN_HOUR, MAIN, SOON, STATIC_TOKEN, Scripted, assert_error, each, shop};
use crate::harness::{App, Database, Reply, id, on_both_databases, text};

on_both_databases!(
    automatic_retries_end_with_one_tag_and_one_email,
    a_manual_retry_ends_with_one_tag_and_one_email,
    a_retry_after_kill_9_ends_with_one_tag_and_one_email,
    kill_9_during_a_write_leaves_it_to_a_person_and_repeats_no_other,
    a_full_replay_does_all_three_again_with_new_keys,
    skip_completed_sends_only_the_write_that_failed,
);

struct Shop {
    app: App,
    mailbox: Mailbox,
}

impl Shop {
    fn open(database: Database, retry: &str, warehouse: impl IntoIterator<Item = Reply>) -> Self {
        let mailbox = Mailbox::start();
        let hook = App::script(
            "main",
            &format!("{retry}\nenv = {{ WAREHOUSE = \"${{RECEIVER}}\" }}"),
        );
        let config = [hook, shop(STATIC_TOKEN), mailbox.config()].concat();
        let files = [(MAIN, include_str!("../../../examples/hooks/fulfil.ts"))];
        let app = App::serve(database, &config, &files);
        app.receiver.answer(
            GRAPHQL,
            Reply::json(json!({ "data": { "tagsAdd": { "userErrors": [] } } })),
        );
        app.receiver.answer_in_turn("/shipments", warehouse);
        Self { app, mailbox }
    }

    /// Tags, emails and shipments.
    fn counts(&self) -> [usize; 3] {
        let count = |path| self.app.receiver.requests(path).len();
        [
            count(GRAPHQL),
            self.mailbox.mails().len(),
            count("/shipments"),
        ]
    }

    /// Also checks that each shipment had the one key, and the reference that was emailed.
    #[track_caller]
    fn assert_once(&self, run: &Value, shipments: usize) {
        assert_eq!(self.counts(), [1, 1, shipments]);
        let reference = text(&run["output"]["reference"]);
        assert_eq!(self.mailbox.mails()[0].body.trim(), reference);
        let (bodies, keys) = (self.app.bodies("/shipments"), self.app.keys("/shipments"));
        assert_eq!(
            bodies,
            vec![json!({ "order": 1, "reference": reference }); shipments]
        );
        assert_eq!(keys, vec![keys[0].clone(); shipments]);
        assert_ne!(keys[0], self.app.keys(GRAPHQL)[0]);
    }
}

fn order() -> Value {
    json!({ "id": 1, "email": "ann@customer.test" })
}

fn automatic_retries_end_with_one_tag_and_one_email(database: Database) {
    let limited = Reply::status(429).header("retry-after", "0.1");
    let shop = Shop::open(
        database,
        SOON,
        [limited, Reply::status(503), Reply::status(503)],
    );
    let run = shop.app.play(order(), "succeeded");
    shop.assert_once(&run, 4);
    assert_eq!(
        each(&run["attempts"], "status"),
        json!(["failed", "failed", "failed", "succeeded"])
    );
    assert_eq!(
        (&run["usage"], &run["hasFailedActions"]),
        (&json!(6), &json!(false))
    );
}

fn a_manual_retry_ends_with_one_tag_and_one_email(database: Database) {
    let shop = Shop::open(
        database,
        "retry = []\nrate_limit_handling = false",
        [429, 503].map(Reply::status),
    );
    let run = shop.app.play(order(), "failed");
    let run = shop.app.retried(&run, json!({}), "failed");
    shop.assert_once(&shop.app.retried(&run, json!({}), "succeeded"), 3);
}

fn a_retry_after_kill_9_ends_with_one_tag_and_one_email(database: Database) {
    let mut shop = Shop::open(database, IN_AN_HOUR, [Reply::status(503)]);
    let run = shop.app.play(order(), "scheduled_retry");
    shop.app.kill();
    shop.app.restart();
    let run = shop.app.retried(&run, json!({}), "succeeded");
    shop.assert_once(&run, 2);
    assert_eq!(run["nextAttemptAt"], Value::Null);
}

fn kill_9_during_a_write_leaves_it_to_a_person_and_repeats_no_other(database: Database) {
    let mut shop = Shop::open(database, SOON, [Reply::ok().held()]);
    let run = shop.app.begin(order());
    shop.app.receiver.wait_for("/shipments", 1);
    shop.app.kill();
    shop.app.restart();
    let run = shop.app.wait_for(&run, "failed");
    assert_error(&run, "outcome_unknown", "/shipments");
    assert_eq!(
        each(&run["actions"], "status"),
        json!(["completed", "completed", "unknown"])
    );
    assert_eq!(shop.counts(), [1, 1, 1]);
    shop.assert_once(&shop.app.retried(&run, json!({}), "succeeded"), 2);
}

fn a_full_replay_does_all_three_again_with_new_keys(database: Database) {
    let shop = Shop::open(database, "retry = []", [Reply::status(503)]);
    let run = shop.app.play(order(), "failed");
    shop.app.replayed(&run, json!({}), "succeeded");
    assert_eq!(shop.counts(), [2, 2, 2]);
    let (bodies, keys) = (shop.app.bodies("/shipments"), shop.app.keys("/shipments"));
    assert!(bodies[0] != bodies[1] && keys[0] != keys[1]);
    assert_eq!(shop.app.run(id(&run))["actions"], run["actions"]);
}

fn skip_completed_sends_only_the_write_that_failed(database: Database) {
    let shop = Shop::open(database, "retry = []", [503, 503].map(Reply::status));
    let skipping = || json!({ "skipCompleted": true });
    let run = shop.app.play(order(), "failed");
    let run = shop.app.replayed(&run, skipping(), "failed");
    let run = shop.app.replayed(&run, skipping(), "succeeded");
    shop.assert_once(&run, 3);
    assert_eq!(each(&run["actions"], "reused"), json!([true, true, false]));
    let run = shop.app.replayed(&run, skipping(), "succeeded");
    shop.assert_once(&run, 3);
    assert_eq!(run["usage"], 0);
}
