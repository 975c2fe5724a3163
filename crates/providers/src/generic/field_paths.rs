//! Where a delivery has its id, type, resource, account and time. Each path is a header's name or a JSON pointer.

use rehook_model::Time;
use rehook_model::config::{ConfigError, SourceConfig};
use rehook_model::event::Facts;
use serde_json::{Value, json};

use crate::body::{find, parse_time, scalar, steps};
use crate::content::Content;
use crate::draft::{random_id, type_or_fallback};
use crate::{Delivery, Draft, headers};

#[derive(Default)]
pub(crate) struct FieldPaths<'a> {
    id: Option<&'a str>,
    event_type: Option<&'a str>,
    resource: Option<&'a str>,
    account: Option<&'a str>,
    time: Option<&'a str>,
}

fn is_pointer(path: &str) -> bool {
    path.starts_with('/')
}

impl<'a> FieldPaths<'a> {
    pub(super) fn of(source: &'a SourceConfig) -> Self {
        Self {
            // The default is not `/id`: that is often the resource's id, and its later events would
            // be dropped as duplicates.
            id: source.id.as_deref().or(Some("idempotency-key")),
            event_type: source.event_type.as_deref().or(Some("/type")),
            resource: source.resource.as_deref(),
            account: source.account.as_deref(),
            time: source.time.as_deref(),
        }
    }

    /// Returns the paths for a poller's item, whose id identifies a resource and not a delivery.
    pub fn of_item(source: &'a SourceConfig) -> Self {
        let resource = source.resource.as_deref().or(source.id.as_deref());
        Self {
            event_type: source.event_type.as_deref().filter(|it| is_pointer(it)),
            resource: resource.or(Some("/id")),
            ..Self::default()
        }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let paths = [
            ("id", self.id),
            ("type", self.event_type),
            ("resource", self.resource),
            ("account", self.account),
            ("time", self.time),
        ];
        for (key, path) in paths {
            let is_header = |path: &str| headers::is_name(path) && !path.contains('.');
            if path.is_some_and(|path| !is_pointer(path) && !is_header(path)) {
                let remedy = "write a header's name, such as X-Event-Id, or a JSON pointer, such as /data/id";
                return Err(ConfigError::at(key, remedy));
            }
        }
        Ok(())
    }

    pub fn describe(&self, delivery: &Delivery) -> Facts {
        let content = Content::of(delivery);
        let read = |path: Option<&str>| match path? {
            name if !is_pointer(name) => headers::text(delivery, name),
            pointer if content.is_form => {
                let name = Vec::from_iter(steps(pointer)?).join("/");
                content.field(&name).filter(|value| !value.is_empty())
            }
            pointer => scalar(find(&content.bytes, pointer)),
        };
        Facts {
            event_type: type_or_fallback(read(self.event_type), delivery),
            provider_id: read(self.id),
            account: read(self.account),
            resource_id: read(self.resource),
            occurred_at: read(self.time).and_then(|text| parse_time(&text)),
            ..Facts::default()
        }
    }

    pub(super) fn compose(&self, draft: &Draft<'_>) -> Delivery {
        let mut delivery = draft.with_headers(&[draft.content_type_header(), draft.type_header()]);
        for (path, value) in self.filled(draft.event_type, draft.account, draft.now) {
            if !is_pointer(path) {
                delivery.set_header(path, value);
            }
        }
        delivery
    }

    pub fn sample_body(&self, event_type: &str, account: Option<&str>, now: Time) -> Value {
        let mut body = json!({ "sample": true });
        for (path, value) in self.filled(event_type, account, now) {
            if let Some(steps) = steps(path) {
                *steps.fold(&mut body, member_mut) = value.into();
            }
        }
        body
    }

    /// Pairs each path with a sample value. The type comes last, so that it wins if it shares a path.
    fn filled(
        &self,
        event_type: &str,
        account: Option<&str>,
        now: Time,
    ) -> impl Iterator<Item = (&'a str, String)> {
        let values = [
            (self.time, now.to_string()),
            (self.account, account.unwrap_or("example").to_owned()),
            (self.resource, random_id("obj_")),
            (self.id, random_id("msg_")),
            (self.event_type, event_type.to_owned()),
        ];
        let values = values.into_iter();
        values.filter_map(|(path, value)| Some((path?, value)))
    }
}

/// Returns the member `step` of `json`, first making `json` an array or an object as needed.
fn member_mut(json: &mut Value, step: String) -> &mut Value {
    if step == "0" && !json.is_object() {
        if !json.is_array() {
            *json = json!([null]);
        }
        return &mut json[0];
    }
    if !json.is_object() {
        *json = json!({});
    }
    &mut json[step]
}
