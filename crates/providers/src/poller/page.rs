//! One reply of a polled API.

use bytes::Bytes;
use rehook_model::config::SourceConfig;
use rehook_model::digest;
use rehook_model::event::Facts;
use serde_json::value::RawValue;

use super::{LINK, fixed_type};
use crate::body::{pointer, scalar};

#[derive(Debug, Clone)]
pub struct Item {
    pub facts: Facts,
    /// The item's JSON, exactly as the API wrote it.
    pub body: Bytes,
}

impl Item {
    /// Returns the deduplication key, which is made of the item's id and version.
    pub fn key(&self) -> &str {
        self.facts.provider_id.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub items: Vec<Item>,
    pub(super) size: usize,
    /// The cursor values of the items that have one, in the API's order.
    pub(super) cursors: Vec<String>,
    pub(super) next: Option<String>,
}

fn value_at(json: &RawValue, path: Option<&String>) -> Option<String> {
    scalar(pointer(json, path?))
}

/// The target of the link whose `rel` is `next`.
pub(crate) fn next_link(header: &str) -> Option<String> {
    let is_next = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        name.trim().eq_ignore_ascii_case("rel")
            && value
                .split(['"', ',', ' '])
                .any(|rel| rel.eq_ignore_ascii_case("next"))
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| parameters.split(';').any(is_next))
        .map(|(target, _)| target.to_owned())
}

impl Page {
    /// Parses a reply. An error is worded to follow "the reply of …".
    pub fn read(source: &SourceConfig, body: &Bytes, link: Option<&str>) -> Result<Self, String> {
        let json = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
        let json = json.trim_ascii();
        let reply: &RawValue = match json.first() {
            None => return Err("is empty".to_owned()),
            Some(b'<') => {
                return Err(
                    "is HTML or XML, and not JSON; it may be an error or sign-in page".to_owned(),
                );
            }
            Some(_) => {
                serde_json::from_slice(json).map_err(|error| format!("is not JSON: {error}"))?
            }
        };
        let path = source.items.as_deref().unwrap_or_default();
        let listed = pointer(reply, path)
            .and_then(|items| serde_json::from_str::<Option<Vec<&RawValue>>>(items.get()).ok());
        let listed = listed
            .ok_or_else(|| format!("has no array at {path:?}; set items to where the array is"))?
            .unwrap_or_default();
        // Some APIs write null for an empty list, and GraphQL does for a failure.
        let is_error = |path| {
            pointer(reply, path).is_some_and(|it| {
                !matches!(it.get(), "null" | "false" | "[]" | "{}" | "\"\"" | "0")
            })
        };
        if listed.is_empty() && ["/errors", "/error"].into_iter().any(is_error) {
            return Err("has errors in place of items".to_owned());
        }

        let id = source.id.clone().unwrap_or_else(|| "/id".to_owned());
        // One item that lacks a field must not block the rest, but if all lack it, the setting is wrong.
        for (key, path) in [
            ("id", Some(&id)),
            ("cursor", source.cursor.as_ref()),
            ("version", source.version.as_ref()),
        ] {
            if let Some(path) = path
                && !listed.is_empty()
                && listed
                    .iter()
                    .all(|item| value_at(item, Some(path)).is_none())
            {
                return Err(format!(
                    "has no item with a string or number at {path:?}; set {key} to where it is"
                ));
            }
        }
        let next = match &source.next {
            Some(path) if path.eq_ignore_ascii_case(LINK) => link.and_then(next_link),
            path => value_at(reply, path.as_ref()),
        };
        let cursor_of = |item: &&RawValue| value_at(item, source.cursor.as_ref());
        let items = listed.iter().map(|json| item(source, &id, json, body));
        Ok(Self {
            size: listed.len(),
            cursors: listed.iter().filter_map(cursor_of).collect(),
            items: items.collect(),
            next,
        })
    }
}

fn item(source: &SourceConfig, id: &String, json: &RawValue, page: &Bytes) -> Item {
    let id = value_at(json, Some(id));
    let text = json.get().as_bytes();
    let version = value_at(json, source.version.as_ref().or(source.cursor.as_ref()));
    let key = match (&id, &version) {
        (Some(id), Some(version)) => format!("{id}@{version}"),
        (Some(id), None) => id.clone(),
        (None, _) => format!("{:032x}", digest(&[text])),
    };
    let event_type = fixed_type(source)
        .map(str::to_owned)
        .or_else(|| value_at(json, source.event_type.as_ref()));
    let facts = Facts {
        event_type: event_type.unwrap_or_else(|| "item".to_owned()),
        // The store keeps no NUL, and the key must read back as it was written.
        provider_id: Some(key.replace('\0', "\u{fffd}")),
        resource_id: value_at(json, source.resource.as_ref()).or(id),
        occurred_at: version.and_then(|text| text.parse().ok()),
        ..Facts::default()
    };
    Item {
        facts: facts.bounded(),
        body: page.slice_ref(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &'static str) -> Result<Page, String> {
        let source = SourceConfig {
            items: Some("/data".into()),
            cursor: Some("/at".into()),
            ..SourceConfig::default()
        };
        Page::read(&source, &Bytes::from_static(body.as_bytes()), None)
    }

    #[test]
    fn items_keep_their_bytes_and_their_digits() {
        let page = read("\u{feff}{\"data\": [{\"z\": 2.50, \"id\": 820982911946154508, \"at\": 7}, {\"at\": 8}]}").unwrap();
        assert_eq!(
            page.items[0].body,
            r#"{"z": 2.50, "id": 820982911946154508, "at": 7}"#
        );
        assert_eq!(
            (page.items[0].key(), page.items[1].key().len()),
            ("820982911946154508@7", 32)
        );
    }

    #[test]
    fn a_reply_that_cannot_be_used_is_refused_with_its_cause() {
        for (body, cause) in [
            ("<!doctype html>", "HTML"),
            ("", "is empty"),
            (
                "{\"data\": null, \"errors\": [{}]}",
                "errors in place of items",
            ),
            ("{\"data\": [", "not JSON"),
            ("{\"error\": \"no\"}", "set items"),
            ("{\"data\": [{\"at\": 1}]}", "set id"),
            ("{\"data\": [{\"id\": 1}]}", "set cursor"),
        ] {
            assert!(read(body).unwrap_err().contains(cause), "{body}");
        }
    }

    #[test]
    fn the_next_link_is_found_among_others() {
        let header =
            r#"<https://a/x?p=1,2>; rel="prev", <https://a/x?p=3>; title=x; REL="last next""#;
        assert_eq!(next_link(header).as_deref(), Some("https://a/x?p=3"));
        assert_eq!(next_link(r#"<https://a/next>; rel="prev""#), None);
    }
}
