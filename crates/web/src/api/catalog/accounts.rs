//! A source's accounts.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Account, Page};
use rehook_model::config::{Keys, Verb};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::bodies::AccountBody;
use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_accounts))
        .routes(routes!(
            get_account,
            put_account,
            patch_account,
            delete_account
        ))
}

/// List the accounts that a source has been given, or has heard from.
#[utoipa::path(get, path = "/api/sources/{source}/accounts", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Page<Account>)))]
async fn list_accounts(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    query: Query,
) -> Answer<Page<Account>> {
    let accounts = engine.accounts(&caller).list(&source).await?;
    Ok(Json(query.page_of(accounts, |account| &account.name)?))
}

/// Show an account.
#[utoipa::path(get, path = "/api/sources/{source}/accounts/{account}", tag = "sources", params(("source" = String, Path), ("account" = String, Path)), responses((status = 200, body = Account)))]
async fn get_account(
    Call(engine, caller): Call,
    Path((source, account)): Path<(String, String)>,
) -> Answer<Account> {
    Ok(Json(engine.accounts(&caller).get(&source, &account).await?))
}

/// Add an account, or replace its settings. A secret that is left out is kept. A source that comes from files takes them too.
#[utoipa::path(put, path = "/api/sources/{source}/accounts/{account}", tag = "sources", params(("source" = String, Path), ("account" = String, Path)), request_body = AccountBody, responses((status = 200, body = Account)))]
async fn put_account(
    Call(engine, caller): Call,
    Path((source, account)): Path<(String, String)>,
    Input(body): Input<Keys>,
) -> Answer<Account> {
    let accounts = engine.accounts(&caller);
    let edited = accounts.edit(&source, &account, Verb::Put, body);
    Ok(Json(edited.await?))
}

/// Change the given keys of an account; null removes one.
#[utoipa::path(patch, path = "/api/sources/{source}/accounts/{account}", tag = "sources", params(("source" = String, Path), ("account" = String, Path)), request_body = AccountBody, responses((status = 200, body = Account)))]
async fn patch_account(
    Call(engine, caller): Call,
    Path((source, account)): Path<(String, String)>,
    Input(body): Input<Keys>,
) -> Answer<Account> {
    let accounts = engine.accounts(&caller);
    let edited = accounts.edit(&source, &account, Verb::Patch, body);
    Ok(Json(edited.await?))
}

/// Forget an account, with its credentials and watermarks. Its events stay.
///
/// Refused with `from_files` for one that only `rehook.toml` gives.
#[utoipa::path(delete, path = "/api/sources/{source}/accounts/{account}", tag = "sources", params(("source" = String, Path), ("account" = String, Path)), responses((status = 200, body = Account)))]
async fn delete_account(
    Call(engine, caller): Call,
    Path((source, account)): Path<(String, String)>,
) -> Answer<Account> {
    let accounts = engine.accounts(&caller);
    Ok(Json(accounts.delete(&source, &account).await?))
}
