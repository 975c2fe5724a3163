//! Where every handler sends: `/order` takes a whole order, and `/1` to `/3` the steps of one.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::http::{Request, Response, StatusCode};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

/// A request that has not come after this much silence is lost.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Received {
    is_down: bool,
    /// The order's number, and the step or 0.
    accepted: HashSet<(u64, u8)>,
    last_at: Option<Instant>,
    repeated: u64,
    malformed: u64,
}

pub struct Sink {
    pub url: String,
    received: Arc<Mutex<Received>>,
    _runtime: Runtime,
}

/// Every body begins with its order's number, so none need be parsed.
fn identify(path: &str, body: &[u8]) -> Option<(u64, u8)> {
    let rest = body.strip_prefix(b"{\"id\":")?.strip_suffix(b"}")?;
    let digits = rest.split(|byte| *byte == b',').next()?;
    let step = match path {
        "/order" => 0,
        step => step[1..].parse().ok()?,
    };
    Some((str::from_utf8(digits).ok()?.parse().ok()?, step))
}

async fn receive(
    received: Arc<Mutex<Received>>,
    request: Request<Incoming>,
) -> hyper::Result<Response<Empty<Bytes>>> {
    let (head, body) = request.into_parts();
    let key = identify(head.uri.path(), &body.collect().await?.to_bytes());
    let (mut received, mut answer) = (received.lock().unwrap(), Response::default());
    match key {
        None => received.malformed += 1,
        Some(_) if received.is_down => *answer.status_mut() = StatusCode::INTERNAL_SERVER_ERROR,
        Some(key) if received.accepted.insert(key) => received.last_at = Some(Instant::now()),
        Some(_) => received.repeated += 1,
    }
    Ok(answer)
}

impl Sink {
    pub fn start() -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        // A connection that overflows the usual backlog waits a second to try again.
        let listener = runtime.block_on(async {
            let socket = TcpSocket::new_v4()?;
            socket.bind(([127, 0, 0, 1], 0).into())?;
            socket.listen(4_096)
        });
        let (listener, received) = (listener.unwrap(), Arc::<Mutex<Received>>::default());
        let (url, shared) = (
            format!("http://{}", listener.local_addr().unwrap()),
            received.clone(),
        );
        runtime.spawn(async move {
            loop {
                let (stream, shared) = (listener.accept().await.unwrap().0, shared.clone());
                stream.set_nodelay(true).ok();
                let service = service_fn(move |request| receive(shared.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self {
            url,
            received,
            _runtime: runtime,
        }
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap()
    }

    /// While it is down, it answers 500.
    pub fn set_down(&self, is_down: bool) {
        self.received().is_down = is_down;
    }

    /// Waits until it has accepted `count` different requests, and gives when the last came, if any did.
    pub fn wait_for(&self, count: u64) -> Result<Option<Instant>, String> {
        let began = Instant::now();
        loop {
            let received = self.received();
            let (accepted, last_at) = (received.accepted.len() as u64, received.last_at);
            drop(received);
            if accepted >= count {
                return Ok(last_at);
            }
            if last_at.map_or(began, |at| at.max(began)).elapsed() > PATIENCE {
                return Err(format!(
                    "{} of {count} requests were lost",
                    count - accepted
                ));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Fails unless it has accepted `count` requests, each once, and no others.
    pub fn expect_only(&self, count: u64) -> Result<(), String> {
        let received = self.received();
        let accepted = received.accepted.len() as u64;
        match (received.repeated, received.malformed) {
            (0, 0) if accepted == count => Ok(()),
            (repeated, malformed) => Err(format!(
                "the sink expected {count} requests, and got {accepted}, with {repeated} repeats and {malformed} malformed"
            )),
        }
    }
}
