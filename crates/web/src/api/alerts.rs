//! What needs a person.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Alert, AlertState, Page};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, PageParams, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(list_alerts))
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
