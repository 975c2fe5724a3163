//! What handlers take from a request. Whatever is not understood is refused, with its name.

use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, Request};
use http::request::Parts;
use rehook_engine::{Caller, Engine};
use rehook_model::Problem;
use rehook_model::api::Paging;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::body;
use crate::problem::Refusal;

const DEFAULT_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 1_000;

/// An authenticated call.
pub(crate) struct Call(pub Engine, pub Caller);

impl FromRequestParts<Engine> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Refusal> {
        let header = |name| {
            parts
                .headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let credentials = header("authorization").and_then(|value| value.split_once(' '));
        let token = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token);
        Ok(Self(
            engine.clone(),
            engine.authenticate(token, header("rehook-workspace"))?,
        ))
    }
}

/// A JSON body, whatever its content type says. No body at all reads as `{}`.
pub(crate) struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Engine> for Input<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Engine) -> Result<Self, Refusal> {
        let (bytes, _share) = body::read(request.into_body()).await?;
        let json = match bytes
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(&bytes)
            .trim_ascii()
        {
            b"" => b"{}",
            json if json.starts_with(b"{") => json,
            _ => return Err(Problem::invalid("the body must be a JSON object").into()),
        };
        let mut reader = serde_json::Deserializer::from_slice(json);
        let value = serde_path_to_error::deserialize(&mut reader)
            .map_err(|error| Problem::invalid(error.to_string()))?;
        reader
            .end()
            .map_err(|error| Problem::invalid(error.to_string()))?;
        Ok(Self(value))
    }
}

/// The query string. A handler takes what it knows, and must account for the rest.
pub(crate) struct Query(pub Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self(
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        ))
    }
}

impl Query {
    pub fn take<T: FromStr<Err: std::fmt::Display>>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, Problem> {
        let values: Vec<_> = self.0.extract_if(.., |(each, _)| each == name).collect();
        match &values[..] {
            [] => Ok(None),
            [(_, value)] => value
                .parse()
                .map(Some)
                .map_err(|cause| Problem::invalid(format!("{name}: {cause}"))),
            _ => Err(Problem::invalid(format!(
                "{name} is given twice; give it once"
            ))),
        }
    }

    pub fn take_paging<Id: FromStr<Err = String>>(&mut self) -> Result<Paging<Id>, Problem> {
        let limit = self.take("limit")?.unwrap_or(DEFAULT_LIMIT);
        if !(1..=LARGEST_LIMIT).contains(&limit) {
            return Err(Problem::invalid(format!(
                "limit is from 1 to {LARGEST_LIMIT}; follow nextCursor for more"
            )));
        }
        Ok(Paging {
            limit,
            before: self.take("cursor")?,
        })
    }

    pub fn finish(self) -> Result<(), Problem> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(Problem::invalid(format!(
                "this route has no parameter {name:?}"
            )))
        })
    }
}

/// Describes [`Query::take_paging`].
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it exists for the API's description")]
pub(crate) struct PageParams {
    /// From 1 to 1,000; default 100.
    limit: Option<usize>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}
