//! Previews and batches. Every look at a batch also checks that its tally adds up.

use serde_json::{Value, json};

use super::api::Answer;
use super::{Api, follow, id};

#[track_caller]
fn checked(batch: Value) -> Value {
    let tally = batch["tally"].as_object().unwrap();
    let sum: u64 = tally.values().map(|count| count.as_u64().unwrap()).sum();
    assert_eq!((tally.len(), json!(sum)), (7, batch["total"].clone()));
    let reasons = batch["skipped"].as_object().unwrap().values();
    let skipped: u64 = reasons.map(|count| count.as_u64().unwrap()).sum();
    assert_eq!(tally["skipped"], skipped, "{batch:#}");
    batch
}

impl Api {
    #[track_caller]
    pub fn preview(&self, hook: &str, request: Value) -> Value {
        let path = format!("/api/hooks/{hook}/batches/preview");
        self.post(&path, request).ok()
    }

    /// Asks for the batch that `preview` describes.
    pub fn confirm(&self, hook: &str, mut request: Value, preview: &Value) -> Answer {
        request["asOf"] = preview["asOf"].clone();
        request["count"] = preview["count"].clone();
        self.post(&format!("/api/hooks/{hook}/batches"), request)
    }

    /// Previews and starts a batch, and gives its id.
    #[track_caller]
    pub fn start_batch(&self, hook: &str, request: Value) -> String {
        let preview = self.preview(hook, request.clone());
        id(&checked(self.confirm(hook, request, &preview).ok())).to_owned()
    }

    /// Starts a batch and waits for it to complete.
    #[track_caller]
    pub fn run_batch(&self, hook: &str, request: Value) -> Value {
        self.wait_for_batch(&self.start_batch(hook, request), "completed")
    }

    #[track_caller]
    pub fn batch(&self, id: &str) -> Value {
        checked(self.get(&format!("/api/batches/{id}")).ok())
    }

    /// `verb` is `pause`, `resume`, `cancel` or `dismiss`.
    pub fn tell_batch(&self, id: &str, verb: &str) -> Answer {
        self.post(&format!("/api/batches/{id}/{verb}"), json!({}))
    }

    /// Waits for it to leave `running`, with none of its runs executing, and expects `state`.
    #[track_caller]
    pub fn wait_for_batch(&self, id: &str, state: &str) -> Value {
        let is_at_rest = |it: &Value| it["state"] != "running" && it["tally"]["running"] == 0;
        let batch = follow(
            &format!("{id} to be {state}"),
            || self.batch(id),
            is_at_rest,
        );
        assert_eq!(batch["state"], state, "{batch:#}");
        batch
    }
}
