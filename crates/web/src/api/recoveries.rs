//! Recoveries.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Page, Recovery, RecoveryRequest};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(start_recovery, list_recoveries))
        .routes(routes!(get_recovery))
        .routes(routes!(cancel_recovery))
}

/// Recover from an outage: release the quarantine, reconcile, replay what is unprocessed, and retry what failed.
///
/// It answers at once. The recovery has its receipt when its state is no longer `running`.
#[utoipa::path(post, path = "/api/recoveries", tag = "recoveries", request_body = RecoveryRequest, responses((status = 200, body = Recovery)))]
async fn start_recovery(
    Call(engine, caller): Call,
    Input(request): Input<RecoveryRequest>,
) -> Answer<Recovery> {
    Ok(Json(engine.recoveries(&caller).start(request).await?))
}

/// List recoveries, newest first.
#[utoipa::path(get, path = "/api/recoveries", tag = "recoveries", params(PageParams), responses((status = 200, body = Page<Recovery>)))]
async fn list_recoveries(Call(engine, caller): Call, query: Query) -> Answer<Page<Recovery>> {
    let page = query.into_paging()?;
    Ok(Json(engine.recoveries(&caller).list(page).await?))
}

/// Show a recovery, with its progress or its receipt.
#[utoipa::path(get, path = "/api/recoveries/{id}", tag = "recoveries", params(("id" = String, Path)), responses((status = 200, body = Recovery)))]
async fn get_recovery(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Recovery> {
    Ok(Json(engine.recoveries(&caller).get(&id).await?))
}

/// Cancel a recovery, and the batches that it is sending.
///
/// Executing runs finish. It then ends as `failed`, with its receipt.
#[utoipa::path(post, path = "/api/recoveries/{id}/cancel", tag = "recoveries", params(("id" = String, Path)), responses((status = 200, body = Recovery)))]
async fn cancel_recovery(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Recovery> {
    Ok(Json(engine.recoveries(&caller).cancel(&id).await?))
}
