//! Batches, rehearsals and the Tester.

use axum::Json;
use rehook_engine::{BatchCommand, Engine};
use rehook_model::api::{
    Batch, BatchRequest, Page, Preview, Rehearsal, RehearsalRequest, RehearsedRun, TestRequest,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(preview_batch))
        .routes(routes!(start_batch))
        .routes(routes!(list_batches))
        .routes(routes!(get_batch))
        .routes(routes!(pause_batch))
        .routes(routes!(resume_batch))
        .routes(routes!(cancel_batch))
        .routes(routes!(dismiss_batch))
        .routes(routes!(rehearse))
        .routes(routes!(test_hook))
}

/// See what a batch would run, skip and repeat.
#[utoipa::path(post, path = "/api/hooks/{hook}/batches/preview", tag = "batches", params(("hook" = String, Path)), request_body = BatchRequest, responses((status = 200, body = Preview)))]
async fn preview_batch(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(request): Input<BatchRequest>,
) -> Answer<Preview> {
    Ok(Json(engine.batches(&caller).preview(&hook, request).await?))
}

/// Start a batch, with the `asOf` and `count` of its preview.
///
/// Refused with `batch_active`, `batch_too_large`, `hook_disabled`, `hook_deleted`, `plan_excludes_replay` or `action_limit_reached`.
#[utoipa::path(post, path = "/api/hooks/{hook}/batches", tag = "batches", params(("hook" = String, Path)), request_body = BatchRequest, responses((status = 200, body = Batch)))]
async fn start_batch(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(request): Input<BatchRequest>,
) -> Answer<Batch> {
    Ok(Json(engine.batches(&caller).start(&hook, request).await?))
}

/// List batches, newest first.
#[utoipa::path(get, path = "/api/batches", tag = "batches", params(("hook" = Option<String>, Query), PageParams), responses((status = 200, body = Page<Batch>)))]
async fn list_batches(Call(engine, caller): Call, mut query: Query) -> Answer<Page<Batch>> {
    let page = query.take_paging()?;
    let hook = query.take("hook")?;
    query.finish()?;
    Ok(Json(engine.batches(&caller).list(hook, page).await?))
}

/// Show a batch, with its tally.
#[utoipa::path(get, path = "/api/batches/{id}", tag = "batches", params(("id" = String, Path)), responses((status = 200, body = Batch)))]
async fn get_batch(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Batch> {
    Ok(Json(engine.batches(&caller).get(&id).await?))
}

/// Pause a batch. Its executing runs finish.
#[utoipa::path(post, path = "/api/batches/{id}/pause", tag = "batches", params(("id" = String, Path)), responses((status = 200, body = Batch)))]
async fn pause_batch(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Batch> {
    let batches = engine.batches(&caller);
    Ok(Json(batches.command(&id, BatchCommand::Pause).await?))
}

/// Resume a paused batch.
#[utoipa::path(post, path = "/api/batches/{id}/resume", tag = "batches", params(("id" = String, Path)), responses((status = 200, body = Batch)))]
async fn resume_batch(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Batch> {
    let batches = engine.batches(&caller);
    Ok(Json(batches.command(&id, BatchCommand::Resume).await?))
}

/// Cancel a batch. Its executing runs finish, and the rest count as never replayed.
#[utoipa::path(post, path = "/api/batches/{id}/cancel", tag = "batches", params(("id" = String, Path)), responses((status = 200, body = Batch)))]
async fn cancel_batch(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Batch> {
    let batches = engine.batches(&caller);
    Ok(Json(batches.command(&id, BatchCommand::Cancel).await?))
}

/// Mark a batch that has ended as seen. Its record stays.
#[utoipa::path(post, path = "/api/batches/{id}/dismiss", tag = "batches", params(("id" = String, Path)), responses((status = 200, body = Batch)))]
async fn dismiss_batch(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Batch> {
    let batches = engine.batches(&caller);
    Ok(Json(batches.command(&id, BatchCommand::Dismiss).await?))
}

/// Run the current code, or a draft, on the matching events with nothing sent.
#[utoipa::path(post, path = "/api/hooks/{hook}/rehearsals", tag = "batches", params(("hook" = String, Path)), request_body = RehearsalRequest, responses((status = 200, body = Rehearsal)))]
async fn rehearse(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(request): Input<RehearsalRequest>,
) -> Answer<Rehearsal> {
    let dry_runs = engine.dry_runs(&caller);
    Ok(Json(dry_runs.rehearse(&hook, request).await?))
}

/// Try a hook on one payload. Nothing is sent unless `live`.
#[utoipa::path(post, path = "/api/hooks/{hook}/test", tag = "batches", params(("hook" = String, Path)), request_body = TestRequest, responses((status = 200, body = RehearsedRun)))]
async fn test_hook(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(request): Input<TestRequest>,
) -> Answer<RehearsedRun> {
    Ok(Json(engine.dry_runs(&caller).test(&hook, request).await?))
}
