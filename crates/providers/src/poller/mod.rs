//! Polls a JSON API that lists items: its settings, its pages, and the order in which they are fetched.

mod cursor;
mod page;
mod walk;

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rehook_model::config::{ConfigError, SourceConfig, http_url};
use rehook_model::script::Headers;
use url::Url;

pub(crate) use self::page::next_link;
pub use self::page::{Item, Page};
pub use self::walk::{Progress, Walk};

const CURSOR: &str = "{cursor}";
const NEXT: &str = "{next}";
/// The value of `next` that means the Link header.
const LINK: &str = "link";
const FASTEST: Duration = Duration::from_millis(100);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

fn template(source: &SourceConfig) -> &str {
    source.url.as_ref().map_or("", |url| url.expose())
}

fn address(source: &SourceConfig, cursor: &str, next: &str) -> Result<Url, ConfigError> {
    let encode = |value| utf8_percent_encode(value, RESERVED).to_string();
    let url = template(source).replace(CURSOR, &encode(cursor));
    http_url("url", &url.replace(NEXT, &encode(next)))
}

pub fn every(source: &SourceConfig) -> Duration {
    source.every.map_or(Duration::from_secs(60), |it| it.0)
}

pub fn headers(source: &SourceConfig) -> Headers {
    let mut headers: Headers = source
        .headers
        .iter()
        .map(|(name, value)| (name.to_lowercase(), value.expose().to_owned()))
        .collect();
    if headers.iter().all(|(name, _)| name != "accept") {
        headers.push(("accept".to_owned(), "application/json".to_owned()));
    }
    headers
}

/// Returns the source's `type` if that is a name and not a pointer.
fn fixed_type(source: &SourceConfig) -> Option<&str> {
    let event_type = source.event_type.as_deref();
    event_type.filter(|name| !name.starts_with('/'))
}

pub fn bulk_type(source: &SourceConfig) -> String {
    fixed_type(source).unwrap_or("items").to_owned()
}

pub(crate) fn check(source: &SourceConfig) -> Result<(), ConfigError> {
    let refuse = |key, message: &str| Err(ConfigError::at(key, message));
    if source.url.is_none() {
        return refuse("url", "a poller needs url = \"https://…\"");
    }
    if address(source, "a", "a")?.origin() != address(source, "b", "b")?.origin() {
        return refuse(
            "url",
            "{cursor} and {next} belong in the path or the query, and not in the host",
        );
    }
    let unknown = template(source).replace(CURSOR, "").replace(NEXT, "");
    let mut braced = unknown
        .split('{')
        .skip(1)
        .filter_map(|it| it.split_once('}'));
    let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if braced.any(|(name, _)| !name.is_empty() && is_word(name)) {
        return refuse(
            "url",
            "only {cursor} and {next} are filled in; write another brace as %7B",
        );
    }
    let next = source.next.as_ref();
    let next = next.filter(|next| !next.eq_ignore_ascii_case(LINK));
    let pointers = [
        ("items", source.items.as_ref()),
        ("id", source.id.as_ref()),
        ("cursor", source.cursor.as_ref()),
        ("version", source.version.as_ref()),
        ("resource", source.resource.as_ref()),
        ("next", next),
    ];
    for (key, pointer) in pointers {
        if let Some(pointer) = pointer.filter(|it| !it.is_empty() && !it.starts_with('/')) {
            let pointer = pointer.replace('.', "/");
            let remedy = format!("this is a JSON pointer; write it as \"/{pointer}\"");
            return refuse(key, &remedy);
        }
    }
    let is_header = |(name, value): &(String, String)| {
        http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok()
    };
    match () {
        () if template(source).contains(CURSOR) && source.cursor.is_none() => refuse(
            "cursor",
            "url has {cursor}, so say where an item has its value, as in cursor = \"/updated_at\"",
        ),
        () if template(source).contains(NEXT) && next.is_none() => refuse(
            "next",
            "url has {next}, so say where the reply has its value, as in next = \"/next_page\"",
        ),
        () if source.bulk && source.event_type.is_some() && fixed_type(source).is_none() => refuse(
            "type",
            "a bulk event holds many items; give its type as a name",
        ),
        () if every(source) < FASTEST => refuse("every", "the shortest is 100ms"),
        () if !headers(source).iter().all(is_header) => refuse(
            "headers",
            "a name or value holds a character that HTTP forbids",
        ),
        () => Ok(()),
    }
}
