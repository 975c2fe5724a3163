//! `POST /in/{source}`. It is served ahead of the router, as the one route that must be fastest.

use std::time::Instant;

use axum::response::{IntoResponse, Response};
use http::header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{Method, Request};
use rehook_engine::{Accepted, Engine};
use rehook_model::api::Received;
use rehook_model::event::Delivery;
use rehook_model::{Problem, header};

use crate::body;
use crate::connections::WatchedBody;
use crate::problem::Refusal;

pub(crate) const PREFIX: &str = "/in/";

/// Receive a webhook.
///
/// A 200 means that the event is on disk. A source of another workspace is at `/in/{workspace}/{source}`.
#[utoipa::path(
    post,
    path = "/in/{source}",
    tag = "receiving",
    security(()),
    params(("source" = String, Path)),
    request_body(content = String, description = "Any bytes, up to 25 MiB", content_type = "*/*"),
    responses((status = 200, body = Received)),
)]
pub(crate) async fn receive(engine: &Engine, request: Request<WatchedBody>) -> Response {
    if request.method() != Method::POST {
        let detail = "webhooks are sent here with POST";
        let problem = Problem::new(405, "method_not_allowed", detail);
        return ([(ALLOW, "POST")], Refusal(problem)).into_response();
    }
    match store(engine, request).await {
        Ok(Accepted::Event(received)) => axum::Json(received).into_response(),
        Ok(Accepted::Handshake { content_type, body }) => {
            let no_sniffing = (X_CONTENT_TYPE_OPTIONS, "nosniff");
            ([(CONTENT_TYPE, content_type), no_sniffing], body).into_response()
        }
        Err(problem) => Refusal(problem).into_response(),
    }
}

async fn store(engine: &Engine, request: Request<WatchedBody>) -> Result<Accepted, Problem> {
    let began = Instant::now();
    let (head, incoming) = request.into_parts();
    let address = head.uri.path()[PREFIX.len()..].trim_end_matches('/');
    let (workspace, source) = match address.split_once('/') {
        Some((workspace, source)) => (Some(workspace), source),
        None => (None, address),
    };
    let receiver = engine.receiver();
    let (id, answer) = match receiver.check_source(workspace, source) {
        Ok(id) => {
            let receiving = async {
                let (body, _share) = body::read(incoming).await?;
                let headers = as_text(&head.headers);
                let delivery = Delivery { headers, body };
                Ok(receiver.receive(workspace, source, delivery).await?)
            };
            (Some(id), receiving.await)
        }
        Err(error) => {
            body::discard(incoming);
            (None, Err(error.into()))
        }
    };
    receiver.count_delivery(id, answer.as_ref(), began.elapsed());
    answer
}

fn as_text(headers: &http::HeaderMap) -> Vec<(String, String)> {
    let text = |value: &http::HeaderValue| header::to_text(value.as_bytes());
    let pairs = headers.iter();
    (pairs.map(|(name, value)| (name.as_str().to_owned(), text(value)))).collect()
}
