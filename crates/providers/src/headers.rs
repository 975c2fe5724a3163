//! Headers, which may be empty, repeated, or written in any case.

use crate::Delivery;

/// Every value that is not blank, trimmed.
pub(crate) fn values<'a>(delivery: &'a Delivery, name: &str) -> impl Iterator<Item = &'a str> {
    let headers = delivery.headers.iter();
    headers
        .filter(move |(each, _)| each.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
        .filter(|value| !value.is_empty())
}

pub(crate) fn first<'a>(delivery: &'a Delivery, name: &str) -> Option<&'a str> {
    values(delivery, name).next()
}

pub(crate) fn text(delivery: &Delivery, name: &str) -> Option<String> {
    first(delivery, name).map(str::to_owned)
}

/// Whether the header is present, even if it is blank.
pub(crate) fn has(delivery: &Delivery, name: &str) -> bool {
    let mut headers = delivery.headers.iter();
    headers.any(|(each, _)| each.eq_ignore_ascii_case(name))
}

pub(crate) fn remove(delivery: &mut Delivery, name: &str) {
    let headers = &mut delivery.headers;
    headers.retain(|(each, _)| !each.eq_ignore_ascii_case(name));
}

pub(crate) fn is_name(text: &str) -> bool {
    http::HeaderName::from_bytes(text.as_bytes()).is_ok()
}
