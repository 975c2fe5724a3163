//! Sends one request, and tells exactly how far it got.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::time::timeout_at;
use url::Host;

use crate::{Error, Guard, Reply, Request, redirect, wire};

/// Idle connections are dropped sooner than servers drop them (Node: 5 s), because a write on a
/// connection that the server is closing has an unknown outcome.
const IDLE: Duration = Duration::from_millis(1_500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 10;

type Pool<C> = hyper_util::client::legacy::Client<C, Full<Bytes>>;
type TlsPool = Pool<HttpsConnector<HttpConnector<Guard>>>;

/// Connections that have all passed one guard.
pub(crate) struct Transport {
    pub guard: Guard,
    plain: Pool<HttpConnector<Guard>>,
    /// This pool is created on first use, because that loads the system's certificates.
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
        let mut is_redirected_to_get = false;
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.exchange(&request).await.map_err(|error| match error {
                Error::Timeout | Error::Broken(_) => error,
                _ if is_redirected_to_get => {
                    Error::Broken(format!("the page that it was redirected to {error}"))
                }
                _ => error,
            })?;
            let method = request.method.clone();
            if !request.follow_redirects || !redirect::follow(&mut request, &reply, &is_secret) {
                return Ok(Reply {
                    is_redirected_to_get,
                    ..reply
                });
            }
            is_redirected_to_get |= request.method != method;
        }
        Err(Error::Broken(format!(
            "it was redirected more than {MOST_REDIRECTS} times"
        )))
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Error> {
        let checked = match request.url.host() {
            Some(Host::Ipv4(address)) => self.guard.check(IpAddr::V4(address)),
            Some(Host::Ipv6(address)) => self.guard.check(IpAddr::V6(address)),
            _ => Ok(()),
        };
        checked.map_err(Error::Blocked)?;
        let mut outgoing = wire::build(request)?;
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
            Ok(Ok(response)) => Ok(wire::read(response, request).await),
            Ok(Err(error)) => Err(wire::explain(&error)),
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
