//! The changes that merchants and buyers make. Times are truncated to the second, and an unknown id panics.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::records::{Kind, Part, Record, whole_second};
use crate::{Shop, rest};

/// What Shopify would deliver for a change.
#[derive(Debug, Clone)]
pub struct Webhook {
    pub topic: &'static str,
    /// The id of the order, refund, fulfillment, product, customer or inventory item.
    pub id: u64,
    /// The value for `X-Shopify-Triggered-At`.
    pub at: Timestamp,
    pub body: String,
}

impl Webhook {
    fn new(topic: &'static str, at: Timestamp, body: &Value) -> Self {
        let id = body["id"].as_u64().or(body["inventory_item_id"].as_u64());
        Self {
            topic,
            id: id.unwrap_or_default(),
            at,
            body: body.to_string(),
        }
    }

    fn of(topic: &'static str, record: &Record) -> Self {
        Self::new(topic, record.updated, &rest::body(record))
    }
}

impl Shop {
    fn insert(&self, mut record: Record) -> Record {
        let mut state = self.state.lock();
        record.stale = Some((Instant::now() + state.search_lag, None));
        state
            .records
            .insert((record.kind, record.id), record.clone());
        record
    }

    fn create(&self, kind: Kind, at: Timestamp) -> Record {
        let id = self.state.lock().next_id();
        self.insert(Record::new(kind, id, whole_second(at)))
    }

    fn change(&self, kind: Kind, id: u64, at: Timestamp, edit: impl FnOnce(&mut Record)) -> Record {
        let mut state = self.state.lock();
        let now = Instant::now();
        let indexed_at = now + state.search_lag;
        let record = state.records.get_mut(&(kind, id));
        let record = record.unwrap_or_else(|| panic!("{} has no {kind:?} {id}", self.domain));
        record.stale = Some((indexed_at, record.indexed(now)));
        record.updated = whole_second(at);
        edit(record);
        record.clone()
    }

    fn new_part(&self, order: u64, at: Timestamp) -> Part {
        let mut state = self.state.lock();
        let at = whole_second(at);
        let id = state.next_id();
        state.parents.insert(id, order);
        Part {
            id,
            created: at,
            updated: at,
        }
    }

    /// Alters an order, product or customer as if it had always been so.
    fn amend(&self, id: u64, edit: impl FnOnce(&mut Record)) {
        let records = &mut self.state.lock().records;
        let keys = [Kind::Order, Kind::Product, Kind::Customer].map(|kind| (kind, id));
        let key = keys.into_iter().find(|key| records.contains_key(key));
        let record = key.and_then(|key| records.get_mut(&key));
        edit(record.unwrap_or_else(|| panic!("{} has no record {id}", self.domain)));
    }

    pub fn tag(&self, id: u64, tag: &str) {
        self.amend(id, |it| it.tags.push(tag.to_owned()));
    }

    /// Sets how many line items an order has, variants a product, or addresses a customer.
    pub fn resize(&self, id: u64, size: u64) {
        self.amend(id, |it| it.size = size);
    }

    /// Replaces fields of a record as GraphQL shows it. A connection is given as an array.
    pub fn override_fields(&self, id: u64, fields: Value) {
        self.amend(id, |it| it.overrides = fields);
    }

    pub fn create_order(&self, at: Timestamp) -> Webhook {
        self.create_order_of(1, at)
    }

    pub fn create_order_of(&self, items: u64, at: Timestamp) -> Webhook {
        let id = self.state.lock().next_id();
        let order = Record {
            size: items,
            ..Record::new(Kind::Order, id, whole_second(at))
        };
        Webhook::of("orders/create", &self.insert(order))
    }

    pub fn update_order(&self, id: u64, at: Timestamp) -> Webhook {
        Webhook::of("orders/updated", &self.change(Kind::Order, id, at, |_| ()))
    }

    pub fn pay_order(&self, id: u64, at: Timestamp) -> Webhook {
        let order = self.change(Kind::Order, id, at, |it| it.paid = Some(it.updated));
        Webhook::of("orders/paid", &order)
    }

    pub fn cancel_order(&self, id: u64, at: Timestamp) -> Webhook {
        let order = self.change(Kind::Order, id, at, |it| it.cancelled = Some(it.updated));
        Webhook::of("orders/cancelled", &order)
    }

    /// Returns the webhooks `fulfillments/create` and `orders/fulfilled`.
    pub fn fulfil_order(&self, id: u64, at: Timestamp) -> [Webhook; 2] {
        let part = self.new_part(id, at);
        let order = self.change(Kind::Order, id, at, |it| it.fulfillments.push(part.clone()));
        let body = rest::fulfillment(&order, &part);
        let created = Webhook::new("fulfillments/create", part.created, &body);
        [created, Webhook::of("orders/fulfilled", &order)]
    }

    pub fn update_fulfillment(&self, id: u64, at: Timestamp) -> Webhook {
        let order = self.state.lock().parents.get(&id).copied();
        let mut body = Value::Null;
        let order = self.change(Kind::Order, order.unwrap_or_default(), at, |order| {
            let parts = order.fulfillments.iter_mut().filter(|it| it.id == id);
            parts.for_each(|part| part.updated = order.updated);
        });
        if let Some(part) = order.fulfillments.iter().find(|it| it.id == id) {
            body = rest::fulfillment(&order, part);
        }
        Webhook::new("fulfillments/update", order.updated, &body)
    }

    pub fn refund_order(&self, id: u64, at: Timestamp) -> Webhook {
        let part = self.new_part(id, at);
        let order = self.change(Kind::Order, id, at, |it| it.refunds.push(part.clone()));
        Webhook::new("refunds/create", part.created, &rest::refund(&order, &part))
    }

    pub fn delete_order(&self, id: u64, at: Timestamp) -> Webhook {
        self.state.lock().records.remove(&(Kind::Order, id));
        Webhook::new("orders/delete", at, &json!({ "id": id }))
    }

    pub fn create_product(&self, at: Timestamp) -> Webhook {
        Webhook::of("products/create", &self.create(Kind::Product, at))
    }

    pub fn update_product(&self, id: u64, at: Timestamp) -> Webhook {
        let product = self.change(Kind::Product, id, at, |_| ());
        Webhook::of("products/update", &product)
    }

    pub fn delete_product(&self, id: u64, at: Timestamp) -> Webhook {
        self.state.lock().records.remove(&(Kind::Product, id));
        let entry = self.insert(Record::new(Kind::Deletion, id, whole_second(at)));
        Webhook::of("products/delete", &entry)
    }

    pub fn create_customer(&self, at: Timestamp) -> Webhook {
        Webhook::of("customers/create", &self.create(Kind::Customer, at))
    }

    pub fn update_customer(&self, id: u64, at: Timestamp) -> Webhook {
        let customer = self.change(Kind::Customer, id, at, |_| ());
        Webhook::of("customers/update", &customer)
    }

    /// Sets an inventory level. The item and the location are created when they are first named.
    pub fn set_inventory(
        &self,
        item: u32,
        location: u32,
        available: u64,
        at: Timestamp,
    ) -> Webhook {
        let item = u64::from(item);
        let location = u64::from(location);
        let id = location << 32 | item;
        self.state.lock().locations.insert(location);
        if self.state.lock().find(Kind::Level, id).is_none() {
            self.insert(Record::new(Kind::Level, id, whole_second(at)));
        }
        let level = self.change(Kind::Level, id, at, |it| {
            it.item_id = item;
            it.location_id = location;
            it.size = available;
        });
        Webhook::of("inventory_levels/update", &level)
    }
}
