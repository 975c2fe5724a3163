//! Signatures that providers published, or that their SDKs judged.

use std::collections::BTreeMap;
use std::fs;

use rehook_model::Time;
use rehook_model::config::SourceConfig;
use rehook_providers::{Delivery, admit, provider};
use serde::Deserialize;

use super::{generic_settings, samples};

#[derive(Deserialize)]
struct Vector {
    name: String,
    provider: String,
    secret: String,
    headers: BTreeMap<String, String>,
    body: String,
    valid: bool,
    /// Given where the signature covers it, which no source can verify.
    url: Option<String>,
    #[serde(default)]
    now: i64,
}

impl Vector {
    fn source(&self) -> SourceConfig {
        let (provider, settings) = match self.provider.as_str() {
            "standard-webhooks" => ("standard", String::new()),
            name @ ("paddle" | "woocommerce" | "meta") => ("generic", generic_settings(name)),
            name => (name, String::new()),
        };
        let table = format!(
            "provider = {provider:?}\nsecrets = [{:?}]\n{settings}",
            self.secret
        );
        toml::from_str(&table).unwrap()
    }
}

#[test]
#[ignore = "needs recorded samples: set REHOOK_TEST_SAMPLES and run scripts/test"]
fn every_vector_gives_its_stated_verdict() {
    let file = fs::read(samples().join("signature-vectors.json")).unwrap();
    let mut vectors: Vec<Vector> = serde_json::from_slice(&file).unwrap();
    vectors.retain(|vector| vector.url.is_none());
    assert_eq!(vectors.len(), 14);
    for vector in vectors {
        let (source, now) = (vector.source(), Time::from_ms(vector.now * 1_000));
        provider(source.provider).check(&source).unwrap();
        let mut delivery = Delivery {
            headers: vector.headers.into_iter().collect(),
            body: vector.body.into(),
        };
        let verdict = admit(&source, &mut delivery, now);
        assert_eq!(
            verdict.is_ok(),
            vector.valid,
            "{}: {verdict:?}",
            vector.name
        );
    }
}
