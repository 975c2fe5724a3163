//! Workspaces, tokens and roles.

mod cases;
mod commands;
mod isolation;
mod tokens;
mod walk;

use serde_json::{Value, json};

use crate::harness::{App, SECRET};

/// A source `shop`, and a hook `app` that forwards to this path of the receiver.
fn project(app: &App, path: &str) -> Value {
    let forward = format!("{}{path}", app.receiver.url);
    json!({
        "sources": { "shop": { "provider": "shopify", "secrets": [SECRET] } },
        "hooks": { "app": { "source": "shop", "forward": forward, "retry": [] } },
    })
}
