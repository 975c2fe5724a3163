//! What handlers take from a request. Whatever is not understood is refused, with its name.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, MatchedPath, Request};
use http::request::Parts;
use http::{HeaderMap, Uri};
use rehook_engine::{Access, Caller, Engine};
use rehook_model::api::{Page, Paging};
use rehook_model::{Filter, Problem};
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::problem::Refusal;
use crate::{body, cookies};

const DEFAULT_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 1_000;

/// A call whose token is valid, and has the role that its route needs.
pub(crate) struct Call(pub Engine, pub Caller);

impl FromRequestParts<Engine> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Refusal> {
        let caller = caller_of(engine, &parts.headers).await?;
        let needed = match parts.extensions.get::<MatchedPath>() {
            Some(route) => Access::needed_for(parts.method.as_str(), route.as_str()),
            None => Access::Instance,
        };
        caller.require(needed, "this")?;
        Ok(Self(engine.clone(), caller))
    }
}

/// Finds the caller that the request's bearer token belongs to.
pub(crate) async fn caller_of(
    engine: &Engine,
    headers: &HeaderMap,
) -> rehook_engine::Result<Caller> {
    let header = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
    let credentials = header("authorization").and_then(|value| value.split_once(' '));
    let credentials = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let bearer = credentials.map(|(_, token)| token);
    let session = cookies::session(headers);
    let session = session.as_deref();
    let workspace = header("rehook-workspace");
    engine.auth().authenticate(bearer, session, workspace).await
}

/// A JSON body, whatever its content type says. No body at all reads as `{}`.
pub(crate) struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Engine> for Input<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Engine) -> Result<Self, Refusal> {
        let (bytes, _share) = body::read(request.into_body()).await?;
        let without_bom = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        let json = match without_bom.trim_ascii() {
            b"" => b"{}",
            json if json.starts_with(b"{") => json,
            _ => return Err(Problem::invalid("the body must be a JSON object").into()),
        };
        let mut reader = serde_json::Deserializer::from_slice(json);
        let value = serde_path_to_error::deserialize(&mut reader)
            .map_err(|error| Problem::invalid(error.to_string()))?;
        let end = reader.end();
        end.map_err(|error| Problem::invalid(error.to_string()))?;
        Ok(Self(value))
    }
}

/// The path's parameters.
pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(Problem::invalid(rejection.body_text()).into()),
        }
    }
}

/// The query string. A handler takes what it knows, and must account for the rest.
pub(crate) struct Query(pub Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self::of(&parts.uri))
    }
}

impl Query {
    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self(pairs.into_owned().collect())
    }

    pub fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Problem> {
        let values: Vec<_> = self.0.extract_if(.., |(each, _)| each == name).collect();
        if values.len() > 1 {
            let detail = format!("{name} is given twice; give it once");
            return Err(Problem::invalid(detail));
        }
        let parsed = values.first().map(|(_, value)| value.parse()).transpose();
        parsed.map_err(|cause| Problem::invalid(format!("{name}: {cause}")))
    }

    fn take_limit(&mut self) -> Result<Option<usize>, Problem> {
        let limit = self.take("limit")?;
        if limit.is_some_and(|limit| !(1..=LARGEST_LIMIT).contains(&limit)) {
            let detail = format!("limit is from 1 to {LARGEST_LIMIT}; follow nextCursor for more");
            return Err(Problem::invalid(detail));
        }
        Ok(limit)
    }

    pub fn take_paging<Id: FromStr<Err = String>>(&mut self) -> Result<Paging<Id>, Problem> {
        Ok(Paging {
            limit: self.take_limit()?.unwrap_or(DEFAULT_LIMIT),
            before: self.take("cursor")?,
        })
    }

    /// Takes the paging, and refuses any other parameter.
    pub fn into_paging<Id: FromStr<Err = String>>(mut self) -> Result<Paging<Id>, Problem> {
        let page = self.take_paging()?;
        self.finish()?;
        Ok(page)
    }

    /// Reads all the remaining parameters as a filter of runs.
    pub fn into_filter(self) -> Result<Filter, Problem> {
        Filter::from_pairs(self.0).map_err(Problem::invalid)
    }

    /// Cuts the requested page from a list that the engine returns whole. `key` tells its items apart.
    pub fn page_of<T>(
        mut self,
        whole: Page<T>,
        key: impl Fn(&T) -> &String,
    ) -> Result<Page<T>, Problem> {
        let limit = self.take_limit()?.unwrap_or(usize::MAX);
        let cursor = self.take::<String>("cursor")?;
        self.finish()?;
        let mut items = whole.items;
        if let Some(cursor) = cursor {
            let last = items.iter().position(|item| *key(item) == cursor);
            let gone = "cursor: the list no longer has this item; ask for the first page again";
            items.drain(..=last.ok_or_else(|| Problem::invalid(gone))?);
        }
        Ok(Page::cut(items, limit, |item| key(item).clone()))
    }

    pub fn finish(self) -> Result<(), Problem> {
        let Some((name, _)) = self.0.first() else {
            return Ok(());
        };
        let detail = format!("this route has no parameter {name:?}");
        Err(Problem::invalid(detail))
    }
}

/// Describes [`Query::take_paging`] and [`Query::page_of`].
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it exists for the API's description")]
pub(crate) struct PageParams {
    /// From 1 to 1,000. By default 100 runs, events, batches, tokens or audit entries, and the whole of any other list.
    limit: Option<usize>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}
