//! Each provider through the real server.

mod receiving;
mod sdks;
mod triggering;

use rehook_model::config::SourceConfig;
use serde_json::json;

use crate::harness::Delivery;

/// It suits every provider.
pub const SECRET: &str = "whsec_dGhlIGtleSBvZiB0aGUgdGVzdHM=";

/// The table of the source `name`.
pub fn source(name: &str, provider: &str, settings: &str) -> String {
    format!("[sources.{name}]\nprovider = \"{provider}\"\nsecrets = [\"{SECRET}\"]\n{settings}\n")
}

/// A source named for its provider, and a hook that forwards it to the receiver's `/<provider>`.
fn forwarded(provider: &str, hook_settings: &str) -> String {
    let (source, url) = (
        source(provider, provider, ""),
        format!("${{RECEIVER}}/{provider}"),
    );
    format!(
        "{source}[hooks.{provider}]\nsource = \"{provider}\"\nforward = \"{url}\"\n{hook_settings}\n"
    )
}

/// For the source that is named for its provider; a sample, unless there is a `body`.
fn signed(provider: &str, event_type: &str, body: Option<&[u8]>) -> Delivery {
    let config = json!({ "provider": provider, "secrets": [SECRET] });
    let config: SourceConfig = serde_json::from_value(config).unwrap();
    let body = body.map(|bytes| bytes.to_vec().into());
    let sample = rehook_providers::sample(&config, event_type, body).unwrap();
    Delivery {
        source: provider.to_owned(),
        headers: sample.headers,
        body: sample.body,
    }
}
