//! Checks and records HTTP requests, from `ctx.http` and from `fetch`.

use http::{HeaderName, HeaderValue, Method};
use rehook_model::script::{Headers, HttpRequest, Op, OpId};
use rquickjs::prelude::List;
use rquickjs::{Coerced, Ctx, Object, Result, Symbol, Value};
use url::Url;

use crate::limits;
use crate::runtime::convert::{self, Text, is_absent, too_large, type_error, wrong_type};
use crate::runtime::host::{Expecting, Host};
use crate::runtime::json;

const BODY: &str = "The request's body";

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "fetch": fetch,
        "encode": super::encoding::encode,
        "decode": super::encoding::decode,
        "parse": super::json::parse,
        "stringify": super::json::stringify,
    })
}

/// Makes a request for `ctx.http`.
pub fn request<'js>(
    ctx: Ctx<'js>,
    method: String,
    url: Value<'js>,
    body: Value<'js>,
    options: Value<'js>,
) -> Result<OpId> {
    let mut request = HttpRequest {
        method,
        url: checked_url(url)?,
        follow_redirects: true,
        ..HttpRequest::default()
    };
    if !is_absent(&options) {
        apply_options(&mut request, options)?;
    }

    let (body, content_type) = encode_body(body)?;
    request.body = body.into();
    let headers = &mut request.headers;
    if let Some(content_type) = content_type
        && !headers.iter().any(|(name, _)| name == "content-type")
    {
        headers.push(("content-type".into(), content_type.into()));
    }

    let expecting = Expecting::Data {
        method: request.method.clone(),
        url: request.url.clone(),
    };
    send(&ctx, request, expecting)
}

fn fetch<'js>(
    ctx: Ctx<'js>,
    Text(method): Text,
    url: Value<'js>,
    headers: Value<'js>,
    body: Value<'js>,
    follow_redirects: bool,
) -> Result<OpId> {
    let request = HttpRequest {
        method: checked_method(&ctx, &method)?,
        url: checked_url(url)?,
        headers: checked_headers(headers)?,
        body: encode_body(body)?.0.into(),
        follow_redirects,
        ..HttpRequest::default()
    };
    send(&ctx, request, Expecting::Response)
}

fn send(ctx: &Ctx, request: HttpRequest, expecting: Expecting) -> Result<OpId> {
    let headers = request.headers.iter();
    let header_bytes: usize = headers.map(|(name, value)| name.len() + value.len()).sum();
    let head = request.method.len() + request.url.len() + header_bytes;
    if head > limits::HEAD_BYTES {
        let what = "The request's URL with its headers";
        return Err(too_large(ctx, what, limits::HEAD_BYTES));
    }
    let bytes = head + request.body.len();
    Host::of(ctx).request(ctx, Op::Http(request), bytes, expecting)
}

fn apply_options<'js>(request: &mut HttpRequest, options: Value<'js>) -> Result<()> {
    let Some(object) = options.as_object().filter(|_| json::is_plain(&options)) else {
        return Err(wrong_type(&options, "The request's options", "an object"));
    };
    for option in object.props::<Text, Value>() {
        let (Text(name), value) = option?;
        match name.as_str() {
            _ if is_absent(&value) => {}
            "headers" => request.headers = checked_headers(value)?,
            "timeout" => request.timeout_ms = Some(convert::duration_ms(value, "The timeout")?),
            "record" => match value.as_bool() {
                Some(record) => request.unrecorded = !record,
                None => return Err(wrong_type(&value, "The option record", "a boolean")),
            },
            _ => {
                let known = "A request's options are headers, timeout and record";
                let message = format!("{known}, not \"{name}\"");
                return Err(type_error(options.ctx(), message));
            }
        }
    }
    Ok(())
}

pub fn checked_method(ctx: &Ctx, method: &str) -> Result<String> {
    let upper = method.to_ascii_uppercase();
    if upper.len() > 32 || upper == "CONNECT" || Method::from_bytes(upper.as_bytes()).is_err() {
        let message = format!("Cannot send the HTTP method \"{method}\"");
        return Err(type_error(ctx, message));
    }
    Ok(upper)
}

