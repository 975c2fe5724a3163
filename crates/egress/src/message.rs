//! A request, its reply, and the ways in which it can fail.

use bytes::Bytes;
use rehook_model::script::Headers;
use tokio::time::Instant;
use url::Url;

use crate::Blocked;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: http::Method,
    pub url: Url,
    pub headers: Headers,
    pub body: Bytes,
    pub deadline: Instant,
    pub follow_redirects: bool,
    /// The most bytes of the reply's body to take, both before and after decoding.
    pub largest_reply: usize,
}

impl Request {
    pub fn get(url: Url, deadline: Instant, largest_reply: usize) -> Self {
        Self {
            method: http::Method::GET,
            url,
            headers: Vec::new(),
            body: Bytes::new(),
            deadline,
            follow_redirects: true,
            largest_reply,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Bytes,
    /// The error that cut `body` short, if any. The status is valid regardless.
    pub cut: Option<Error>,
    /// The server accepted the request and redirected it to a GET, and this is the reply to that GET.
    pub is_redirected_to_get: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(each, _)| each == name)?;
        Some(value)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("is not valid: {0}")]
    Invalid(String),
    #[error("was blocked: {0}")]
    Blocked(Blocked),
    #[error("could not connect: {0}")]
    Connect(String),
    #[error("got no reply in time")]
    Timeout,
    #[error("lost its connection: {0}")]
    Broken(String),
    #[error("got a reply of more than {0} bytes")]
    TooLarge(usize),
}
