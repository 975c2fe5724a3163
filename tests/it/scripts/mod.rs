//! Scripts, their journal, and rehearsals.

mod calls;
mod changed_code;
mod egress;
mod email;
mod examples;
mod failures;
mod hostile;
mod http;
mod limits;
pub mod mailbox;
mod odd_data;
mod rehearsals;
mod retries;
mod secrets;
mod shopify;
mod steps;
mod tester;
mod unknown_outcomes;

use serde_json::{Value, json};

use crate::harness::{App, Database, Delivery, id, text};

/// The file of the hook `main`.
const MAIN: &str = "hooks/main.ts";
const SOON: &str = r#"retry = ["20ms", "20ms", "20ms"]"#;
const IN_AN_HOUR: &str = r#"retry = ["1h", "1h"]"#;

/// A hook whose `body` begins on line 2. `post(path, body)` and `get(path)` go to the receiver.
fn script(body: &str) -> String {
    let shorthands = r#"
        const post = (path, body, options) => ctx.http.post("${RECEIVER}" + path, body, options),
              get = (path, options) => ctx.http.get("${RECEIVER}" + path, options);"#;
    let shorthands = shorthands.replace('\n', "");
    format!("export default async function (event, ctx) {{{shorthands}\n{body}\n}}\n")
}

/// An app whose hook `main` runs `body`. `settings` may go on with further tables.
fn serve(database: Database, settings: &str, body: &str) -> App {
    App::serve(
        database,
        &App::script("main", settings),
        &[(MAIN, &script(body))],
    )
}

/// The table of a hook that has no source, and so runs only when it is asked to.
fn callable(name: &str, settings: &str) -> String {
    format!("[hooks.{name}]\nscript = \"hooks/{name}.ts\"\n{settings}\n")
}

/// The table that points `ctx.shopify` at the receiver.
fn shop(credentials: &str) -> String {
    let table = r#"[sources.shop.accounts."acme.myshopify.com"]"#;
    format!("{table}\nbase_url = \"${{RECEIVER}}\"\napi_version = \"2026-10\"\n{credentials}\n")
}

const GRAPHQL: &str = "/admin/api/2026-10/graphql.json";
const STATIC_TOKEN: &str = r#"access_token = "shpat_static""#;

trait Scripted {
    /// Delivers an order with this body, and gives the id of its run.
    fn begin(&self, data: Value) -> String;
    /// Delivers an order with this body, and gives its run once that has `status`.
    fn play(&self, data: Value, status: &str) -> Value;
    /// Starts a run through the API, and gives its id.
    fn ask(&self, hook: &str, data: Value) -> String;
    /// Retries by hand, and gives the run once that attempt has ended with `status`.
    fn retried(&self, run: &Value, options: Value, status: &str) -> Value;
    fn replayed(&self, run: &Value, options: Value, status: &str) -> Value;
    /// The path of each request so far.
    fn paths(&self) -> Vec<String>;
    fn bodies(&self, prefix: &str) -> Vec<Value>;
    fn keys(&self, prefix: &str) -> Vec<String>;
}

impl Scripted for App {
    fn begin(&self, data: Value) -> String {
        self.start(&Delivery::new("orders/create", data.to_string()))
    }

    #[track_caller]
    fn play(&self, data: Value, status: &str) -> Value {
        self.wait_for(&self.begin(data), status)
    }

    fn ask(&self, hook: &str, data: Value) -> String {
        let request = json!({ "type": "asked", "data": data });
        id(&self.post(&format!("/api/hooks/{hook}/runs"), request).ok()).to_owned()
    }

    #[track_caller]
    fn retried(&self, run: &Value, options: Value, status: &str) -> Value {
        self.retry(id(run), options).ok();
        self.wait_for_attempt(id(run), run["attempt"].as_u64().unwrap() + 1);
        self.wait_for(id(run), status)
    }

    #[track_caller]
    fn replayed(&self, run: &Value, options: Value, status: &str) -> Value {
        self.wait_for(id(&self.replay(id(run), options).ok()), status)
    }

    fn paths(&self) -> Vec<String> {
        self.receiver
            .requests("/")
            .into_iter()
            .map(|it| it.path)
            .collect()
    }

    fn bodies(&self, prefix: &str) -> Vec<Value> {
        self.receiver
            .requests(prefix)
            .iter()
            .map(|it| it.json())
            .collect()
    }

    fn keys(&self, prefix: &str) -> Vec<String> {
        let requests = self.receiver.requests(prefix);
        requests
            .iter()
            .map(|it| it.header("idempotency-key").to_owned())
            .collect()
    }
}

/// One field of each item of a list.
#[track_caller]
fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[track_caller]
fn assert_error(run: &Value, code: &str, words: &str) {
    assert_eq!(run["error"]["code"], code, "{:#}", run["error"]);
    assert!(
        text(&run["error"]["message"]).contains(words),
        "{:#}",
        run["error"]
    );
}
