//! Hooks: their list, code, settings, versions and Tester.

mod code;
mod list;
mod settings;
mod tester;
mod versions;

use axum::Router;
use axum::routing::get;
use rehook_engine::Engine;
use rehook_model::Filter;
use rehook_model::api::{Hook, Paging, Run};

use crate::dashboard::View;
use crate::problem::Refusal;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/hooks", get(list::show))
        .route("/new/hook", get(settings::new))
        .route("/hooks/{hook}", get(code::show))
        .route("/hooks/{hook}/settings", get(settings::show))
        .route("/hooks/{hook}/versions", get(versions::show))
        .route("/hooks/{hook}/tester", get(tester::show).post(tester::run))
}

fn can_edit(view: &View, hook: &Hook) -> bool {
    view.is_admin() && !hook.from_files
}

/// Newest first.
async fn latest_runs(view: &View, hook: &Hook, limit: usize) -> Result<Vec<Run>, Refusal> {
    let (name, before) = (Some(hook.name.clone()), None);
    let page = Paging { limit, before };
    let runs = view
        .engine
        .runs(&view.caller)
        .list(name, Filter::default(), page)
        .await?;
    Ok(runs.items)
}
