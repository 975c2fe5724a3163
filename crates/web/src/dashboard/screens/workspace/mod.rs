//! The workspace's own records, and the API reference.

pub(super) mod alerts;
mod audit;
mod reference;
mod tokens;
mod usage;

use axum::Router;
use axum::routing::get;
use rehook_engine::Engine;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/alerts", get(alerts::list))
        .route("/audit", get(audit::list))
        .route("/usage", get(usage::show))
        .route("/usage/plan", get(usage::plan_dialog))
        .route("/new/workspace", get(usage::workspace_dialog))
        .route("/tokens", get(tokens::list))
        .route("/new/token", get(tokens::dialog))
        .route("/reference", get(reference::show))
}
