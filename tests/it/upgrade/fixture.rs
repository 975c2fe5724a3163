//! The files of one fixture. The program that makes fixtures shares this module.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::destinations::Sent;
use crate::harness::{Api, Delivery};

const RECORD: &str = "record.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
    Backup,
}

impl Kind {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::Backup => "backup",
        }
    }
}

/// What was known of a store, from outside, when its server was killed.
#[derive(Default, Serialize, Deserialize)]
pub struct Fixture {
    pub made_by: String,
    /// The port of the destinations, which the store's settings and journals name.
    pub port: u16,
    pub started_at: Timestamp,
    pub killed_at: Timestamp,
    /// Ids and tokens, by name.
    pub notes: BTreeMap<String, String>,
    pub sent: Vec<Sent>,
    pub answers: Vec<Recorded>,
}

impl Fixture {
    pub fn read(folder: &Path) -> Self {
        serde_json::from_slice(&unpack(folder, RECORD)).unwrap()
    }

    #[allow(dead_code, reason = "the program that makes fixtures uses it")]
    pub fn write(&self, folder: &Path) {
        pack(folder, RECORD, &serde_json::to_vec_pretty(self).unwrap());
    }

    #[track_caller]
    pub fn note(&self, name: &str) -> &str {
        let note = self.notes.get(name);
        note.unwrap_or_else(|| panic!("the fixture has no note of {name:?}"))
    }

    /// Gives a client of `server` that has the token noted as `<name> token`.
    pub fn client(&self, server: &Api, name: &str) -> Api {
        let mut client = server.clone();
        client.token = self.note(&format!("{name} token")).to_owned();
        client
    }

    /// Gives the Unix time of the invoices that Stripe lists: just after its accounts were first seen.
    pub fn invoiced_at(&self) -> i64 {
        self.started_at.as_second() + 1
    }
}

/// One request to the API, with its answer.
#[derive(Serialize, Deserialize)]
pub struct Recorded {
    /// Without one, the instance's admin asks.
    token: Option<String>,
    pub path: String,
    /// With one, the request is a POST.
    request: Option<Value>,
    pub status: u16,
    pub answer: Value,
}

impl Recorded {
    pub fn ask(server: &Api, token: Option<String>, path: &str, request: Option<Value>) -> Self {
        let mut api = server.clone();
        api.token = token.clone().unwrap_or(api.token);
        let reply = match &request {
            Some(request) => api.post(path, request.clone()),
            None => api.get(path),
        };
        let answer = match path.ends_with("/body") && reply.status == 200 {
            true => json!(reply.body.escape_ascii().to_string()),
            false => without_the_present(path, reply.json()),
        };
        Self {
            token,
            path: path.to_owned(),
            request,
            status: reply.status,
            answer,
        }
    }

    pub fn ask_again(&self, server: &Api) -> Self {
        Self::ask(server, self.token.clone(), &self.path, self.request.clone())
    }
}

/// Removes the parts of an answer that tell when it was asked for.
fn without_the_present(path: &str, mut answer: Value) -> Value {
    if path.ends_with("/preview") {
        answer.as_object_mut().unwrap().remove("asOf");
    }
    if path.starts_with("/api/stats") {
        let total = answer["total"].as_object_mut().unwrap();
        total.retain(|name, _| name != "from" && name != "to");
        let intervals = answer["intervals"].as_array_mut().unwrap();
        intervals.retain(|it| it["events"] != 0 || it["runs"] != 0);
    }
    if path.contains("/reconciliations") {
        let reconciliations = match answer.get("items") {
            Some(_) => answer["items"].as_array_mut().unwrap().as_mut_slice(),
            None => std::slice::from_mut(&mut answer),
        };
        for running in reconciliations
            .iter_mut()
            .filter(|it| it["state"] == "running")
        {
            running.as_object_mut().unwrap().remove("durationMs");
        }
    }
    answer
}

pub fn pack(folder: &Path, file: &str, bytes: &[u8]) {
    let packed = zstd::encode_all(bytes, 19).unwrap();
    fs::write(folder.join(format!("{file}.zst")), packed).unwrap();
}

pub fn unpack(folder: &Path, file: &str) -> Vec<u8> {
    let path = folder.join(format!("{file}.zst"));
    let packed = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    zstd::decode_all(&packed[..]).unwrap()
}

/// Its delivery id comes from the topic and the body's `id`, so a test can send the same delivery again.
pub fn delivery(topic: &str, body: &Value) -> Delivery {
    let id = format!("{}-{}", topic.replace('/', "-"), body["id"]);
    Delivery::new(topic, body.to_string()).header("x-shopify-webhook-id", &id)
}

pub fn order(topic: &str, number: u64) -> Delivery {
    delivery(topic, &json!({ "id": number }))
}
