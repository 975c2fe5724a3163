//! Deploying, and what is deployed.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Account, Deployed, Hook, Page, Poll, Quarantine, Source, Switch};
use rehook_model::config::Project;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(deploy))
        .routes(routes!(list_hooks))
        .routes(routes!(get_hook, switch_hook))
        .routes(routes!(list_sources))
        .routes(routes!(get_source))
        .routes(routes!(list_quarantine))
        .routes(routes!(poll_source))
        .routes(routes!(list_accounts))
        .routes(routes!(get_account))
}

/// Apply a project folder, whole or not at all.
#[utoipa::path(post, path = "/api/deploy", tag = "hooks", request_body = Project, responses((status = 200, body = Deployed)))]
async fn deploy(Call(engine, caller): Call, Input(project): Input<Project>) -> Answer<Deployed> {
    Ok(Json(engine.deploy(&caller, project).await?))
}

/// List hooks.
#[utoipa::path(get, path = "/api/hooks", tag = "hooks", params(PageParams), responses((status = 200, body = Page<Hook>)))]
async fn list_hooks(Call(engine, caller): Call, query: Query) -> Answer<Page<Hook>> {
    let hooks = engine.hooks(&caller).await?;
    Ok(Json(query.page_of(hooks, |hook| &hook.name)?))
}

/// Show a hook, with its code.
#[utoipa::path(get, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), responses((status = 200, body = Hook)))]
async fn get_hook(Call(engine, caller): Call, Path(hook): Path<String>) -> Answer<Hook> {
    Ok(Json(engine.hook(&caller, &hook).await?))
}

/// Switch a hook on or off. That survives restarts and deploys.
#[utoipa::path(patch, path = "/api/hooks/{hook}", tag = "hooks", params(("hook" = String, Path)), request_body = Switch, responses((status = 200, body = Hook)))]
async fn switch_hook(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    Input(switch): Input<Switch>,
) -> Answer<Hook> {
    Ok(Json(
        engine.switch_hook(&caller, &hook, switch.enabled).await?,
    ))
}

/// List sources.
#[utoipa::path(get, path = "/api/sources", tag = "sources", params(PageParams), responses((status = 200, body = Page<Source>)))]
async fn list_sources(Call(engine, caller): Call, query: Query) -> Answer<Page<Source>> {
    let sources = engine.sources(&caller).await?;
    Ok(Json(query.page_of(sources, |source| &source.name)?))
}

/// Show a source.
#[utoipa::path(get, path = "/api/sources/{source}", tag = "sources", params(("source" = String, Path)), responses((status = 200, body = Source)))]
async fn get_source(Call(engine, caller): Call, Path(source): Path<String>) -> Answer<Source> {
    Ok(Json(engine.source(&caller, &source).await?))
}

/// List the accounts that a source has been given, or has heard from.
#[utoipa::path(get, path = "/api/sources/{source}/accounts", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Page<Account>)))]
async fn list_accounts(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    query: Query,
) -> Answer<Page<Account>> {
    let accounts = engine.accounts(&caller, &source).await?;
    Ok(Json(query.page_of(accounts, |account| &account.name)?))
}

/// Show an account.
#[utoipa::path(get, path = "/api/sources/{source}/accounts/{account}", tag = "sources", params(("source" = String, Path), ("account" = String, Path)), responses((status = 200, body = Account)))]
async fn get_account(
    Call(engine, caller): Call,
    Path((source, account)): Path<(String, String)>,
) -> Answer<Account> {
    Ok(Json(engine.account(&caller, &source, &account).await?))
}

/// List the deliveries that a source has refused and kept, newest first.
///
/// They never run. When the source's settings change, those that then verify become events, once.
#[utoipa::path(get, path = "/api/sources/{source}/quarantine", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Quarantine)))]
async fn list_quarantine(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    mut query: Query,
) -> Answer<Quarantine> {
    let page = query.take_paging()?;
    query.finish()?;
    Ok(Json(engine.quarantine(&caller, &source, page).await?))
}

/// Poll now, and wait for the result. A poll that fails is a 502, `poll_failed`, with the cause.
#[utoipa::path(post, path = "/api/sources/{source}/poll", tag = "sources", params(("source" = String, Path)), responses((status = 200, body = Poll)))]
async fn poll_source(Call(engine, caller): Call, Path(source): Path<String>) -> Answer<Poll> {
    Ok(Json(engine.poll(&caller, &source).await?))
}
