//! URLs and form encoding.

use rquickjs::prelude::List;
use rquickjs::{Array, Ctx, Object, Result};
use url::{Url, quirks};

use crate::runtime::convert::{Text, reserve};

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "parse": parse,
        "set": set,
    })
}

pub fn add_form(natives: &Object) -> Result<()> {
    define!(natives, {
        "parse": parse_form,
        "encode": encode_form,
    })
}

fn parse<'js>(ctx: Ctx<'js>, Text(input): Text, base: Option<Text>) -> Result<Option<Object<'js>>> {
    reserve(&ctx, input.len() * 3)?;
    let url = match base {
        Some(Text(base)) => Url::parse(&base).and_then(|base| base.join(&input)),
        None => Url::parse(&input),
    };
    url.ok().map(|url| parts(ctx, &url)).transpose()
}

/// As the standard requires, an invalid value leaves the URL unchanged.
fn set<'js>(
    ctx: Ctx<'js>,
    href: String,
    part: String,
    Text(value): Text,
) -> Result<Option<Object<'js>>> {
    reserve(&ctx, value.len() * 3)?;
    let Ok(mut url) = Url::parse(&href) else {
        return Ok(None);
    };
    let url = &mut url;
    match part.as_str() {
        "protocol" => quirks::set_protocol(url, &value).unwrap_or(()),
        "username" => quirks::set_username(url, &value).unwrap_or(()),
        "password" => quirks::set_password(url, &value).unwrap_or(()),
        "host" => quirks::set_host(url, &value).unwrap_or(()),
        "hostname" => quirks::set_hostname(url, &value).unwrap_or(()),
        "port" => quirks::set_port(url, &value).unwrap_or(()),
        "pathname" => quirks::set_pathname(url, &value),
        "search" => quirks::set_search(url, &value),
        "hash" => quirks::set_hash(url, &value),
        _ if quirks::set_href(url, &value).is_err() => return Ok(None),
        _ => {}
    }
    parts(ctx, url).map(Some)
}

fn parts<'js>(ctx: Ctx<'js>, url: &Url) -> Result<Object<'js>> {
    let parts = Object::new(ctx)?;
    parts.set("href", quirks::href(url))?;
    parts.set("origin", quirks::origin(url))?;
    parts.set("protocol", quirks::protocol(url))?;
    parts.set("username", quirks::username(url))?;
    parts.set("password", quirks::password(url))?;
    parts.set("host", quirks::host(url))?;
    parts.set("hostname", quirks::hostname(url))?;
    parts.set("port", quirks::port(url))?;
    parts.set("pathname", quirks::pathname(url))?;
    parts.set("search", quirks::search(url))?;
    parts.set("hash", quirks::hash(url))?;
    Ok(parts)
}

fn parse_form<'js>(ctx: Ctx<'js>, Text(form): Text) -> Result<Array<'js>> {
    let pairs = Array::new(ctx)?;
    for (index, (name, value)) in form_urlencoded::parse(form.as_bytes()).enumerate() {
        pairs.set(index, List((name.as_ref(), value.as_ref())))?;
    }
    Ok(pairs)
}

fn encode_form(ctx: Ctx, Text(text): Text) -> Result<String> {
    reserve(&ctx, text.len() * 3)?;
    Ok(form_urlencoded::byte_serialize(text.as_bytes()).collect())
}
