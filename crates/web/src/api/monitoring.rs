//! Alerts, and statistics over time.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Alert, AlertState, Page, Range, Stats};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, PageParams, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_alerts))
        .routes(routes!(get_stats))
}

/// List alerts, newest first.
#[utoipa::path(
    get, path = "/api/alerts", tag = "workspace",
    params(("state" = Option<AlertState>, Query, description = "By default, both"), PageParams),
    responses((status = 200, body = Page<Alert>)),
)]
async fn list_alerts(Call(engine, caller): Call, mut query: Query) -> Answer<Page<Alert>> {
    let state = query.take("state")?;
    let page = query.into_paging()?;
    Ok(Json(engine.alerts(&caller, state, page).await?))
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
