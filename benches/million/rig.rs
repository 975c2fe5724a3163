//! The server under test, the app that it forwards to, and a sender.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use rehook_model::config::SourceConfig;
use serde_json::{Value, json};
use tempfile::TempDir;

const TOKEN: &str = "a token for the benchmark alone, of no use elsewhere";
const SECRET: &str = "benchmark";
const BINARY: &str = env!("CARGO_BIN_EXE_rehook");

/// Answers 500 until it is mended.
#[derive(Default)]
pub struct App {
    pub is_mended: AtomicBool,
    pub replays: AtomicU64,
    /// When each timed delivery was sent, by its id.
    sent: Mutex<HashMap<String, Instant>>,
    latencies: Mutex<Vec<Duration>>,
}

async fn receive(State(app): State<Arc<App>>, headers: HeaderMap, _: Bytes) -> StatusCode {
    if !app.is_mended.load(Ordering::Relaxed) {
        return StatusCode::INTERNAL_SERVER_ERROR;
    }
    if headers
        .get("rehook-origin")
        .is_some_and(|origin| origin == "replayed")
    {
        app.replays.fetch_add(1, Ordering::Relaxed);
    } else if let Some(id) = headers.get("x-shopify-webhook-id") {
        let sent = app.sent.lock().unwrap().remove(id.to_str().unwrap());
        app.latencies
            .lock()
            .unwrap()
            .extend(sent.map(|at| at.elapsed()));
    }
    StatusCode::OK
}

pub struct Rig {
    pub app: Arc<App>,
    pub app_url: String,
    server: Child,
    url: String,
    http: reqwest::Client,
    source: SourceConfig,
    next_order: AtomicU64,
    /// Makes the body of the order with this id.
    order: fn(u64) -> String,
    folder: TempDir,
}

impl Rig {
    /// A source `shop` with a forward `app`, and a source `other` with a script `script` that throws.
    pub async fn start(order: fn(u64) -> String) -> Arc<Self> {
        let (app, folder) = (Arc::<App>::default(), tempfile::tempdir().unwrap());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let app_url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(
                listener,
                axum::Router::new()
                    .fallback(receive)
                    .with_state(app.clone()),
            )
            .into_future(),
        );
        let source = format!("provider = \"shopify\"\nsecrets = [\"{SECRET}\"]");
        let config = format!(
            "[sources.shop]\n{source}\n[sources.other]\n{source}\n\
             [hooks.app]\nsource = \"shop\"\nforward = \"{app_url}\"\nretry = []\n\
             [hooks.script]\nsource = \"other\"\nscript = \"hook.ts\"\n"
        );
        std::fs::write(folder.path().join("rehook.toml"), config).unwrap();
        std::fs::write(
            folder.path().join("hook.ts"),
            "export default () => { throw new Error('broken'); };",
        )
        .unwrap();
        let mut serve = Command::new(BINARY);
        serve
            .args(["serve", "--listen", "127.0.0.1:0", "--dir"])
            .arg(folder.path());
        let server = serve
            .env("REHOOK_ADMIN_TOKEN", TOKEN)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        rustls::crypto::aws_lc_rs::default_provider()
            .install_default()
            .ok();
        Arc::new(Self {
            app,
            app_url,
            server,
            url: announced_url(folder.path()).await,
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            source: SourceConfig {
                secrets: vec![SECRET.into()],
                ..SourceConfig::default()
            },
            next_order: AtomicU64::new(5_000_000_000_000),
            order,
            folder,
        })
    }

    /// Gives the answer, and how long it took.
    pub async fn call(&self, path: &str, body: Option<&Value>) -> (Value, Duration) {
        let (url, began) = (format!("{}/api{path}", self.url), Instant::now());
        let request = body.map_or_else(
            || self.http.get(&url),
            |body| self.http.post(&url).json(body),
        );
        let reply = request.bearer_auth(TOKEN).send().await.unwrap();
        assert!(
            reply.status().is_success(),
            "{path}: {}",
            reply.text().await.unwrap()
        );
        let bytes = reply.bytes().await.unwrap();
        let took = began.elapsed();
        (serde_json::from_slice(&bytes).unwrap(), took)
    }

    pub async fn count(&self, query: &str) -> u64 {
        self.call(&format!("/runs/count?{query}"), None).await.0["count"]
            .as_u64()
            .unwrap()
    }

    pub async fn set_plan(&self, plan: &Value) {
        let request = self
            .http
            .put(format!("{}/api/workspaces/default/plan", self.url));
        let reply = request.bearer_auth(TOKEN).json(plan).send().await.unwrap();
        assert!(
            reply.status().is_success(),
            "{}",
            reply.text().await.unwrap()
        );
    }

    /// Of SQLite's file and its log, in bytes.
    pub fn file_size(&self) -> u64 {
        let files =
            ["rehook.db", "rehook.db-wal"].map(|it| self.folder.path().join(".rehook").join(it));
        files
            .iter()
            .flat_map(std::fs::metadata)
            .map(|it| it.len())
            .sum()
    }

    /// Sends an order with a random delivery id, and gives how long the answer took.
    pub async fn deliver(&self, source: &str, is_timed: bool) -> Duration {
        let id = self.next_order.fetch_add(1, Ordering::Relaxed);
        let body = (self.order)(id);
        let delivery =
            rehook_providers::sample(&self.source, "orders/create", Some(body.into())).unwrap();
        if is_timed {
            self.app.sent.lock().unwrap().insert(
                delivery.header("x-shopify-webhook-id").unwrap().to_owned(),
                Instant::now(),
            );
        }
        let request = self
            .http
            .post(format!("{}/in/{source}", self.url))
            .body(delivery.body);
        let request = delivery
            .headers
            .into_iter()
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            });
        let began = Instant::now();
        request
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap();
        began.elapsed()
    }

    /// Delivers `count` orders as fast as 64 connections can, and waits until as many runs match `query`.
    pub async fn fill(self: &Arc<Self>, source: &'static str, query: &str, count: u64) {
        let senders = (0..64).map(|sender| {
            let rig = self.clone();
            tokio::spawn(async move {
                for _ in (sender..count).step_by(64) {
                    rig.deliver(source, false).await;
                }
            })
        });
        futures_util::future::try_join_all(senders).await.unwrap();
        while self.count(query).await < count {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Sends 200 orders a second until `is_over`, and gives their times from sending to delivery, in order of size.
    pub async fn live_latencies(self: &Arc<Self>, is_over: impl Fn() -> bool) -> Vec<Duration> {
        let mut ticks = tokio::time::interval(Duration::from_millis(5));
        while !is_over() {
            ticks.tick().await;
            let rig = self.clone();
            tokio::spawn(async move { rig.deliver("shop", true).await });
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        while !self.app.sent.lock().unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut latencies = std::mem::take(&mut *self.app.latencies.lock().unwrap());
        latencies.sort_unstable();
        latencies
    }

    /// The most memory that the server's process has had resident, in MB. Only Linux tells.
    pub fn peak_memory(&self) -> Value {
        json!(crate::figures::peak_memory(self.server.id()))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

async fn announced_url(folder: &Path) -> String {
    for _ in 0..1_000 {
        if let Ok(json) = std::fs::read(folder.join(".rehook/server.json")) {
            return serde_json::from_slice::<Value>(&json).unwrap()["url"]
                .as_str()
                .unwrap()
                .to_owned();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the server did not start");
}