/// Returns the URL as the script wrote it, so that the server can still find the secrets in it.
fn checked_url(value: Value) -> Result<String> {
    if !value.is_string() && tag(&value)?.as_deref() != Some("URL") {
        return Err(wrong_type(&value, "The URL", "a string or a URL"));
    }
    let url = convert::without_nul(value.get::<Text>()?.0);
    if url.len() > limits::HEAD_BYTES {
        return Err(too_large(value.ctx(), "The URL", limits::HEAD_BYTES));
    }
    match Url::parse(&url) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(url),
        _ => {
            let shown = url.split('?').next().unwrap_or_default();
            let rule = "The URL must be a valid one that starts with http:// or https://";
            Err(type_error(value.ctx(), format!("{rule}, not \"{shown}\"")))
        }
    }
}

/// Reads headers from a plain object, or from anything that iterates over pairs.
fn checked_headers<'js>(value: Value<'js>) -> Result<Headers> {
    let ctx = value.ctx();
    let Some(object) = value.as_object() else {
        return Err(wrong_type(&value, "The headers", "an object"));
    };
    let pairs: Vec<(Text, Value)> = if object.contains_key(Symbol::iterator(ctx.clone()))? {
        let host = Host::of(ctx);
        let pairs: rquickjs::Array = host.call(ctx, ("headers", "pairs"), (value.clone(),))?;
        let pairs = pairs.iter().map(|pair| pair.map(|List(pair)| pair));
        pairs.collect::<Result<_>>()?
    } else {
        object.props().collect::<Result<_>>()?
    };

    let mut headers = Vec::with_capacity(pairs.len() + 1);
    let mut bytes = 0;
    for (Text(name), value) in pairs {
        let Ok(name) = HeaderName::from_bytes(name.as_bytes()) else {
            let message = format!("\"{name}\" is not a valid header name");
            return Err(type_error(ctx, message));
        };
        // The usual cause is a missing setting, which sending "undefined" would hide.
        if is_absent(&value) || value.is_object() {
            let what = format!("The header {name}");
            return Err(wrong_type(&value, &what, "a string"));
        }
        let Text(text) = value.get()?;
        let text = text.trim_matches([' ', '\t', '\r', '\n']);
        if HeaderValue::from_str(text).is_err() {
            let problem = "holds a line break or another control character";
            return Err(type_error(ctx, format!("The header {name} {problem}")));
        }
        bytes += text.len();
        if bytes > limits::HEAD_BYTES {
            let what = "The size of the headers";
            return Err(too_large(ctx, what, limits::HEAD_BYTES));
        }
        headers.push((name.as_str().to_owned(), text.to_owned()));
    }
    Ok(headers)
}

/// Returns the bytes of a body, and the content type that its kind implies.
pub fn encode_body(body: Value) -> Result<(Vec<u8>, Option<&'static str>)> {
    let text =
        |content_type| Ok::<_, rquickjs::Error>((body.get::<Text>()?.0.into(), content_type));
    let (bytes, content_type) = if is_absent(&body) {
        (Vec::new(), None)
    } else if body.is_string() {
        text(Some("text/plain;charset=UTF-8"))?
    } else if tag(&body)?.as_deref() == Some("URLSearchParams") {
        text(Some("application/x-www-form-urlencoded;charset=UTF-8"))?
    } else if !json::is_plain(&body)
        && let Some(bytes) = convert::bytes_from_js(&body)?
    {
        (bytes, None)
    } else if !body.is_promise()
        && let Some(json) = json::for_server(&body, BODY, limits::BODY_BYTES)?
    {
        (json.into_bytes(), Some("application/json"))
    } else {
        return Err(wrong_type(&body, BODY, "data, text or bytes"));
    };
    if bytes.len() > limits::BODY_BYTES {
        return Err(too_large(body.ctx(), BODY, limits::BODY_BYTES));
    }
    Ok((bytes, content_type))
}

fn tag(value: &Value) -> Result<Option<String>> {
    let Some(object) = value.as_object() else {
        return Ok(None);
    };
    let tag: Option<Coerced<String>> =
        object.get(rquickjs::atom::PredefinedAtom::SymbolToStringTag)?;
    Ok(tag.map(|tag| tag.0))
}
