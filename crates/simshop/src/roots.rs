//! Where a query begins, and how its connections are paged.

use std::time::Instant;

use serde_json::{Value, json};

use crate::records::{Kind, Record, TIME_ZONE, gid};
use crate::search::Search;
use crate::state::State;
use crate::{Subscription, graph};

const LARGEST_PAGE: u64 = 250;
const DEEPEST_PAGING: u64 = 25_000;

/// What a field's selection set is applied to.
#[derive(Clone)]
pub(crate) enum Node<'a> {
    Root,
    Record(&'a Record),
    Location(u64),
    Json(Value),
    List(Vec<Node<'a>>),
    Page { nodes: Vec<Node<'a>>, info: Value },
}

/// Resolves fields, and collects their side effects.
pub(crate) struct Resolver<'a> {
    pub state: &'a State,
    pub searches: Vec<Value>,
    pub subscribed: Vec<Subscription>,
    pub tagged: Vec<((Kind, u64), String)>,
}

/// A position in a connection: a sort value, then an id.
type Key = (i64, u64);

/// Parses a cursor, which holds the number of earlier nodes and the key of the last one.
fn read_cursor(cursor: &str) -> Option<(u64, Key)> {
    let mut parts = cursor.split('_');
    let count = parts.next()?.parse().ok()?;
    let value = parts.next()?.parse().ok()?;
    let id = parts.next()?.parse().ok()?;
    Some((count, (value, id)))
}

fn page<'a>(mut all: Vec<(Key, Node<'a>)>, arguments: &Value) -> Result<Node<'a>, String> {
    let first = arguments["first"].as_u64().filter(|it| *it <= LARGEST_PAGE);
    let first = first.ok_or("you must provide first, and it may not exceed 250")?;
    let mut count = 0;
    if let Some(cursor) = arguments["after"].as_str() {
        let (before, last) =
            read_cursor(cursor).ok_or("Invalid cursor for current pagination sort.")?;
        all.retain(|(key, _)| *key > last);
        count = before;
    }
    if count + first > DEEPEST_PAGING {
        return Err("Platform limit for pagination (25000 objects) exceeded.".to_owned());
    }
    all.sort_by_key(|(key, _)| *key);
    let has_next = all.len() as u64 > first;
    all.truncate(first as usize);
    let end = all
        .last()
        .map(|((value, id), _)| format!("{}_{value}_{id}", count + first));
    Ok(Node::Page {
        nodes: all.into_iter().map(|(_, node)| node).collect(),
        info: json!({ "hasNextPage": has_next, "endCursor": end }),
    })
}

impl<'a> Node<'a> {
    /// Pages a list, or leaves alone what is already a page.
    pub fn into_page(self, arguments: &Value) -> Result<Self, String> {
        match self {
            Self::List(nodes) => page((0..).map(|n| (0, n)).zip(nodes).collect(), arguments),
            other => Ok(other),
        }
    }
}

impl From<Value> for Node<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            other => Self::Json(other),
        }
    }
}

