//! A hook's code, beside its latest run.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use rehook_model::api::{Hook, Run};

use super::latest_runs;
use crate::dashboard::{View, render};
use crate::extract::Path;
use crate::problem::Refusal;

#[derive(Template)]
#[template(path = "hooks/code.html")]
struct Code {
    view: View,
    hook: Hook,
    latest: Option<Run>,
}

pub(super) async fn show(view: View, Path(name): Path<String>) -> Result<Response, Refusal> {
    let hooks = view.engine.hooks(&view.caller);
    if hooks.any(&name).await?.removed {
        return Ok(Redirect::to(&format!("/hooks/{name}/logs")).into_response());
    }
    let hook = hooks.get(&name).await?;
    let runs = view.engine.runs(&view.caller);
    let latest = match latest_runs(&view, &hook, 1).await?.pop() {
        Some(run) => Some(runs.get(&run.id.to_string()).await?),
        None => None,
    };
    Ok(render(Code { view, hook, latest }).into_response())
}
