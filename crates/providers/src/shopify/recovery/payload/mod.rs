//! GraphQL records in the shape of a webhook's body. What GraphQL cannot give is left out, not made up.

mod customer;
mod lines;
mod money;
mod order;
mod order_parts;
mod product;

use heck::ToSnakeCase;
use jiff::tz::TimeZone;
use rehook_model::Time;
use serde_json::{Map, Value};

/// Iterates over an array. Any other value has no items.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

/// The number in a `gid://shopify/Order/1`.
pub(super) fn digits(gid: &Value) -> Option<u64> {
    let path = gid.as_str()?.split('?').next()?;
    path.rsplit('/').next()?.parse().ok()
}

pub(super) fn type_of(gid: &str) -> Option<&str> {
    gid.strip_prefix("gid://shopify/")?.split('/').next()
}

/// `zone` is the shop's.
pub(super) fn body(node: &Value, zone: &TimeZone) -> Value {
    let body = Body::of(node, zone);
    let built = match node["id"].as_str().and_then(type_of) {
        Some("Order") => order::order(body),
        Some("Refund") => order_parts::refund(body),
        Some("Fulfillment") => order_parts::fulfillment_with_destination(body),
        Some("Product") => product::product(body),
        Some("Customer") => customer::with_addresses(body),
        _ => product::inventory_level(body),
    };
    built.into()
}

/// A webhook's object, being built from a GraphQL one.
///
/// Fields are named by their GraphQL path, such as `app.id`. The key is that in snake case, unless
/// another is given as in `currency=currencyCode`.
struct Body<'a> {
    node: &'a Value,
    zone: &'a TimeZone,
    fields: Map<String, Value>,
}

impl From<Body<'_>> for Value {
    fn from(body: Body<'_>) -> Self {
        if body.node.is_null() {
            Self::Null
        } else {
            body.fields.into()
        }
    }
}

impl<'a> Body<'a> {
    fn of(node: &'a Value, zone: &'a TimeZone) -> Self {
        Self {
            node,
            zone,
            fields: Map::new(),
        }
    }

    fn nested(&self, node: &'a Value) -> Self {
        Self::of(node, self.zone)
    }

    fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.to_owned(), value.into());
        self
    }

    fn convert(mut self, fields: &[&str], change: impl Fn(&'a Value) -> Value) -> Self {
        for field in fields {
            let (key, path) = match field.split_once('=') {
                Some((key, path)) => (key.to_owned(), path),
                None => (field.to_snake_case(), *field),
            };
            let value = path.split('.').fold(self.node, |node, step| &node[step]);
            self.fields.insert(key, change(value));
        }
        self
    }

    fn copy(self, fields: &[&str]) -> Self {
        self.convert(fields, Value::clone)
    }

    fn ids(self, fields: &[&str]) -> Self {
        self.convert(fields, |gid| digits(gid).into())
    }

    /// Sets the record's own id, both as a number and as a GraphQL id.
    fn identified(self) -> Self {
        self.ids(&["id"]).copy(&["admin_graphql_api_id=id"])
    }

    fn enums(self, fields: &[&str]) -> Self {
        self.convert(fields, |it| it.as_str().map(str::to_lowercase).into())
    }

    fn times(self, fields: &[&str]) -> Self {
        let zone = self.zone;
        let local = |time: Time| {
            time.timestamp()
                .to_zoned_datetime(zone.clone())
                .strftime("%FT%T%:z")
                .to_string()
        };
        self.convert(fields, |it| time(it).map(local).into())
    }

    fn tags(self) -> Self {
        self.convert(&["tags"], |tags| {
            let tags: Vec<&str> = items(tags).filter_map(Value::as_str).collect();
            tags.join(", ").into()
        })
    }

    fn objects(self, fields: &[&str], build: impl Fn(Self) -> Self) -> Self {
        let zone = self.zone;
        self.convert(fields, |node| build(Self::of(node, zone)).into())
    }

    fn lists(self, fields: &[&str], build: impl Fn(Self) -> Self) -> Self {
        let zone = self.zone;
        self.convert(fields, |list| {
            items(list)
                .map(|node| build(Self::of(node, zone)))
                .collect()
        })
    }

    /// Custom attributes, as names and values.
    fn attributes(self, field: &str) -> Self {
        self.lists(&[field], |it| it.copy(&["name=key", "value"]))
    }
}
