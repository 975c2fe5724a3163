//! Whether the server is up, and whether it can take events.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use rehook_engine::Engine;
use rehook_model::Problem;
use rehook_model::api::Health;

use crate::problem::Answer;

/// The server is running.
#[utoipa::path(get, path = "/healthz", tag = "health", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn healthz(State(engine): State<Engine>) -> Json<Health> {
    let (service, version) = ("rehook".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    Json(Health {
        service,
        version,
        instance: engine.instance().to_owned(),
    })
}

/// The database answers.
#[utoipa::path(get, path = "/readyz", tag = "health", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn readyz(State(engine): State<Engine>) -> Answer<Health> {
    let ready = tokio::time::timeout(Duration::from_secs(3), engine.check_ready()).await;
    ready.map_err(|_| Problem::new(503, "unavailable", "the database does not answer"))??;
    Ok(healthz(State(engine)).await)
}
