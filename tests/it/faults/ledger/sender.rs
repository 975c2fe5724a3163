//! Sends seeded orders as a provider does: the same delivery again and again, until it gets a 2xx.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::Client;

use super::Shared;
use crate::harness::Delivery;

/// How long Shopify waits for an answer.
const TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);

pub fn client() -> Client {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let builder = Client::builder().no_proxy().tls_certs_only([]);
    builder.timeout(TIMEOUT).build().unwrap()
}

/// Up to a kilobyte, which the sink makes again to compare.
pub fn body(seed: u64, order: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed.rotate_left(32) ^ order);
    let words = 0..random.random_range(1..64);
    let note: Vec<_> = words
        .map(|_| random.random::<u64>().to_le_bytes())
        .collect();
    let note = hex::encode(note.as_flattened());
    format!(r#"{{"id":{order},"note":"{note}"}}"#)
}

fn take_order(state: &Shared) -> Option<(u64, u64)> {
    let mut state = state.lock().unwrap();
    (state.issued < state.limit).then(|| {
        state.issued += 1;
        (state.seed, state.issued - 1)
    })
}

pub async fn run(state: Shared, client: Client) {
    loop {
        let Some((seed, order)) = take_order(&state) else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        let has_script = order % 4 == 0;
        let topic = match has_script {
            true => "orders/paid",
            false => "orders/fulfilled",
        };
        let delivery = Delivery::new(topic, body(seed, order));
        let mut turn = order as usize;
        while !is_acknowledged(&state, &client, &delivery, turn).await {
            turn += 1;
            tokio::time::sleep(PAUSE).await;
        }
        let mut state = state.lock().unwrap();
        state.books.acknowledge(order, has_script);
        state.acknowledged += 1;
    }
}

async fn is_acknowledged(state: &Shared, client: &Client, it: &Delivery, turn: usize) -> bool {
    let nodes = state.lock().unwrap().nodes.clone();
    let Some(index) = turn.checked_rem(nodes.len()) else {
        return false;
    };
    let mut request = client.post(format!("{}/in/{}", nodes[index], it.source));
    for (name, value) in &it.headers {
        request = request.header(name, value);
    }
    let Ok(response) = request.body(it.body.clone()).send().await else {
        return false;
    };
    let is_success = response.status().is_success();
    state.lock().unwrap().refused += u64::from(!is_success);
    // The status is the promise. The body is read only so that the connection can be used again.
    drop(response.bytes().await);
    is_success
}
