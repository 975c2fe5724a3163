//! Workspaces, with their plans, tokens, usage and audit logs.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::Problem;
use rehook_model::api::{
    AuditEntry, Me, NewToken, Page, SignInLink, Token, TokenRequest, Usage, Workspace,
    WorkspaceRequest,
};
use rehook_model::plan::PlanConfig;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(get_me))
        .routes(routes!(create_sign_in_link))
        .routes(routes!(get_usage))
        .routes(routes!(list_audit))
        .routes(routes!(list_workspaces, create_workspace))
        .routes(routes!(get_workspace))
        .routes(routes!(set_plan))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// Show who is calling: the token's name, role and workspace.
#[utoipa::path(get, path = "/api/me", tag = "workspace", responses((status = 200, body = Me)))]
async fn get_me(Call(_, caller): Call) -> Json<Me> {
    Json(caller.me())
}

/// Make a link that signs a browser in to the dashboard as this token. It works once, within 15 minutes.
#[utoipa::path(post, path = "/api/sign-in-links", tag = "workspace", responses((status = 200, body = SignInLink)))]
async fn create_sign_in_link(Call(engine, caller): Call) -> Answer<SignInLink> {
    Ok(Json(engine.auth().sign_in_link(&caller).await?))
}

/// Show how many actions have been sent: against the plan's limit, and by month and hook.
#[utoipa::path(get, path = "/api/usage", tag = "workspace", responses((status = 200, body = Usage)))]
async fn get_usage(Call(engine, caller): Call, query: Query) -> Answer<Usage> {
    query.finish()?;
    Ok(Json(engine.workspaces(&caller).usage().await?))
}

/// List who did what, newest first.
#[utoipa::path(get, path = "/api/audit", tag = "workspace", params(PageParams), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit(Call(engine, caller): Call, query: Query) -> Answer<Page<AuditEntry>> {
    let page = query.into_paging()?;
    Ok(Json(engine.workspaces(&caller).audit(page).await?))
}

/// List workspaces. A workspace's token sees only its own.
#[utoipa::path(get, path = "/api/workspaces", tag = "workspace", params(PageParams), responses((status = 200, body = Page<Workspace>)))]
async fn list_workspaces(Call(engine, caller): Call, query: Query) -> Answer<Page<Workspace>> {
    let workspaces = engine.workspaces(&caller).list().await?;
    Ok(Json(query.page_of(workspaces, |it| &it.name)?))
}

/// Make a workspace. A name that is taken is refused with `workspace_exists`.
#[utoipa::path(post, path = "/api/workspaces", tag = "workspace", request_body = WorkspaceRequest, responses((status = 200, body = Workspace)))]
async fn create_workspace(
    Call(engine, caller): Call,
    Input(request): Input<WorkspaceRequest>,
) -> Answer<Workspace> {
    Ok(Json(engine.workspaces(&caller).create(request).await?))
}

/// Show a workspace, with its plan.
#[utoipa::path(get, path = "/api/workspaces/{name}", tag = "workspace", params(("name" = String, Path)), responses((status = 200, body = Workspace)))]
async fn get_workspace(Call(engine, caller): Call, Path(name): Path<String>) -> Answer<Workspace> {
    Ok(Json(engine.workspaces(&caller).get(&name).await?))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
pub(super) struct PlanParams {
    /// Confirms a shorter retention, which removes the older runs and payloads for good.
    #[param(required = false)]
    pub shorten_retention: bool,
}

impl PlanParams {
    pub fn of(mut query: Query) -> Result<Self, Problem> {
        let shorten_retention = query.take("shortenRetention")?.unwrap_or_default();
        query.finish()?;
        Ok(Self { shorten_retention })
    }
}

/// Replace a workspace's plan. Keys that are left out take the preset's values.
///
/// Refused with `shortens_retention` if it would remove history, unless that is confirmed.
#[utoipa::path(put, path = "/api/workspaces/{name}/plan", tag = "workspace", params(("name" = String, Path), PlanParams), request_body = PlanConfig, responses((status = 200, body = Workspace)))]
async fn set_plan(
    Call(engine, caller): Call,
    Path(name): Path<String>,
    query: Query,
    Input(plan): Input<PlanConfig>,
) -> Answer<Workspace> {
    let shorten = PlanParams::of(query)?.shorten_retention;
    let workspaces = engine.workspaces(&caller);
    Ok(Json(workspaces.set_plan(&name, plan, shorten).await?))
}

/// List the workspace's tokens, revoked ones too, newest first.
#[utoipa::path(get, path = "/api/tokens", tag = "workspace", params(PageParams), responses((status = 200, body = Page<Token>)))]
async fn list_tokens(Call(engine, caller): Call, query: Query) -> Answer<Page<Token>> {
    let page = query.into_paging()?;
    Ok(Json(engine.tokens(&caller).list(page).await?))
}

/// Make a token. This answer is the only place where it is ever shown.
#[utoipa::path(post, path = "/api/tokens", tag = "workspace", request_body = TokenRequest, responses((status = 200, body = NewToken)))]
async fn create_token(
    Call(engine, caller): Call,
    Input(request): Input<TokenRequest>,
) -> Answer<NewToken> {
    Ok(Json(engine.tokens(&caller).create(request).await?))
}

/// Revoke a token, at once and on every node. Its open streams end.
#[utoipa::path(delete, path = "/api/tokens/{id}", tag = "workspace", params(("id" = String, Path)), responses((status = 200, body = Token)))]
async fn revoke_token(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Token> {
    Ok(Json(engine.tokens(&caller).revoke(&id).await?))
}
