//! Erasing.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Erasure, ErasureRequest};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(erase))
}

/// Erase an account, a resource or an event.
///
/// It answers once the bytes are gone. If the caller hangs up, the erasure goes on.
#[utoipa::path(post, path = "/api/erasures", tag = "erasures", request_body = ErasureRequest, responses((status = 200, body = Erasure)))]
async fn erase(
    Call(engine, caller): Call,
    query: Query,
    Input(request): Input<ErasureRequest>,
) -> Answer<Erasure> {
    // Ignoring a `resourceId` or `dryRun` in the query would erase more than the caller meant.
    query.finish()?;
    Ok(Json(engine.erasures(&caller).erase(request).await?))
}
