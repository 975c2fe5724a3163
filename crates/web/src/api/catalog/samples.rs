//! Trying a source.

use axum::Json;
use axum::body::Body;
use rehook_engine::Engine;
use rehook_model::api::Sampled;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::body;
use crate::extract::{Call, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(deliver_sample))
}

/// Deliver a signed sample to a source, as its provider would. Its hooks really run.
#[utoipa::path(
    post,
    path = "/api/sources/{source}/samples/{type}",
    tag = "sources",
    params(("source" = String, Path), ("type" = String, Path, description = "The event's type, with `%2F` for `/`")),
    request_body(content = Option<String>, description = "The event's bytes; without any, the provider's sample", content_type = "*/*"),
    responses((status = 200, body = Sampled)),
)]
async fn deliver_sample(
    Call(engine, caller): Call,
    Path((source, event_type)): Path<(String, String)>,
    query: Query,
    body: Body,
) -> Answer<Sampled> {
    query.finish()?;
    let (data, _share) = body::read(body).await?;
    let data = Some(data).filter(|data| !data.is_empty());
    let receiver = engine.receiver();
    let sampled = receiver.deliver_sample(&caller, &source, event_type, data);
    Ok(Json(sampled.await?))
}
