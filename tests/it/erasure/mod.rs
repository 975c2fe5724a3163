//! Erasure: by the API, by the command, by Shopify, and against hooks that are running.

mod copies;
mod races;
mod redaction;
mod requests;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Answer, App, Database, Delivery, id};

const SHOP: &str = "acme.myshopify.com";
const OTHER_SHOP: &str = "other.myshopify.com";

/// A script in which `who` is the payload's marker, and `post(path, body)` goes to the receiver.
fn script(body: &str) -> String {
    format!(
        r#"export default async function (event, ctx) {{
            const who = event.data.who;
            const post = (path, body) => ctx.http.post("${{RECEIVER}}" + path, body);
            {body}
        }}"#
    )
}

/// An app whose hook `main` runs `main`, and may call the hook `child`.
fn family(database: Database, main: &str, child: &str) -> App {
    let config = App::script("main", "retry = []")
        + "[hooks.child]\nscript = \"hooks/child.ts\"\nretry = []\n";
    let (main, child) = (script(main), script(child));
    let files = [("hooks/main.ts", &*main), ("hooks/child.ts", &*child)];
    App::serve(database, &config, &files)
}

/// Text that is found nowhere else.
fn marker() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn order(id: u64, who: &str) -> Delivery {
    Delivery::new("orders/create", json!({ "id": id, "who": who }).to_string())
}

fn from(shop: &str, delivery: Delivery) -> Delivery {
    delivery.header("x-shopify-shop-domain", shop)
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

trait Erasing {
    fn erase_event(&self, event: &str) -> Answer;
    fn erase(&self, request: Value) -> Value;
    fn is_erased(&self, event: &str) -> bool;
    /// The database, and every other file that the server has made.
    fn files(&self) -> Vec<u8>;
    /// Every list, with each of its runs and events.
    fn answers(&self) -> Vec<u8>;
    fn assert_gone(&self, marker: &str);
}

impl Erasing for App {
    fn erase_event(&self, event: &str) -> Answer {
        self.send(self.authorized("DELETE", &format!("/api/events/{event}")))
    }

    #[track_caller]
    fn erase(&self, request: Value) -> Value {
        self.post("/api/erasures", request).ok()
    }

    fn is_erased(&self, event: &str) -> bool {
        self.get(&format!("/api/events/{event}")).ok()["erased"] == true
    }

    fn files(&self) -> Vec<u8> {
        let files = fs::read_dir(self.folder.path.join(".rehook")).unwrap();
        let files = files.flat_map(|file| fs::read(file.unwrap().path()));
        let database = self.postgres.iter().map(|it| it.contents());
        files.chain(database).collect::<Vec<_>>().concat()
    }

    fn answers(&self) -> Vec<u8> {
        let lists = "runs events batches recoveries audit alerts hooks hooks/main/error-groups sources/shop/quarantine";
        let mut paths: Vec<String> = lists.split(' ').map(str::to_owned).collect();
        paths.extend(self.runs("").iter().map(|run| format!("runs/{}", id(run))));
        for event in self.list("/api/events", "") {
            paths.extend(["", "/body"].map(|part| format!("events/{}{part}", id(&event))));
        }
        let bodies = paths.iter().map(|it| self.get(&format!("/api/{it}")).body);
        bodies.collect::<Vec<_>>().concat()
    }

    #[track_caller]
    fn assert_gone(&self, marker: &str) {
        assert!(!holds(&self.files(), marker.as_bytes()), "it is in a file");
        let is_told = holds(&self.answers(), marker.as_bytes());
        assert!(!is_told, "it is in an answer");
    }
}
