//! Signing in, with a token or a one-time link, and signing out.

use askama::Template;
use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use http::{HeaderMap, StatusCode};
use rehook_engine::{Engine, Error};
use rehook_model::Problem;

use super::view::{View, render};
use super::{local_path, words};
use crate::extract::{Path, Query};
use crate::problem::Refusal;
use crate::{body, cookies};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    theme: &'static str,
    next: &'a str,
    error: Option<String>,
}

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/sign-in", get(show).post(with_token))
        .route("/sign-in/{code}", get(with_link))
}

fn form(headers: &HeaderMap, next: &str, problem: Option<Problem>) -> Response {
    let status = problem.as_ref().map_or(200, |it| it.status);
    let page = SignIn {
        theme: cookies::theme(headers),
        next,
        error: problem.map(|it| words::sentence(&it.detail)),
    };
    let status = StatusCode::from_u16(status).unwrap_or_default();
    (status, render(page)).into_response()
}

fn enter(engine: &Engine, headers: &HeaderMap, session: &str, next: &str) -> Response {
    let cookie = cookies::set_session(engine, headers, Some(session));
    (cookie, Redirect::to(local_path(next))).into_response()
}

fn next_of(query: &mut Query) -> Result<String, Problem> {
    Ok(query.take("next")?.unwrap_or_default())
}

async fn show(headers: HeaderMap, mut query: Query) -> Result<Response, Refusal> {
    Ok(form(&headers, &next_of(&mut query)?, None))
}

async fn with_token(State(engine): State<Engine>, request: Request) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    let headers = &request.headers;
    if (headers.get("sec-fetch-site")).is_some_and(|site| site != "same-origin") {
        let detail = "another site sent that form; sign in here";
        let problem = Problem::new(403, "forbidden", detail);
        return Ok(form(headers, "", Some(problem)));
    }
    let bytes = body::read_form(body).await?;
    let mut fields = Query(form_urlencoded::parse(&bytes).into_owned().collect());
    let token = fields.take::<String>("token")?;
    let next = next_of(&mut fields)?;
    let problem = match engine.auth().start_session(token.as_deref()).await {
        Ok(session) => return Ok(enter(&engine, headers, &session, &next)),
        Err(Error::Problem(problem)) if problem.status == 401 => Problem {
            detail: "that token is not known here, or has been revoked".to_owned(),
            ..problem
        },
        Err(error) => error.into(),
    };
    Ok(form(headers, &next, Some(problem)))
}

async fn with_link(
    State(engine): State<Engine>,
    Path(code): Path<String>,
    headers: HeaderMap,
    mut query: Query,
) -> Result<Response, Refusal> {
    let next = next_of(&mut query)?;
    let problem = match engine.auth().follow_link(&code).await {
        Ok(session) => return Ok(enter(&engine, &headers, &session, &next)),
        Err(error) => error.into(),
    };
    // Whoever clicks a link twice is signed in already.
    let session = cookies::session(&headers).unwrap_or_default();
    match engine.auth().caller_in_session(&session, None).await {
        Ok(_) => Ok(Redirect::to(local_path(&next)).into_response()),
        Err(_) => Ok(form(&headers, &next, Some(problem))),
    }
}

pub(super) async fn sign_out(view: View, headers: HeaderMap) -> Result<Response, Refusal> {
    let session = cookies::session(&headers).unwrap_or_default();
    view.engine.auth().end_session(&session).await?;
    Ok((cookies::set_session(&view.engine, &headers, None), ()).into_response())
}
