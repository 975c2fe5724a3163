//! Sends one request, and tells exactly how far it got.

use std::io::Read;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, HeaderName, HeaderValue, USER_AGENT};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use rehook_model::header;
use rehook_model::script::Headers;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};

use crate::guard::{Blocked, Guard};
use crate::redirect;

/// Shorter than servers keep an idle connection (Node: 5 s). A write on one that closes meanwhile has no known outcome.
const IDLE: Duration = Duration::from_millis(1_500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 10;
/// The headers that are dropped from a request, as the client frames it itself.
pub const FRAMING: [&str; 8] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "upgrade",
    "expect",
    "te",
];

#[derive(Debug, Clone)]
pub struct Request {
    pub method: http::Method,
    pub url: Url,
    pub headers: Headers,
    pub body: Bytes,
    pub deadline: Instant,
    pub follow_redirects: bool,
    /// The most bytes of the reply's body to take, both before and after decoding.
    pub largest_reply: usize,
}

impl Request {
    pub fn get(url: Url, deadline: Instant, largest_reply: usize) -> Self {
        Self {
            method: http::Method::GET,
            url,
            headers: Vec::new(),
            body: Bytes::new(),
            deadline,
            follow_redirects: true,
            largest_reply,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Bytes,
    /// Why `body` is not all of it. The status holds all the same.
    pub cut: Option<Error>,
    /// The request was taken, and this is the reply of the page that it was redirected to.
    pub is_second_hand: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(each, _)| each == name)
            .map(|(_, value)| value.as_str())
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("is not valid: {0}")]
    Invalid(String),
    #[error("was blocked: {0}")]
    Blocked(Blocked),
    #[error("could not connect: {0}")]
    Connect(String),
    #[error("got no reply in time")]
    Timeout,
    #[error("lost its connection: {0}")]
    Broken(String),
    #[error("got a reply of more than {0} bytes")]
    TooLarge(usize),
}

type Pool<C> = hyper_util::client::legacy::Client<C, Full<Bytes>>;
type TlsPool = Pool<HttpsConnector<HttpConnector<Guard>>>;

/// Connections that have all passed one guard.
pub(crate) struct Transport {
    pub guard: Guard,
    plain: Pool<HttpConnector<Guard>>,
    /// Made at the first use, as it loads the system's certificates.
    tls: OnceLock<Result<TlsPool, Error>>,
}

fn connector(guard: &Guard) -> HttpConnector<Guard> {
    let mut connector = HttpConnector::new_with_resolver(guard.clone());
    connector.set_nodelay(true);
    connector.enforce_http(false);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector
}

fn pool<C: Connect + Clone>(connector: C) -> Pool<C> {
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    builder
        .pool_idle_timeout(IDLE)
        .pool_timer(TokioTimer::new())
        .build(connector)
}

impl Transport {
    pub fn new(guard: Guard) -> Self {
        Self {
            plain: pool(connector(&guard)),
            guard,
            tls: OnceLock::new(),
        }
    }

    pub async fn send(
        &self,
        mut request: Request,
        is_secret: impl Fn(&str) -> bool,
    ) -> Result<Reply, Error> {
        let mut is_second_hand = false;
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.exchange(&request).await.map_err(|error| match error {
                Error::Timeout | Error::Broken(_) => error,
                _ if is_second_hand => {
                    Error::Broken(format!("the page that it was redirected to {error}"))
                }
                _ => error,
            })?;
            let method = request.method.clone();
            if !request.follow_redirects || !redirect::follow(&mut request, &reply, &is_secret) {
                return Ok(Reply {
                    is_second_hand,
                    ..reply
                });
            }
            is_second_hand |= request.method != method;
        }
        Err(Error::Broken(format!(
            "it was redirected more than {MOST_REDIRECTS} times"
        )))
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Error> {
        match request.url.host() {
            Some(Host::Ipv4(address)) => self
                .guard
                .check(IpAddr::V4(address))
                .map_err(Error::Blocked)?,
            Some(Host::Ipv6(address)) => self
                .guard
                .check(IpAddr::V6(address))
                .map_err(Error::Blocked)?,
            _ => {}
        }
        let mut outgoing = build(request)?;
        let connection = capture_connection(&mut outgoing);
        let sending = match request.url.scheme() {
            "http" => self.plain.request(outgoing),
            "https" => self.tls()?.request(outgoing),
            _ => {
                return Err(Error::Invalid(
                    "its URL must begin with http:// or https://".into(),
                ));
            }
        };
        match timeout_at(request.deadline, sending).await {
            Ok(Ok(response)) => Ok(read(response, request).await),
            Ok(Err(error)) => Err(explain(&error)),
            Err(_) if connection.connection_metadata().is_none() => {
                Err(Error::Connect("it timed out".into()))
            }
            Err(_) => Err(Error::Timeout),
        }
    }

