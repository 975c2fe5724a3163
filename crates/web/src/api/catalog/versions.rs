//! The versions of hooks and sources.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::Problem;
use rehook_model::api::{Page, Paging, Version};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_hook_versions))
        .routes(routes!(get_hook_version))
        .routes(routes!(list_source_versions))
        .routes(routes!(get_source_version))
}

struct Cursor(i64);

impl std::str::FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let remedy = "give the nextCursor of the page before";
        text.parse().map(Self).map_err(|_| remedy.to_owned())
    }
}

fn paging(query: Query) -> Result<Paging<i64>, Problem> {
    let Paging { limit, before } = query.into_paging::<Cursor>()?;
    let before = before.map(|cursor| cursor.0);
    Ok(Paging { limit, before })
}

/// List a hook's versions, newest first, even after it is removed.
#[utoipa::path(get, path = "/api/hooks/{hook}/versions", tag = "hooks", params(("hook" = String, Path), PageParams), responses((status = 200, body = Page<Version>)))]
async fn list_hook_versions(
    Call(engine, caller): Call,
    Path(hook): Path<String>,
    query: Query,
) -> Answer<Page<Version>> {
    let versions = engine.versions(&caller);
    let page = paging(query)?;
    Ok(Json(versions.hook_versions(&hook, page).await?))
}

/// Show one version of a hook, without its secrets.
#[utoipa::path(get, path = "/api/hooks/{hook}/versions/{version}", tag = "hooks", params(("hook" = String, Path), ("version" = i64, Path)), responses((status = 200, body = Version)))]
async fn get_hook_version(
    Call(engine, caller): Call,
    Path((hook, version)): Path<(String, String)>,
) -> Answer<Version> {
    let versions = engine.versions(&caller);
    Ok(Json(versions.hook_version(&hook, &version).await?))
}

/// List a source's versions, newest first, even after it is removed.
#[utoipa::path(get, path = "/api/sources/{source}/versions", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Page<Version>)))]
async fn list_source_versions(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    query: Query,
) -> Answer<Page<Version>> {
    let versions = engine.versions(&caller);
    let page = paging(query)?;
    Ok(Json(versions.source_versions(&source, page).await?))
}

/// Show one version of a source, without its secrets.
#[utoipa::path(get, path = "/api/sources/{source}/versions/{version}", tag = "sources", params(("source" = String, Path), ("version" = i64, Path)), responses((status = 200, body = Version)))]
async fn get_source_version(
    Call(engine, caller): Call,
    Path((source, version)): Path<(String, String)>,
) -> Answer<Version> {
    let versions = engine.versions(&caller);
    Ok(Json(versions.source_version(&source, &version).await?))
}
