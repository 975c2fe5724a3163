//! What load balancers and Prometheus ask.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use rehook_engine::Engine;
use rehook_model::api::Health;

use crate::extract::Call;
use crate::problem::Answer;

/// The server is running.
#[utoipa::path(get, path = "/healthz", tag = "health", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn healthz(State(engine): State<Engine>) -> Json<Health> {
    Json(Health {
        service: "rehook".to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        instance: engine.instance().to_owned(),
    })
}

/// The server can store events and run hooks.
///
/// If not, the answer is 503, and its `code` gives the cause.
#[utoipa::path(get, path = "/readyz", tag = "health", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn readyz(State(engine): State<Engine>) -> Answer<Health> {
    engine.readiness().check().await?;
    Ok(healthz(State(engine)).await)
}

/// Metrics for Prometheus.
///
/// A token sees its own workspace. Those of the default workspace also see the node, and the instance's admin sees all.
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = 200, body = String, content_type = "text/plain")))]
pub(crate) async fn metrics(Call(engine, caller): Call) -> impl IntoResponse {
    let format = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (format, engine.metrics().scrape(&caller).await)
}
