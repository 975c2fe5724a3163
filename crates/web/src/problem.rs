//! Errors as `application/problem+json`.

use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use rehook_model::Problem;
use serde::Serialize;

pub(crate) struct Refusal(pub Problem);

pub(crate) type Answer<T> = Result<axum::Json<T>, Refusal>;

impl<E: Into<Problem>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Titled {
            title: Option<&'static str>,
            #[serde(flatten)]
            problem: Problem,
        }
        let status =
            StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let wants_token = self.0.code == "unauthorized";
        let title = status.canonical_reason();
        let problem = self.0.clone();
        let mut response = (status, axum::Json(Titled { title, problem })).into_response();
        // The dashboard takes the problem from here, and shows it as a page.
        response.extensions_mut().insert(self.0);
        let headers = response.headers_mut();
        let content_type = HeaderValue::from_static("application/problem+json");
        headers.insert(CONTENT_TYPE, content_type);
        if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from(5));
        }
        if wants_token {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
