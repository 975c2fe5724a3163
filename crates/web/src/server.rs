//! Accepts connections, and stops gently.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::routing::{any, get};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rehook_engine::Engine;
use rehook_model::Problem;
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use crate::connections::{Connections, Peer};
use crate::problem::Refusal;
use crate::{api, dashboard, health, ingest};

/// How long a connection may be idle, or take over a request's headers. Load balancers close theirs sooner.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a client may leave an answer unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long requests that have begun get at shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_HEAD: usize = 128 << 10;
/// The default limit on the connections of each listener.
pub const MOST_CONNECTIONS: usize = 10_000;

/// What a listener serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Surface {
    All,
    /// Only `/in/` and `/healthz`, for facing the internet.
    Ingest,
}

fn router(engine: &Engine, surface: Surface, stop: &CancellationToken) -> Router {
    let no_route =
        async |uri: http::Uri| Refusal(Problem::not_found(format!("route {}", uri.path())));
    let routes = match surface {
        Surface::All => api::router()
            .layer(axum::Extension(stop.clone()))
            .route("/api/{*rest}", any(no_route))
            .merge(dashboard::router(engine)),
        Surface::Ingest => Router::new().route("/healthz", get(health::healthz)),
    };
    let no_method = async |method: http::Method| {
        let detail = format!("this route does not take {method}");
        Refusal(Problem::new(405, "method_not_allowed", detail))
    };
    routes
        .fallback(no_route)
        .method_not_allowed_fallback(no_method)
        .with_state(engine.clone())
}

/// Keeps at most `limit` connections. Returns once `stop` is cancelled and the requests that had begun are answered.
pub async fn serve(
    limit: usize,
    engine: Engine,
    listener: TcpListener,
    surface: Surface,
    stop: CancellationToken,
) {
    let mut connections = Connections::new(limit, engine.metrics().connection_counts());
    let routes = TowerToHyperService::new(router(&engine, surface, &stop));
    let shared = std::sync::Arc::new((routes, engine));
    let service_for = |peer: Peer| {
        let shared = shared.clone();
        service_fn(move |request: Request<Incoming>| {
            let shared = shared.clone();
            let peer = peer.clone();
            let request = request.map(|body| peer.begin_request(body));
            async move {
                let answer = match request.uri().path().starts_with(ingest::PREFIX) {
                    true => Ok::<_, Infallible>(ingest::receive(&shared.1, request).await),
                    false => shared.0.call(request).await,
                };
                peer.end_request();
                answer
            }
        })
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(LARGEST_HEAD);
    let graceful = GracefulShutdown::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                stop.run_until_cancelled(connections.make_room()).await;
                socket.set_nodelay(true).ok();
                let mut socket = TimeoutWriter::new(socket);
                socket.set_timeout(Some(WRITE_TIMEOUT));
                let socket = TokioIo::new(Box::pin(socket));
                let peer = Peer::new();
                let serving = http.serve_connection(socket, service_for(peer.clone()));
                connections.spawn(peer, graceful.watch(serving));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    let drained = tokio::time::timeout(DRAIN_TIMEOUT, graceful.shutdown());
    if drained.await.is_err() {
        tracing::warn!("some requests were still open at shutdown, and got no answer");
    }
}
