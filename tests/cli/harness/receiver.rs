//! An HTTP server that stands for a user's app, and keeps what it is sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use bytes::Bytes;
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Request {
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<(String, Request)>>,
    answers: Mutex<HashMap<String, (u16, String)>>,
    is_holding: watch::Sender<bool>,
}

pub struct Receiver {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl Receiver {
    pub fn start() -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::<Shared>::default();
        let app = axum::Router::new()
            .fallback(receive)
            .with_state(shared.clone());
        runtime.spawn(async { axum::serve(listener, app).await });
        Self {
            url,
            shared,
            _runtime: runtime,
        }
    }

    /// Any other path gets 200.
    pub fn answer(&self, path: &str, status: u16, body: &str) {
        let mut answers = self.shared.answers.lock().unwrap();
        answers.insert(path.to_owned(), (status, body.to_owned()));
    }

    /// While it holds, requests are recorded and left unanswered.
    pub fn hold(&self, is_holding: bool) {
        self.shared.is_holding.send_replace(is_holding);
    }

    /// The requests whose path begins with `prefix`.
    pub fn requests(&self, prefix: &str) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        let matching = requests.iter().filter(|(path, _)| path.starts_with(prefix));
        matching.map(|(_, request)| request.clone()).collect()
    }

    /// A line of script that posts `body`, a JavaScript expression, to `path`.
    pub fn post(&self, path: &str, body: &str) -> String {
        format!("await ctx.http.post(\"{}{path}\", {body});", self.url)
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let request = (uri.path().to_owned(), Request { headers, body });
    shared.requests.lock().unwrap().push(request);
    shared
        .is_holding
        .subscribe()
        .wait_for(|is_holding| !is_holding)
        .await
        .unwrap();
    let answer = shared.answers.lock().unwrap().get(uri.path()).cloned();
    let (status, body) = answer.unwrap_or((200, "thanks".to_owned()));
    (StatusCode::from_u16(status).unwrap(), body)
}
