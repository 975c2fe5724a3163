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
    /// Why `body` is not all of it. The status holds all the same.
    pub cut: Option<Error>,
    /// The request was taken, and this is the reply of the page that it was redirected to.
    pub is_second_hand: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(each, _)| each == name)
            .map(|(_, value)| value.as_str())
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
