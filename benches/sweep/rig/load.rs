//! Deliveries that are made and signed before the clock starts, and their senders.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::Client;
use tokio::runtime::{Builder, Runtime};

use super::order::line_item;
use crate::harness::{Api, Delivery};

const CONNECTIONS: usize = 64;

/// One thread, which leaves the most to the server.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// An order of about `size` bytes, with an id of its own.
pub fn order_of(size: usize) -> String {
    let id = rand::random_range(1_000_000_000_000u64..9_000_000_000_000);
    let mut body = format!(r#"{{"id":{id},"email":"{id}@example.com","line_items":["#);
    while body.len() + 1_200 < size {
        body += &line_item();
        body.push(',');
    }
    let note = "n".repeat(size.saturating_sub(body.len() + 13));
    format!(r#"{}],"note":"{note}"}}"#, body.trim_end_matches(','))
}

pub fn orders(topic: &str, size: usize, count: usize) -> Vec<Delivery> {
    (0..count)
        .map(|_| Delivery::new(topic, order_of(size)))
        .collect()
}

/// Its connections work only while the runtime is driven, so none is kept for later.
fn client() -> Client {
    let builder = Client::builder().no_proxy().tls_certs_only([]);
    builder.build().unwrap()
}

async fn post(client: &Client, api: &Api, delivery: &Delivery) {
    loop {
        let mut request = client.post(format!("{}/in/{}", api.url, delivery.source));
        for (name, value) in &delivery.headers {
            request = request.header(name, value);
        }
        let reply = request.body(delivery.body.clone()).send().await.unwrap();
        match (reply.status().as_u16(), reply.bytes().await.unwrap()) {
            (200, _) => return,
            (503, _) => tokio::time::sleep(Duration::from_millis(20)).await,
            (status, body) => panic!("a delivery got {status}: {body:?}"),
        }
    }
}

/// As fast as they are answered. Gives how long that took.
pub fn send(api: &Api, deliveries: &[Delivery]) -> Duration {
    let (client, began) = (client(), Instant::now());
    let all =
        stream::iter(deliveries).for_each_concurrent(CONNECTIONS, |it| post(&client, api, it));
    RUNTIME.block_on(all);
    began.elapsed()
}

/// One each `period`, answered or not. Gives when each was sent.
pub fn send_steadily(api: &Api, deliveries: &[Delivery], period: Duration) -> Vec<Instant> {
    let (client, began) = (client(), Instant::now());
    let each = deliveries.iter().zip(0..).map(async |(delivery, place)| {
        tokio::time::sleep_until((began + period * place).into()).await;
        let sent = Instant::now();
        post(&client, api, delivery).await;
        sent
    });
    RUNTIME.block_on(async { stream::iter(each).buffered(CONNECTIONS).collect().await })
}
