//! The HTTP client behind every request that a command makes.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use rehook_model::config::http_url;
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, Response};
use url::{Host, Url};

use crate::failure::{Failure, Result};

/// Reads a URL that the user gave as `name`.
pub fn parse_url(name: &str, text: &str) -> Result<Url> {
    http_url(name, text.trim()).map_err(|error| Failure::usage(error.to_string()))
}

/// The URL without its credentials and query.
pub fn shown(url: &Url) -> String {
    let path = if url.path() == "/" { "" } else { url.path() };
    format!("{}{path}", url.origin().ascii_serialization())
}

/// Adds segments to a URL's path, escaping each.
pub fn under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Builds a client for `url` alone. It follows no redirects, so a token or a signature goes nowhere else.
pub fn client_for(url: &Url) -> Result<reqwest::Client> {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("rehook/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .redirect(Policy::none());
    if url.scheme() == "http" {
        // Loading the system's roots takes longer than a whole look-up.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| {
        let remedy = "check that the system's CA certificates are installed";
        format!("cannot set up HTTP: {}; {remedy}", root_cause(&error)).into()
    })
}

/// Builds a request that sends a delivery byte for byte.
pub fn delivery(url: &Url, headers: &[(String, String)], body: Bytes) -> Result<RequestBuilder> {
    let request = client_for(url)?.post(url.clone()).body(body);
    let request = request.timeout(Duration::from_secs(60));
    Ok(headers.iter().fold(request, |request, (name, value)| {
        request.header(name, &*rehook_model::header::to_bytes(value))
    }))
}

pub async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| no_answer(&error))
}

pub async fn body(response: Response) -> Result<Bytes> {
    response.bytes().await.map_err(|error| no_answer(&error))
}

pub fn no_answer(error: &reqwest::Error) -> Failure {
    let cause = root_cause(error);
    if error.is_builder() {
        let remedy = "check the token and the headers for characters that HTTP forbids";
        return format!("cannot make the request: {cause}; {remedy}").into();
    }
    let server = error.url().map_or_else(
        || "the server".to_owned(),
        |url| url.origin().ascii_serialization(),
    );
    format!("no answer from {server}: {cause}; check the address, and that it is running").into()
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
