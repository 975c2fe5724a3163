//! One loopback server for any number of shops.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Router, extract};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;

use crate::state::State;
use crate::{Fault, Shop, query, rest};

type Directory = Arc<Mutex<HashMap<String, Shop>>>;

/// Serves on a thread of its own until it is dropped.
pub struct Shops {
    url: String,
    directory: Directory,
    _stop: oneshot::Sender<()>,
}

impl Shops {
    pub fn start() -> io::Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let directory = Directory::default();
        let router = Router::new().fallback(handle).with_state(directory.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.spawn(axum::serve(listener, router).into_future());
            runtime.block_on(stopped)
        });
        Ok(Self {
            url,
            directory,
            _stop: stop,
        })
    }

    /// `domain` is as in `acme.myshopify.com`.
    pub fn add(&self, domain: &str) -> Shop {
        let token = format!("shpat_{}", domain.replace(['.', '-'], "_"));
        let shop = Shop {
            domain: domain.to_owned(),
            base_url: format!("{}/{domain}", self.url),
            state: Arc::new(Mutex::new(State::new(token))),
        };
        self.directory
            .lock()
            .insert(domain.to_owned(), shop.clone());
        shop
    }

    /// Returns one `base_url` for all shops, at which they are told apart by their tokens.
    pub fn base_url(&self) -> &str {
        &self.url
    }

    /// Returns a `base_url` with `{shop}` in it, for credentials that the shops share.
    pub fn base_url_template(&self) -> String {
        format!("{}/{{shop}}", self.url)
    }
}

async fn handle(
    extract::State(directory): extract::State<Directory>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let token = headers
        .get("x-shopify-access-token")
        .and_then(|it| it.to_str().ok());
    let token = token.unwrap_or_default();
    let (prefix, path) = uri.path().split_once("/admin/").unwrap_or_default();
    let shop = match prefix.strip_prefix('/') {
        Some(domain) => directory.lock().get(domain).cloned(),
        None => directory
            .lock()
            .values()
            .find(|it| it.token() == token)
            .cloned(),
    };
    let (status, body) = match shop {
        Some(shop) => answer(&mut shop.state.lock(), path, uri.query(), token, &body),
        None => (404, json!({ "errors": "Not Found" }).to_string()),
    };
    let status = StatusCode::from_u16(status).unwrap_or_default();
    let mut response = (status, [("content-type", "application/json")], body).into_response();
    if status == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert("retry-after", 1.into());
    }
    response
}

fn answer(
    state: &mut State,
    path: &str,
    query: Option<&str>,
    token: &str,
    body: &[u8],
) -> (u16, String) {
    let error = |status, message: &str| (status, json!({ "errors": message }).to_string());
    if path == "oauth/access_token" {
        let granted = state.access.grant(body);
        state.counters.tokens_granted += u64::from(granted.is_some());
        return granted.map_or_else(|| error(401, "invalid_client"), |it| (200, it.to_string()));
    }
    if !state.access.accepts(token) {
        return error(
            401,
            "[API] Invalid API key or access token (unrecognized login or wrong password)",
        );
    }
    let fault = state.next_fault();
    match fault {
        Some(Fault::ServerError) => return error(500, "Internal Server Error"),
        Some(Fault::TooManyRequests) => return error(429, "Too Many Requests"),
        _ => state.is_drained = fault == Some(Fault::Throttled),
    }
    let (status, reply) = match path.rsplit('/').next().unwrap_or_default() {
        "graphql.json" => (
            200,
            query::answer(state, &serde_json::from_slice(body).unwrap_or_default()),
        ),
        resource => {
            state.counters.rest_requests += 1;
            rest::answer(state, resource, query.unwrap_or_default())
        }
    };
    let text = reply.to_string();
    match fault {
        Some(Fault::MalformedPage) => (status, text.chars().take(text.len() / 2).collect()),
        Some(Fault::IncompletePage) => (status, text.replace("\"pageInfo\"", "\"lost\"")),
        _ => (status, text),
    }
}
