//! The workspace's own records.

use askama::Template;
use axum::Router;
use axum::routing::get;
use rehook_engine::Engine;
use rehook_model::api::{AuditEntry, Page};

use crate::dashboard::{Screen, View, render};

pub(super) fn routes() -> Router<Engine> {
    Router::new().route("/audit", get(audit))
}

#[derive(Template)]
#[template(path = "workspace/audit.html")]
struct Audit {
    view: View,
    entries: Page<AuditEntry>,
}

async fn audit(view: View) -> Screen {
    let (page, rest) = view.paging()?;
    rest.finish()?;
    let entries = view.engine.audit(&view.caller, page).await?;
    render(Audit { view, entries })
}
