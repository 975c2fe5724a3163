//! The app that hooks send to. It counts requests and keeps none, so that it costs little.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::oneshot;

/// When each request to `/timed` came, by its delivery id.
type Arrivals = HashMap<String, Instant>;

#[derive(Default)]
struct Shared {
    status: AtomicU16,
    answered: AtomicUsize,
    arrivals: Mutex<Arrivals>,
}

pub struct Sink {
    pub url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

/// How long `/slow` takes.
pub const SLOW: Duration = Duration::from_millis(200);

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> StatusCode {
    let (head, mut body) = request.into_parts();
    while body.frame().await.is_some() {}
    let status = StatusCode::from_u16(shared.status.load(Relaxed)).unwrap();
    match head.uri.path() {
        "/slow" if status.is_success() => tokio::time::sleep(SLOW).await,
        "/timed" => {
            let id = head.headers["x-shopify-webhook-id"].to_str().unwrap();
            let mut arrivals = shared.arrivals.lock().unwrap();
            arrivals.insert(id.to_owned(), Instant::now());
        }
        _ => {}
    }
    shared.answered.fetch_add(1, Relaxed);
    status
}

impl Sink {
    pub fn start() -> Self {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        let listener = runtime.block_on(async {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.bind(([127, 0, 0, 1], 0).into())?;
            // A thousand hooks may connect at once.
            socket.listen(4_096)
        });
        let (listener, shared) = (listener.unwrap(), Arc::<Shared>::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        shared.status.store(200, Relaxed);
        let router = axum::Router::new().fallback(answer);
        runtime.spawn(axum::serve(listener, router.with_state(shared.clone())).into_future());
        let (_stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        Self { url, shared, _stop }
    }

    pub fn answer(&self, status: u16) {
        self.shared.status.store(status, Relaxed);
    }

    /// From the start of `cause` until `count` more requests have been answered.
    pub fn time<T>(&self, count: usize, cause: impl FnOnce() -> T) -> Duration {
        let answered = || self.shared.answered.load(Relaxed);
        let (before, began) = (answered(), Instant::now());
        cause();
        let mut last = (answered(), Instant::now());
        while last.0 < before + count {
            std::thread::sleep(Duration::from_millis(1));
            if answered() > last.0 {
                last = (answered(), Instant::now());
            }
            let (came, is_stuck) = (last.0 - before, last.1.elapsed().as_secs() >= 30);
            assert!(!is_stuck, "only {came} of {count} requests came");
        }
        began.elapsed()
    }

    pub fn take_arrivals(&self) -> Arrivals {
        std::mem::take(&mut self.shared.arrivals.lock().unwrap())
    }
}
