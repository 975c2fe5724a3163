//! Deploying, and what is deployed.

mod accounts;
mod bodies;
mod versions;

use axum::Json;
use axum::body::Body;
use rehook_engine::Engine;
use rehook_model::api::{Deployed, Hook, Page, Poll, Quarantine, Sampled, Source};
use rehook_model::config::{Keys, Project, Verb};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::bodies::{HookBody, SourceBody};
use super::workspace::PlanParams;
use crate::body;
use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(deploy))
        .routes(routes!(list_hooks))
        .routes(routes!(get_hook, put_hook, patch_hook, delete_hook))
        .routes(routes!(list_sources))
        .routes(routes!(get_source, put_source, patch_source, delete_source))
        .routes(routes!(list_quarantine))
        .routes(routes!(poll_source))
        .routes(routes!(deliver_sample))
        .merge(accounts::routes())
        .merge(versions::routes())
}

/// Apply a project folder, whole or not at all.
///
/// Refused with `name_taken` or `source_in_use` if it would undo what was made through the API, and with
/// `shortens_retention` if its plan would remove history, unless that is confirmed.
#[utoipa::path(post, path = "/api/deploy", tag = "hooks", params(PlanParams), request_body = Project, responses((status = 200, body = Deployed)))]
async fn deploy(
    Call(engine, caller): Call,
    query: Query,
    Input(project): Input<Project>,
) -> Answer<Deployed> {
    let shorten = PlanParams::of(query)?.shorten_retention;
    let deploys = engine.deploys(&caller);
    Ok(Json(deploys.deploy(project, shorten).await?))
}

/// List hooks.
#[utoipa::path(get, path = "/api/hooks", tag = "hooks", params(PageParams), responses((status = 200, body = Page<Hook>)))]
async fn list_hooks(Call(engine, caller): Call, query: Query) -> Answer<Page<Hook>> {
    let hooks = engine.hooks(&caller).list().await?;
    Ok(Json(query.page_of(hooks, |hook| &hook.name)?))
}

/// Show a hook, with its code.
#[utoipa::path(get, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), responses((status = 200, body = Hook)))]
async fn get_hook(Call(engine, caller): Call, Path(hook): Path<String>) -> Answer<Hook> {
    Ok(Json(engine.hooks(&caller).get(&hook).await?))
}

/// Make a hook, or replace its settings. Secrets that are left out are kept.
///
/// Refused with `from_files`, `version_conflict` or `limit_reached`.
#[utoipa::path(put, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), request_body = HookBody, responses((status = 200, body = Hook)))]
async fn put_hook(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(body): Input<Keys>,
) -> Answer<Hook> {
    let hooks = engine.hooks(&caller);
    Ok(Json(hooks.edit(&hook, Verb::Put, body).await?))
}

/// Change the given keys of a hook; null removes one.
///
/// `enabled` can be changed for a hook from files too, and survives restarts and deploys.
#[utoipa::path(patch, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), request_body = HookBody, responses((status = 200, body = Hook)))]
async fn patch_hook(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(body): Input<Keys>,
) -> Answer<Hook> {
    let hooks = engine.hooks(&caller);
    Ok(Json(hooks.edit(&hook, Verb::Patch, body).await?))
}

/// Remove a hook. Its runs and versions stay readable.
#[utoipa::path(delete, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), responses((status = 200, body = Hook)))]
async fn delete_hook(Call(engine, caller): Call, Path(hook): Path<String>) -> Answer<Hook> {
    Ok(Json(engine.hooks(&caller).delete(&hook).await?))
}

/// List sources.
#[utoipa::path(get, path = "/api/sources", tag = "sources", params(PageParams), responses((status = 200, body = Page<Source>)))]
async fn list_sources(Call(engine, caller): Call, query: Query) -> Answer<Page<Source>> {
    let sources = engine.sources(&caller).list().await?;
    Ok(Json(query.page_of(sources, |source| &source.name)?))
}

/// Show a source.
#[utoipa::path(get, path = "/api/sources/{source}", tag = "sources", params(("source" = String, Path)), responses((status = 200, body = Source)))]
async fn get_source(Call(engine, caller): Call, Path(source): Path<String>) -> Answer<Source> {
    Ok(Json(engine.sources(&caller).get(&source).await?))
}

/// Make a source, or replace its settings. Secrets that are left out are kept.
///
/// Refused with `from_files`, `version_conflict` or `limit_reached`.
#[utoipa::path(put, path = "/api/sources/{source}", tag = "sources", params(("source" = String, Path)), request_body = SourceBody, responses((status = 200, body = Source)))]
async fn put_source(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    Input(body): Input<Keys>,
) -> Answer<Source> {
    let sources = engine.sources(&caller);
    Ok(Json(sources.edit(&source, Verb::Put, body).await?))
}

/// Change the given keys of a source; null removes one.
#[utoipa::path(patch, path = "/api/sources/{source}", tag = "sources", params(("source" = String, Path)), request_body = SourceBody, responses((status = 200, body = Source)))]
async fn patch_source(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    Input(body): Input<Keys>,
) -> Answer<Source> {
    let sources = engine.sources(&caller);
    Ok(Json(sources.edit(&source, Verb::Patch, body).await?))
}

/// Remove a source. Its events stay.
///
/// Refused with `from_files` or `source_in_use`.
#[utoipa::path(delete, path = "/api/sources/{source}", tag = "sources", params(("source" = String, Path)), responses((status = 200, body = Source)))]
async fn delete_source(Call(engine, caller): Call, Path(source): Path<String>) -> Answer<Source> {
    Ok(Json(engine.sources(&caller).delete(&source).await?))
}

/// List the deliveries that a source has refused and kept, newest first.
///
/// They never run. When the source's settings change, those that then verify become events, once.
#[utoipa::path(get, path = "/api/sources/{source}/quarantine", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Quarantine)))]
async fn list_quarantine(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    query: Query,
) -> Answer<Quarantine> {
    let page = query.into_paging()?;
    Ok(Json(engine.quarantine(&caller, &source, page).await?))
}

/// Poll now, and wait for the result. A poll that fails is a 502, `poll_failed`, with the cause.
#[utoipa::path(post, path = "/api/sources/{source}/poll", tag = "sources", params(("source" = String, Path)), responses((status = 200, body = Poll)))]
async fn poll_source(Call(engine, caller): Call, Path(source): Path<String>) -> Answer<Poll> {
    Ok(Json(engine.pollers(&caller).poll(&source).await?))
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
