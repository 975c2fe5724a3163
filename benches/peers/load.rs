//! The load generator. It shares the cores with what it measures, so all that costs time is done before the clock starts.

use std::collections::VecDeque;
use std::error::Error;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{HeaderValue, Request, Uri};
use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value};
use tokio::net::TcpStream;

use crate::harness::{SECRET, signature};
use crate::order::order;

pub const CONNECTIONS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(60);

/// Bodies without their beginning, which holds the id. Requests share them.
pub struct Orders(Vec<Bytes>);

struct Delivery {
    body: Chain<Bytes, Bytes>,
    id: HeaderValue,
    signature: HeaderValue,
}

pub struct Sent {
    pub began: Instant,
    pub ended: Instant,
    /// Of the time to an answer.
    pub p99: Duration,
}

impl Orders {
    /// They are cut down to about 6 KB.
    pub fn invent() -> Self {
        let invent = |number| {
            let mut fields: Map<String, Value> = serde_json::from_str(&order(number)).unwrap();
            fields.retain(|name, value| {
                let is_identity = name == "id" || name == "admin_graphql_api_id";
                !(is_identity || value.is_null() || name.starts_with("current_"))
            });
            fields["line_items"].as_array_mut().unwrap().truncate(1);
            Bytes::from(serde_json::to_vec(&fields).unwrap()).slice(1..)
        };
        Self((0..1_000).map(invent).collect())
    }

    pub fn mean_size(&self) -> f64 {
        self.0.iter().map(Bytes::len).sum::<usize>() as f64 / self.0.len() as f64
    }

    fn delivery(&self, number: u64) -> Delivery {
        let start = Bytes::from(format!("{{\"id\":{number},"));
        let rest = self.0[number as usize % self.0.len()].clone();
        let signature = signature(SECRET, &[&start[..], &rest[..]].concat());
        let id = format!("{:032x}", rand::random::<u128>());
        Delivery {
            body: start.chain(rest),
            id: id.try_into().unwrap(),
            signature: signature.try_into().unwrap(),
        }
    }

    /// Posts an order for each number. A connection sends again as soon as it is answered, and any refusal is an error.
    pub fn send(&self, url: &str, numbers: Range<u64>) -> Result<Sent, String> {
        let deliveries = Arc::new(Mutex::new(numbers.map(|it| self.delivery(it)).collect()));
        let url: Uri = url.parse().unwrap();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        let began = Instant::now();
        let senders = (0..CONNECTIONS).map(|_| {
            let sender = runtime.spawn(keep_sending(url.clone(), deliveries.clone()));
            async { sender.await.unwrap() }
        });
        let times = runtime.block_on(futures_util::future::try_join_all(senders));
        let ended = Instant::now();
        let times = times.map_err(|cause| format!("an order was not acknowledged: {cause}"))?;
        let mut times = times.concat();
        times.sort_unstable();
        let p99 = times[(times.len() - 1) * 99 / 100];
        Ok(Sent { began, ended, p99 })
    }
}

/// Gives how long each answer took.
async fn keep_sending(
    url: Uri,
    deliveries: Arc<Mutex<VecDeque<Delivery>>>,
) -> Result<Vec<Duration>, Box<dyn Error + Send + Sync>> {
    let address = url.authority().unwrap().as_str();
    let (host, path) = (HeaderValue::from_str(address)?, url.path_and_query());
    let path = Uri::from(path.unwrap().clone());
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (next, mut times) = (|| deliveries.lock().unwrap().pop_front(), Vec::new());
    let fixed = HeaderValue::from_static;
    while let Some(delivery) = next() {
        let request = Request::post(path.clone())
            .header("host", host.clone())
            .header("content-type", fixed("application/json"))
            .header("x-shopify-topic", fixed("orders/create"))
            .header("x-shopify-shop-domain", fixed("acme.myshopify.com"))
            .header("x-shopify-hmac-sha256", delivery.signature)
            .header("x-shopify-webhook-id", delivery.id.clone())
            // The peers know a repeated delivery by this.
            .header("idempotency-key", delivery.id)
            .body(Full::new(delivery.body))?;
        sender.ready().await?;
        let began = Instant::now();
        let answer = tokio::time::timeout(PATIENCE, sender.send_request(request)).await??;
        let (status, body) = (answer.status(), answer.into_body().collect().await?);
        times.push(began.elapsed());
        if !status.is_success() {
            let text = body.to_bytes();
            return Err(format!("{status} {}", String::from_utf8_lossy(&text)).into());
        }
    }
    Ok(times)
}
