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
use rehook_model::api::{Hook, Run};

use crate::dashboard::{View, first_page};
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

/// Lists a hook's latest runs, newest first.
async fn latest_runs(view: &View, hook: &Hook, limit: usize) -> Result<Vec<Run>, Refusal> {
    let runs = view.engine.runs(&view.caller);
    let name = Some(hook.name.clone());
    let page = runs.list(name, Filter::default(), first_page(limit));
    Ok(page.await?.items)
}
