//! Runs: the log, and replay, retry and cancel of one.

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Extension, Json};
use futures_util::StreamExt;
use http::HeaderMap;
use rehook_engine::Engine;
use rehook_model::api::{
    Count, ErrorGroup, HookErrorGroup, Page, ReplayRequest, RetryRequest, Run, RunRequest,
};
use rehook_model::{Filter, header};
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::{Answer, Refusal};

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(count_runs))
        .routes(routes!(stream_runs))
        .routes(routes!(get_run))
        .routes(routes!(replay_run))
        .routes(routes!(replay_execution))
        .routes(routes!(retry_run))
        .routes(routes!(cancel_run))
        .routes(routes!(start_run))
        .routes(routes!(list_error_groups))
        .routes(routes!(list_all_error_groups))
}

/// List runs, newest first.
///
/// One request examines only so many runs. A page may thus be short or empty, and the list ends only when `nextCursor` is null.
#[utoipa::path(get, path = "/api/runs", tag = "runs", params(("hook" = Option<String>, Query), Filter, PageParams), responses((status = 200, body = Page<Run>)))]
async fn list_runs(Call(engine, caller): Call, mut query: Query) -> Answer<Page<Run>> {
    let page = query.take_paging()?;
    let hook = query.take("hook")?;
    let filter = query.into_filter()?;
    let found = engine.runs(&caller).search(hook, filter, page).await?;
    Ok(Json(found.into()))
}

/// Count runs.
#[utoipa::path(get, path = "/api/runs/count", tag = "runs", params(("hook" = Option<String>, Query), Filter), responses((status = 200, body = Count)))]
async fn count_runs(Call(engine, caller): Call, mut query: Query) -> Answer<Count> {
    let hook = query.take("hook")?;
    let filter = query.into_filter()?;
    let count = engine.runs(&caller).count(hook, filter).await?;
    Ok(Json(Count { count }))
}

/// Follow runs as their attempts end, on any node.
///
/// Server-sent events, each with a run as its data. A reader that falls behind gets a `missed` event with a count.
#[utoipa::path(get, path = "/api/runs/stream", tag = "runs", params(("hook" = Option<String>, Query)), responses((status = 200, body = Run, content_type = "text/event-stream")))]
async fn stream_runs(
    Call(engine, caller): Call,
    Extension(stop): Extension<CancellationToken>,
    mut query: Query,
) -> Result<impl IntoResponse, Refusal> {
    let hook: Option<String> = query.take("hook")?;
    query.finish()?;
    let runs = engine.runs(&caller).tail(hook.as_deref()).await?;
    let runs = engine.auth().while_admitted(&caller, runs);
    let events = runs.map(|item| match item {
        Ok(run) => Event::default().json_data(run),
        Err(missed) => Event::default().event("missed").json_data(missed),
    });
    Ok(Sse::new(events.take_until(stop.cancelled_owned())).keep_alive(KeepAlive::default()))
}

/// Show a run, with its attempts, steps, actions and logs.
#[utoipa::path(get, path = "/api/runs/{id}", tag = "runs", params(("id" = String, Path)), responses((status = 200, body = Run)))]
async fn get_run(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Run> {
    Ok(Json(engine.runs(&caller).get(&id).await?))
}

/// Replay a run: a new run on the same event, with the hook's current code.
///
/// Refused with `not_finished`, `event_unavailable`, `event_expired`, `hook_disabled`, `hook_deleted`, `called_run`,
/// `test_run`, `already_replayed`, `plan_excludes_replay` or `action_limit_reached`.
#[utoipa::path(post, path = "/api/runs/{id}/replay", tag = "runs", params(("id" = String, Path)), request_body = Option<ReplayRequest>, responses((status = 200, body = Run)))]
async fn replay_run(
    Call(engine, caller): Call,
    Path(id): Path<String>,
    Input(request): Input<ReplayRequest>,
) -> Answer<Run> {
    Ok(Json(engine.chains(&caller).replay(&id, request).await?))
}

/// The same as `/api/runs/{id}/replay`.
#[utoipa::path(post, path = "/api/executions/{id}/replay", tag = "runs", params(("id" = String, Path)), request_body = Option<ReplayRequest>, responses((status = 200, body = Run)))]
async fn replay_execution(
    call: Call,
    id: Path<String>,
    request: Input<ReplayRequest>,
) -> Answer<Run> {
    replay_run(call, id, request).await
}

/// Retry a run that failed or awaits a retry. Completed steps and actions are not done again.
#[utoipa::path(post, path = "/api/runs/{id}/retry", tag = "runs", params(("id" = String, Path)), request_body = Option<RetryRequest>, responses((status = 200, body = Run)))]
async fn retry_run(
    Call(engine, caller): Call,
    Path(id): Path<String>,
    Input(request): Input<RetryRequest>,
) -> Answer<Run> {
    Ok(Json(engine.chains(&caller).retry(&id, request).await?))
}

/// Cancel a run, and the runs that it is waiting for. One that is executing sends no further write.
#[utoipa::path(post, path = "/api/runs/{id}/cancel", tag = "runs", params(("id" = String, Path)), responses((status = 200, body = Run)))]
async fn cancel_run(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Run> {
    Ok(Json(engine.chains(&caller).cancel(&id).await?))
}

/// Run a hook on new data, or on a stored event that it never ran.
///
/// A stored event is held to the plan's terms for a replay: `plan_excludes_replay`, `event_expired`.
#[utoipa::path(
    post, path = "/api/hooks/{hook}/runs", tag = "runs", request_body = RunRequest, responses((status = 200, body = Run)),
    params(("hook" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A request with a key used before gives that time's run")),
)]
async fn start_run(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    headers: HeaderMap,
    Input(request): Input<RunRequest>,
) -> Answer<Run> {
    let key = headers.get("idempotency-key");
    let key = key.map(|value| header::to_text(value.as_bytes()));
    let chains = engine.chains(&caller);
    Ok(Json(chains.start(&hook, request, key).await?))
}

/// List a hook's unresolved runs by cause, largest group first.
#[utoipa::path(get, path = "/api/hooks/{hook}/error-groups", tag = "runs", params(("hook" = String, Path), PageParams), responses((status = 200, body = Page<ErrorGroup>)))]
async fn list_error_groups(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    query: Query,
) -> Answer<Page<ErrorGroup>> {
    let groups = engine.runs(&caller).error_groups(Some(hook)).await?;
    let groups = Page::whole(groups.into_iter().map(|it| it.group).collect());
    Ok(Json(query.page_of(groups, |group| &group.id)?))
}

/// List unresolved runs by hook and cause, largest group first. Removed hooks are left out unless named.
#[utoipa::path(get, path = "/api/error-groups", tag = "runs", params(("hook" = Option<String>, Query), PageParams), responses((status = 200, body = Page<HookErrorGroup>)))]
async fn list_all_error_groups(
    Call(engine, caller): Call,
    mut query: Query,
) -> Answer<Page<HookErrorGroup>> {
    let hook = query.take("hook")?;
    let groups = engine.runs(&caller).error_groups(hook).await?;
    // Hooks that fail in the same way share a group's id.
    let keyed = |it: HookErrorGroup| (format!("{}.{}", it.hook, it.group.id), it);
    let groups = Page::whole(groups.into_iter().map(keyed).collect());
    let Page { items, next_cursor } = query.page_of(groups, |(key, _)| key)?;
    let items = items.into_iter().map(|(_, group)| group).collect();
    Ok(Json(Page { items, next_cursor }))
}
