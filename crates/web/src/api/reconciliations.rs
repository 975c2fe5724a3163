//! Reconciliations.

use axum::Json;
use rehook_engine::Engine;
use rehook_model::api::{Page, ReconcileRequest, Reconciliation};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::Answer;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(reconcile, list_reconciliations))
        .routes(routes!(get_reconciliation))
}

/// Compare the provider's records with what was received, and make an event of each gap. It answers at once.
///
/// Refused with `before_first_seen`, `before_receipts`, `no_credentials`, `nothing_to_reconcile` or `not_reconcilable`.
#[utoipa::path(post, path = "/api/sources/{source}/reconciliations", tag = "sources", params(("source" = String, Path)), request_body = ReconcileRequest, responses((status = 200, body = Reconciliation)))]
async fn reconcile(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    Input(request): Input<ReconcileRequest>,
) -> Answer<Reconciliation> {
    let reconciliations = engine.reconciliations(&caller);
    Ok(Json(reconciliations.start(&source, request).await?))
}

/// List a source's reconciliations, newest first.
#[utoipa::path(get, path = "/api/sources/{source}/reconciliations", tag = "sources", params(("source" = String, Path), PageParams), responses((status = 200, body = Page<Reconciliation>)))]
async fn list_reconciliations(
    Call(engine, caller): Call,
    Path(source): Path<String>,
    query: Query,
) -> Answer<Page<Reconciliation>> {
    let page = query.into_paging()?;
    let reconciliations = engine.reconciliations(&caller);
    Ok(Json(reconciliations.list(&source, page).await?))
}

/// Show a reconciliation, with its counts so far.
#[utoipa::path(get, path = "/api/reconciliations/{id}", tag = "sources", params(("id" = String, Path)), responses((status = 200, body = Reconciliation)))]
async fn get_reconciliation(
    Call(engine, caller): Call,
    Path(id): Path<String>,
) -> Answer<Reconciliation> {
    Ok(Json(engine.reconciliations(&caller).get(&id).await?))
}
