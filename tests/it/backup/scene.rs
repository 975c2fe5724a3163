//! A server with work of every kind under way, and the loss of its store.

use std::fs;

use serde_json::json;

use super::rows::{self, Tables};
use crate::harness::{App, Database, Delivery, Reply, Scratch, id, text, until};

const SHIP: &str = r#"export default async function (event: any, ctx: any) {
  await ctx.http.post("${RECEIVER}/first", event.data);
  await ctx.http.get(`${RECEIVER}/gate/${event.data.id}`);
  await ctx.http.post("${RECEIVER}/second", event.data);
}"#;
pub const ODD: &[u8] = b"\0\xff\xfe not JSON \\u0000 \r\n\xf0\x9f\x93\xa6";

pub struct Scene {
    pub app: App,
    /// Its first write is in the journal, and it is executing.
    pub midway: String,
    /// A forward that awaits its retry.
    pub scheduled: String,
    /// Replays orders 1 to 3, and has sent one.
    pub batch: String,
    pub odd: Delivery,
    pub odd_event: String,
    pub token: String,
}

pub fn rows_of(app: &App) -> Tables {
    match &app.postgres {
        Some(database) => rows::of_postgres(&database.url),
        None => rows::of_sqlite(&app.sqlite_file()),
    }
}

/// Leaves a stopped app an empty store of this kind, no `.rehook/`, and its key as `kept.key`.
pub fn lose_store(app: &mut App, next: Database) {
    let key = app.folder.read(".rehook/secret.key");
    app.folder.write("kept.key", key);
    fs::remove_dir_all(app.folder.path.join(".rehook")).unwrap();
    app.postgres = (next == Database::Postgres).then(Scratch::create);
}

impl Scene {
    pub fn set(database: Database) -> Self {
        let config = App::script("ship", "topics = [\"orders/create\"]\ntimeout = \"5m\"")
            + &App::forward("app", "topics = [\"odd/*\"]\nretry = [\"1h\"]");
        let app = App::serve(database, &config, &[("hooks/ship.ts", SHIP)]);
        app.deliver_orders(1..=3);
        app.settle();
        let batch = app.start_batch("ship", json!({ "filter": {}, "rate": "1/h" }));
        until("a replay", || app.batch(&batch)["tally"]["succeeded"] == 1);

        app.receiver.answer("/app", Reply::status(500));
        let odd = Delivery::new("odd/bytes", ODD);
        let scheduled = app.start(&odd);
        let odd_event = text(&app.wait_for(&scheduled, "scheduled_retry")["eventId"]).to_owned();
        app.deliver(&Delivery::new("other/text", r#"{"id":"a\u0000'é\\ 📦"}"#));
        let refused = app.offer(&Delivery::order(9).signed_with("another secret"));
        assert_eq!(refused.status, 401);
        until("the quarantine", || {
            app.list("/api/sources/shop/quarantine", "").len() == 1
        });
        let token = app.post("/api/tokens", json!({ "name": "ci", "role": "viewer" }));

        app.receiver.forget();
        app.receiver.answer("/gate/4", Reply::ok().held());
        let midway = app.start(&Delivery::order(4));
        app.receiver.wait_for("/gate/4", 1);
        until("the first write's result", || {
            app.run(&midway)["actions"][0]["status"] == "completed"
        });
        Self {
            token: text(&token.ok()["token"]).to_owned(),
            app,
            midway,
            scheduled,
            batch,
            odd,
            odd_event,
        }
    }

    pub fn open_gate(&self) {
        self.app.receiver.answer("/gate/4", Reply::ok());
        self.app.receiver.release();
    }

    /// Bytes, receipts, secrets, tokens, the quarantine and a forward's retry.
    pub fn assert_records_survive(&self) {
        let app = &self.app;
        let body = app.get(&format!("/api/events/{}/body", self.odd_event));
        assert_eq!(body.body, ODD);
        let again = app.offer(&self.odd).ok();
        assert_eq!(
            (id(&again), &again["duplicate"]),
            (&*self.odd_event, &json!(true))
        );
        let viewed = app.send(app.request("GET", "/api/runs").bearer_auth(&self.token));
        assert_eq!(viewed.status, 200);
        assert_eq!(app.list("/api/sources/shop/quarantine", "").len(), 1);
        assert_eq!(app.run(&self.scheduled)["status"], "scheduled_retry");
    }

    pub fn assert_work_carries_on(&self) {
        let app = &self.app;
        app.wait_for(&self.midway, "succeeded");
        assert_eq!(app.receiver.orders("/first"), [4]);
        assert_eq!(app.receiver.orders("/second"), [4]);
        let batch = app.batch(&self.batch);
        assert_eq!(
            (&batch["state"], &batch["tally"]["queued"]),
            (&json!("running"), &json!(2))
        );
        self.assert_records_survive();
    }
}
