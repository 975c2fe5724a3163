//! An HTTP server that stands for a user's app: it keeps what it is sent, and answers as it is told.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Response};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{RUNTIME, eventually};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        let value = value.unwrap_or_else(|| panic!("no {name} in {:?}", self.headers));
        str::from_utf8(value.as_bytes()).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The `id` in its body.
    pub fn order(&self) -> u64 {
        self.json()["id"].as_u64().unwrap()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// `None` closes the connection unanswered.
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Bytes,
    delay: Duration,
    is_held: bool,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }

    pub fn ok() -> Self {
        Self::status(200)
    }

    pub fn json(value: Value) -> Self {
        let reply = Self::ok().header("content-type", "application/json");
        reply.body(value.to_string())
    }

    /// Reads the request, and closes the connection.
    pub fn hang_up() -> Self {
        Self::default()
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        let body = Bytes::copy_from_slice(body.as_ref());
        Self { body, ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// It waits for the next [`Receiver::release`].
    pub fn held(mut self) -> Self {
        self.is_held = true;
        self
    }
}

type Rule = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Route {
    rule: Option<Rule>,
    open: usize,
    most_open: usize,
}

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<Request>>,
    routes: Mutex<HashMap<String, Route>>,
    released: watch::Sender<()>,
}

impl Shared {
    fn route<T>(&self, path: &str, work: impl FnOnce(&mut Route) -> T) -> T {
        let mut routes = self.routes.lock().unwrap();
        work(routes.entry(path.to_owned()).or_default())
    }
}

/// A path that has been told nothing answers 200.
pub struct Receiver {
    pub url: String,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

impl Receiver {
    pub fn start() -> Self {
        Self::on(0).unwrap()
    }

    /// Listens on this port of loopback.
    pub fn on(port: u16) -> io::Result<Self> {
        let listener = RUNTIME.block_on(TcpListener::bind(("127.0.0.1", port)))?;
        let shared = Arc::<Shared>::default();
        Ok(Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            accepting: RUNTIME.spawn(accept(listener, shared.clone())),
            shared,
        })
    }

    pub fn answer(&self, path: &str, reply: Reply) {
        self.answer_with(path, move |_| reply.clone());
    }

    /// Gives each reply once, and 200 from then on.
    pub fn answer_in_turn(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        let mut replies = VecDeque::from_iter(replies);
        self.answer_with(path, move |_| replies.pop_front().unwrap_or_else(Reply::ok));
    }

    pub fn answer_with(&self, path: &str, rule: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.shared.route(path, |it| it.rule = Some(Box::new(rule)));
    }

    /// Sends the replies that are held now.
    pub fn release(&self) {
        self.shared.released.send_replace(());
    }

    /// The requests whose path begins with `prefix`, oldest first.
    pub fn requests(&self, prefix: &str) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        let matching = requests.iter().filter(|it| it.path.starts_with(prefix));
        matching.cloned().collect()
    }

    /// The `id` in each of those requests' bodies.
    pub fn orders(&self, prefix: &str) -> Vec<u64> {
        self.requests(prefix).iter().map(Request::order).collect()
    }

    /// Waits for at least `count` requests, answered or not.
    pub fn wait_for(&self, prefix: &str, count: usize) -> Vec<Request> {
        eventually(&format!("{count} requests to {prefix}"), || {
            Some(self.requests(prefix)).filter(|all| all.len() >= count)
        })
    }

    /// The most requests to `path` that were ever unanswered together.
    pub fn most_at_once(&self, path: &str) -> usize {
        self.shared.route(path, |route| route.most_open)
    }

    /// Forgets the requests so far, and keeps the rules.
    pub fn forget(&self) {
        let mut routes = self.shared.routes.lock().unwrap();
        routes.values_mut().for_each(|it| it.most_open = it.open);
        self.shared.requests.lock().unwrap().clear();
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let (socket, shared) = (listener.accept().await.unwrap().0, shared.clone());
        let service = service_fn(move |request| respond(shared.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

/// Counts a request as open until it is answered, or its sender goes away.
struct Open<'a>(&'a Shared, &'a str);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.route(self.1, |route| route.open -= 1);
    }
}

async fn respond(
    shared: Arc<Shared>,
    request: hyper::Request<Incoming>,
) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head.headers,
        body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
    };
    // Once a test can see the request, its reply is chosen and no release can pass it by.
    let mut released = shared.released.subscribe();
    let reply = shared.route(head.uri.path(), |route| {
        route.open += 1;
        route.most_open = route.most_open.max(route.open);
        let reply = route.rule.as_mut().map(|rule| rule(&request));
        shared.requests.lock().unwrap().push(request);
        reply.unwrap_or_else(Reply::ok)
    });
    let _open = Open(&shared, head.uri.path());
    if reply.is_held {
        released.changed().await.unwrap();
    }
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let status = reply.status.ok_or(io::ErrorKind::ConnectionAborted)?;
    let mut response = Response::builder().status(status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(Full::new(reply.body)).unwrap())
}
