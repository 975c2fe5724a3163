//! Translates requests, replies and errors to and from hyper's.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, HeaderName, HeaderValue, USER_AGENT};
use http_body_util::{BodyExt, Full};
use percent_encoding::percent_decode_str;
use rehook_model::header;
use tokio::time::timeout_at;

use crate::{Blocked, Error, Reply, Request};

/// These headers are dropped from a request, because the client does its own framing.
pub const FRAMING: [&str; 8] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "upgrade",
    "expect",
    "te",
];

pub(crate) fn build(request: &Request) -> Result<http::Request<Full<Bytes>>, Error> {
    let url = &request.url;
    let mut outgoing = http::Request::new(Full::new(request.body.clone()));
    *outgoing.method_mut() = request.method.clone();
    *outgoing.uri_mut() = url
        .as_str()
        .parse()
        .map_err(|error| Error::Invalid(format!("its URL has {error}")))?;
    let headers = outgoing.headers_mut();
    headers.reserve(request.headers.len().min(100) + 3);
    for (name, value) in &request.headers {
        if FRAMING.contains(&name.as_str()) {
            continue;
        }
        let invalid = || {
            Error::Invalid(format!(
                "the header {name:?} holds a character that HTTP forbids"
            ))
        };
        let pair = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::from_bytes(&header::to_bytes(value)).ok());
        let (name, value) = pair.ok_or_else(invalid)?;
        headers
            .try_append(name, value)
            .map_err(|_| Error::Invalid("it has too many headers".into()))?;
    }
    let agent = HeaderValue::from_static(concat!("Rehook/", env!("CARGO_PKG_VERSION")));
    headers.entry(USER_AGENT).or_insert(agent);
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login: Vec<u8> = percent_decode_str(&login).collect();
        let basic = format!("Basic {}", BASE64_STANDARD.encode(login));
        headers.extend(HeaderValue::try_from(basic).map(|value| (AUTHORIZATION, value)));
    }
    if request.body.is_empty() && matches!(request.method.as_str(), "POST" | "PUT" | "PATCH") {
        headers.insert(http::header::CONTENT_LENGTH, HeaderValue::from(0));
    }
    Ok(outgoing)
}

fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
}

pub(crate) fn explain(error: &hyper_util::client::legacy::Error) -> Error {
    let cause = root_cause(error);
    let blocked = cause
        .downcast_ref::<std::io::Error>()
        .and_then(Blocked::cause_of);
    match blocked {
        Some(blocked) => Error::Blocked(blocked.clone()),
        None if error.is_connect() => Error::Connect(cause.to_string()),
        None => Error::Broken(cause.to_string()),
    }
}

pub(crate) async fn read(
    response: http::Response<hyper::body::Incoming>,
    request: &Request,
) -> Reply {
    let (head, mut incoming) = response.into_parts();
    let text = |value: &HeaderValue| header::readable(header::to_text(value.as_bytes()));
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| (name.as_str().to_owned(), text(value)))
        .collect();
    let mut body = Vec::new();
    let collect = async {
        while let Some(frame) = incoming.frame().await {
            let frame = frame.map_err(|error| Error::Broken(root_cause(&error).to_string()))?;
            body.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
            if body.len() > request.largest_reply {
                return Err(Error::TooLarge(request.largest_reply));
            }
        }
        Ok(())
    };
    let collected = timeout_at(request.deadline, collect).await;
    let cut = collected.unwrap_or(Err(Error::Timeout)).err();
    let mut reply = Reply {
        status: head.status.as_u16(),
        headers,
        body: body.into(),
        cut,
        is_redirected_to_get: false,
    };
    if reply.cut.is_none() && !reply.body.is_empty() {
        reply.cut = decode(&mut reply, request.largest_reply).err();
    }
    reply.body.truncate(request.largest_reply);
    reply
}

fn decode(reply: &mut Reply, largest: usize) -> Result<(), Error> {
    let packed = &reply.body[..];
    let encoding = reply.header("content-encoding");
    let decoder: Box<dyn Read> = match encoding.map(str::to_ascii_lowercase).as_deref() {
        Some("gzip" | "x-gzip") => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        Some("deflate") => Box::new(flate2::read::ZlibDecoder::new(packed)),
        _ => return Ok(()),
    };
    let mut plain = Vec::new();
    let decoded = decoder.take(largest as u64 + 1).read_to_end(&mut plain);
    let size = decoded
        .map_err(|error| Error::Broken(format!("its reply cannot be decompressed: {error}")))?;
    reply.body = plain.into();
    reply
        .headers
        .retain(|(name, _)| name != "content-encoding" && name != "content-length");
    if size > largest {
        Err(Error::TooLarge(largest))
    } else {
        Ok(())
    }
}