    fn tls(&self) -> Result<&TlsPool, Error> {
        let make = || {
            let config = rustls::ClientConfig::with_platform_verifier()
                .map_err(|error| Error::Connect(error.to_string()))?;
            let builder = HttpsConnectorBuilder::new()
                .with_tls_config(config)
                .https_only()
                .enable_http1();
            Ok(pool(builder.wrap_connector(connector(&self.guard))))
        };
        self.tls.get_or_init(make).as_ref().map_err(Error::clone)
    }
}

fn build(request: &Request) -> Result<http::Request<Full<Bytes>>, Error> {
    let url = &request.url;
    let mut outgoing = http::Request::new(Full::new(request.body.clone()));
    *outgoing.method_mut() = request.method.clone();
    *outgoing.uri_mut() = url
        .as_str()
        .parse()
        .map_err(|error| Error::Invalid(format!("its URL has {error}")))?;
    let headers = outgoing.headers_mut();
    headers.reserve(request.headers.len().min(100) + 3);
    for (name, value) in request
        .headers
        .iter()
        .filter(|(name, _)| !FRAMING.contains(&name.as_str()))
    {
        let invalid = || {
            Error::Invalid(format!(
                "the header {name:?} holds a character that HTTP forbids"
            ))
        };
        let pair = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::from_bytes(&header::to_bytes(value)).ok());
        let (name, value) = pair.ok_or_else(invalid)?;
        headers
            .try_append(name, value)
            .map_err(|_| Error::Invalid("it has too many headers".into()))?;
    }
    headers
        .entry(USER_AGENT)
        .or_insert(HeaderValue::from_static(concat!(
            "Rehook/",
            env!("CARGO_PKG_VERSION")
        )));
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = format!(
            "Basic {}",
            BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>())
        );
        headers.extend(HeaderValue::try_from(basic).map(|value| (AUTHORIZATION, value)));
    }
    if request.body.is_empty() && matches!(request.method.as_str(), "POST" | "PUT" | "PATCH") {
        headers.insert(http::header::CONTENT_LENGTH, HeaderValue::from(0));
    }
    Ok(outgoing)
}

fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
}

fn explain(error: &hyper_util::client::legacy::Error) -> Error {
    let cause = root_cause(error);
    let blocked = cause
        .downcast_ref::<std::io::Error>()
        .and_then(Blocked::cause_of);
    match blocked {
        Some(blocked) => Error::Blocked(blocked.clone()),
        None if error.is_connect() => Error::Connect(cause.to_string()),
        None => Error::Broken(cause.to_string()),
    }
}

async fn read(response: http::Response<hyper::body::Incoming>, request: &Request) -> Reply {
    let (head, mut incoming) = response.into_parts();
    let text = |value: &HeaderValue| header::readable(header::to_text(value.as_bytes()));
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| (name.as_str().to_owned(), text(value)))
        .collect();
    let mut body = Vec::new();
    let collect = async {
        while let Some(frame) = incoming.frame().await {
            let frame = frame.map_err(|error| Error::Broken(root_cause(&error).to_string()))?;
            body.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
            if body.len() > request.largest_reply {
                return Err(Error::TooLarge(request.largest_reply));
            }
        }
        Ok(())
    };
    let cut = timeout_at(request.deadline, collect)
        .await
        .unwrap_or(Err(Error::Timeout))
        .err();
    let mut reply = Reply {
        status: head.status.as_u16(),
        headers,
        body: body.into(),
        cut,
        is_second_hand: false,
    };
    if reply.cut.is_none() && !reply.body.is_empty() {
        reply.cut = decode(&mut reply, request.largest_reply).err();
    }
    reply.body.truncate(request.largest_reply);
    reply
}

fn decode(reply: &mut Reply, largest: usize) -> Result<(), Error> {
    let packed = &reply.body[..];
    let decoder: Box<dyn Read> = match reply
        .header("content-encoding")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("gzip" | "x-gzip") => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        Some("deflate") => Box::new(flate2::read::ZlibDecoder::new(packed)),
        _ => return Ok(()),
    };
    let mut plain = Vec::new();
    let decoded = decoder.take(largest as u64 + 1).read_to_end(&mut plain);
    let size = decoded
        .map_err(|error| Error::Broken(format!("its reply cannot be decompressed: {error}")))?;
    reply.body = plain.into();
    reply
        .headers
        .retain(|(name, _)| name != "content-encoding" && name != "content-length");
    if size > largest {
        Err(Error::TooLarge(largest))
    } else {
        Ok(())
    }
}
