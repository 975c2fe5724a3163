//! The caller's workspace: its usage and its audit log.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{AuditEntry, Page, Usage};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, PageParams, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(get_usage))
        .routes(routes!(list_audit))
}

/// Show how many actions have been sent, against the plan's limit.
#[utoipa::path(get, path = "/api/usage", tag = "workspace", responses((status = 200, body = Usage)))]
async fn get_usage(Call(engine, caller): Call) -> Answer<Usage> {
    Ok(Json(engine.usage(&caller).await?))
}

/// List who did what, newest first.
#[utoipa::path(get, path = "/api/audit", tag = "workspace", params(PageParams), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit(Call(engine, caller): Call, mut query: Query) -> Answer<Page<AuditEntry>> {
    let page = query.take_paging()?;
    query.finish()?;
    Ok(Json(engine.audit(&caller, page).await?))
}
