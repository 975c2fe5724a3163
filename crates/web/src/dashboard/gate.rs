//! What every page goes through: its viewer is checked, and its refusal is made a page too.

use askama::Template;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::Method;
use http::header::AUTHORIZATION;
use http::request::Parts;
use rehook_engine::{Caller, Engine, Error, pass_of};
use rehook_model::Problem;

use super::view::{View, address, render};
use crate::cookies;
use crate::extract::{Query, caller_of};
use crate::problem::Refusal;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    view: View,
    problem: Problem,
}

impl ErrorPage {
    fn title(&self) -> &'static str {
        match self.problem.status {
            400 => "This address is not understood",
            403 => "Your role does not allow this",
            404 => "Not found",
            _ => "This cannot be shown just now",
        }
    }
}

pub(super) async fn admit(State(engine): State<Engine>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    // A script's request is checked as a call to the API is, so no other site can make one. It gets problems as JSON.
    let is_script = parts.headers.contains_key(AUTHORIZATION) || parts.method != Method::GET;
    let session = cookies::session(&parts.headers).unwrap_or_default();
    let caller = match is_script {
        true => caller_of(&engine, &parts.headers).await,
        false => match switch_workspace(&parts) {
            Some(redirect) => return redirect,
            None => visitor(&engine, &session, &parts).await,
        },
    };
    let view = match caller {
        Ok(caller) => View::of(&engine, caller, pass_of(&session), &parts).await,
        Err(Error::Problem(problem)) if problem.status == 401 && !is_script => {
            let here = parts.uri.path_and_query().map(|it| it.as_str());
            let next = here.filter(|it| *it != "/").unwrap_or_default();
            return Redirect::to(&address("/sign-in", [("next", next)])).into_response();
        }
        Err(error) => Err(error.into()),
    };
    let view = match view {
        Ok(view) => view,
        Err(refusal) => return refusal.into_response(),
    };
    parts.extensions.insert(view.clone());
    let mut response = next.run(Request::from_parts(parts, body)).await;
    let status = response.status();
    match response.extensions_mut().remove() {
        Some(problem) if !is_script => {
            (status, render(ErrorPage { view, problem })).into_response()
        }
        _ => response,
    }
}

/// `?workspace=` works on any page, so that a link can name one.
fn switch_workspace(request: &Parts) -> Option<Response> {
    let mut query = Query::of(&request.uri);
    let name: String = query.take("workspace").ok()??;
    let cookie = cookies::set_workspace(&request.headers, &name);
    let here = address(super::local_path(request.uri.path()), query.0);
    Some((cookie, Redirect::to(&here)).into_response())
}

/// Finds a session's caller in the workspace that was last chosen, or in its own if that one is out of reach.
async fn visitor(engine: &Engine, session: &str, request: &Parts) -> Result<Caller, Error> {
    let chosen = cookies::workspace(&request.headers);
    let auth = engine.auth();
    match auth.caller_in_session(session, chosen.as_deref()).await {
        Err(Error::Problem(problem)) if problem.status == 404 => {
            auth.caller_in_session(session, None).await
        }
        found => found,
    }
}

pub(super) async fn no_such_page() -> Refusal {
    Problem::not_found("page at this address").into()
}
