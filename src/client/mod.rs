//! Calls the API.

pub mod discovery;
pub mod http;
pub mod pauses;
pub mod records;

use bytes::Bytes;
use rehook_model::{Problem, Secret};
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use self::discovery::Found;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output;

pub type Query = Vec<(String, String)>;

/// An API answer, both parsed and as raw JSON.
pub struct Answer<T> {
    pub value: T,
    pub json: String,
}

impl<T> Answer<T> {
    /// Wraps a value that was made locally, as if a server had sent it.
    pub fn of(value: T) -> Result<Self>
    where
        T: Serialize,
    {
        let json = serde_json::to_string(&value);
        let json = json.map_err(|error| format!("cannot write JSON: {error}"))?;
        Ok(Self { value, json })
    }

    /// Reads a success, or fails with the API's refusal.
    pub async fn read(response: Response) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        let body = http::body(accepted(response).await?).await?;
        Self::parse(String::from_utf8_lossy(&body).into_owned())
    }

    pub fn parse(json: String) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        let value = serde_json::from_str(&json).map_err(|error| {
            format!("cannot read the server's answer: {error}; use the same version of Rehook as the server")
        })?;
        Ok(Self { value, json })
    }

    /// Prints the JSON under `--json`, and otherwise the view.
    pub fn show(&self, view: impl FnOnce(&T)) {
        if output::is_json() {
            output::json(&self.json);
        } else {
            view(&self.value);
        }
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Secret,
    workspace: Option<String>,
}

impl Client {
    pub fn new(http: reqwest::Client, url: Url, token: Secret) -> Self {
        Self {
            http,
            url,
            token,
            workspace: None,
        }
    }

    pub async fn connect(context: &Context) -> Result<Self> {
        Found::require(context).await?.sign_in(context)
    }

    /// The URL of `/api/…`.
    pub fn url(&self, path: &[&str]) -> Url {
        http::under(&http::under(&self.url, &["api"]), path)
    }

    pub fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(String, String)],
    ) -> RequestBuilder {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let request = self.http.request(method, url);
        let request = request.bearer_auth(self.token.expose());
        match &self.workspace {
            Some(workspace) => request.header("rehook-workspace", workspace),
            None => request,
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Answer<T>> {
        self.list(path, &[]).await
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(String, String)],
    ) -> Result<Answer<T>> {
        Answer::read(http::send(self.request(Method::GET, path, query)).await?).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<Answer<T>> {
        self.call(self.request(Method::POST, path, &[]).json(body))
            .await
    }

    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Answer<T>> {
        Answer::read(http::send(request).await?).await
    }

    /// Sends a GET, and returns the successful response with its body unread.
    pub async fn open(&self, path: &[&str], query: &[(String, String)]) -> Result<Response> {
        accepted(http::send(self.request(Method::GET, path, query)).await?).await
    }

    pub async fn event_body(&self, id: &str) -> Result<Bytes> {
        http::body(self.open(&["events", id, "body"], &[]).await?).await
    }
}

/// Builds a query from the pairs that have a value.
pub fn query<const N: usize>(pairs: [(&str, Option<String>); N]) -> Query {
    let given = |(name, value): (&str, Option<String>)| Some((name.to_owned(), value?));
    pairs.into_iter().filter_map(given).collect()
}

async fn accepted(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let url = http::shown(response.url());
    let json = String::from_utf8_lossy(&http::body(response).await?).into_owned();
    Err(match serde_json::from_str::<Problem>(&json) {
        Ok(problem) => Failure::Refused { problem, json },
        Err(_) => {
            let remedy = "check the server's log, and any proxy in front of it";
            format!("{url} answered {status}; {remedy}").into()
        }
    })
}
