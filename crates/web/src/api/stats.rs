//! Events, failures and latency over time.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Range, Stats};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(get_stats))
}

/// Count events and failures, and give latencies, over time.
#[utoipa::path(
    get, path = "/api/stats", tag = "workspace",
    params(("range" = Option<Range>, Query, description = "By default, `day`")),
    responses((status = 200, body = Stats)),
)]
async fn get_stats(Call(engine, caller): Call, mut query: Query) -> Answer<Stats> {
    let range = query.take("range")?.unwrap_or_default();
    query.finish()?;
    Ok(Json(engine.stats(&caller, range).await?))
}