impl<'a> Resolver<'a> {
    pub fn field(
        &mut self,
        parent: &Node<'a>,
        name: &str,
        arguments: &Value,
    ) -> Result<Node<'a>, String> {
        Ok(match (parent, name) {
            (Node::Root, _) => return self.root(name, arguments),
            (Node::Record(record), _) => graph::field(record, name).into(),
            (Node::Json(value), _) => value[name].clone().into(),
            (Node::Location(id), "inventoryLevels") => {
                return self.search(Kind::Level, *id, name, arguments);
            }
            (Node::Location(id), "id") => Node::Json(gid("Location", *id).into()),
            (Node::Location(_), "__typename") => Node::Json("Location".into()),
            (Node::Page { nodes, .. }, "nodes") => Node::List(nodes.clone()),
            (Node::Page { info, .. }, "pageInfo") => Node::Json(info.clone()),
            _ => return Err(format!("The simulated shop has no field '{name}' here")),
        })
    }

    fn root(&mut self, name: &str, arguments: &Value) -> Result<Node<'a>, String> {
        let state = self.state;
        Ok(match name {
            "orders" => self.search(Kind::Order, 0, name, arguments)?,
            "products" => self.search(Kind::Product, 0, name, arguments)?,
            "customers" => self.search(Kind::Customer, 0, name, arguments)?,
            "events" => self.search(Kind::Deletion, 0, name, arguments)?,
            "locations" => {
                let ids = state.locations.iter().copied();
                Node::List(ids.map(Node::Location).collect())
            }
            "node" | "order" | "product" | "customer" | "location" => self.by_id(&arguments["id"]),
            "nodes" => {
                let ids = arguments["ids"].as_array().into_iter().flatten();
                Node::List(ids.map(|id| self.by_id(id)).collect())
            }
            "shop" => json!({ "ianaTimezone": TIME_ZONE, "currencyCode": "USD" }).into(),
            "currentAppInstallation" => {
                let scopes = state.access.scopes.iter().map(|it| json!({ "handle": it }));
                json!({ "accessScopes": scopes.collect::<Value>() }).into()
            }
            "webhookSubscriptions" => {
                let show = |it: &Subscription| json!({ "topic": it.topic, "uri": it.uri, "filter": it.filter });
                let all: Value = state.subscriptions.iter().map(show).collect();
                all.into()
            }
            "tagsAdd" => self.add_tags(arguments).into(),
            "webhookSubscriptionCreate" => self.subscribe(arguments).into(),
            _ => return Err(format!("Field '{name}' doesn't exist on type 'QueryRoot'")),
        })
    }

    fn by_id(&self, id: &Value) -> Node<'a> {
        let state = self.state;
        let find = || {
            let path = id.as_str()?.strip_prefix("gid://shopify/")?;
            let (type_name, id) = path.split('?').next()?.split_once('/')?;
            let id = id.parse().ok()?;
            let parent = || state.find(Kind::Order, *state.parents.get(&id)?);
            match type_name {
                "Order" => state.find(Kind::Order, id).map(Node::Record),
                "Product" => state.find(Kind::Product, id).map(Node::Record),
                "Customer" => state.find(Kind::Customer, id).map(Node::Record),
                "InventoryLevel" => state.find(Kind::Level, id).map(Node::Record),
                "Location" => state.locations.get(&id).copied().map(Node::Location),
                "Refund" => {
                    let part = parent()?.refunds.iter().find(|it| it.id == id)?;
                    Some(graph::refund(parent()?, part).into())
                }
                "Fulfillment" => {
                    let part = parent()?.fulfillments.iter().find(|it| it.id == id)?;
                    Some(graph::fulfillment(parent()?, part).into())
                }
                _ => None,
            }
        };
        find().unwrap_or(Node::Json(Value::Null))
    }

    /// The index finds and sorts the records, but what is shown of them is current.
    fn search(
        &mut self,
        kind: Kind,
        location: u64,
        name: &str,
        arguments: &Value,
    ) -> Result<Node<'a>, String> {
        let query = arguments["query"].as_str().unwrap_or_default();
        let search = Search::parse(kind, query);
        let now = Instant::now();
        if !search.warnings.is_empty() {
            self.searches
                .push(json!({ "path": [name], "query": query, "warnings": search.warnings }));
        }
        let sort_key = arguments["sortKey"].as_str();
        let found = self
            .state
            .visible(kind)
            .filter(|it| it.location_id == location)
            .filter_map(|it| {
                let updated = it
                    .indexed(now)
                    .filter(|updated| search.matches(it, *updated))?;
                let value = match sort_key {
                    Some("CREATED_AT") => it.created.as_second(),
                    Some("UPDATED_AT") => updated.as_second(),
                    _ => 0,
                };
                Some(((value, it.id), Node::Record(it)))
            });
        page(found.collect(), arguments)
    }

    fn add_tags(&mut self, arguments: &Value) -> Value {
        let Node::Record(record) = self.by_id(&arguments["id"]) else {
            return json!({ "userErrors": [{ "field": ["id"], "message": "It does not exist" }] });
        };
        let tags = arguments["tags"].as_array().into_iter().flatten();
        let new = tags.filter_map(Value::as_str).map(str::to_owned);
        let new = new.filter(|tag| !record.tags.contains(tag));
        let key = (record.kind, record.id);
        self.tagged.extend(new.map(|tag| (key, tag)));
        json!({ "node": { "id": arguments["id"] }, "userErrors": [] })
    }

    fn subscribe(&mut self, arguments: &Value) -> Value {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let input = &arguments["webhookSubscription"];
        let new = Subscription {
            topic: text(&arguments["topic"]).unwrap_or_default(),
            uri: text(&input["uri"]).unwrap_or_default(),
            filter: text(&input["filter"]),
        };
        let is_same = |it: &Subscription| it.topic == new.topic && it.uri == new.uri;
        // Shopify refuses every http:// address, but a gateway under test is on the loopback.
        let refusal =
            if !new.uri.starts_with("https://") && !new.uri.starts_with("http://127.0.0.1") {
                "Address protocol http:// is not supported"
            } else if self.state.subscriptions.iter().any(is_same) {
                "Address for this topic has already been taken"
            } else {
                let id = gid("WebhookSubscription", self.state.counters.requests);
                self.subscribed.push(new);
                return json!({ "webhookSubscription": { "id": id }, "userErrors": [] });
            };
        json!({ "userErrors": [{ "field": ["webhookSubscription", "callbackUrl"], "message": refusal }] })
    }
}
