//! What a shop keeps.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

/// Every line of an order is one item at this price.
pub(crate) const UNIT_PRICE: u64 = 25;
pub(crate) const TIME_ZONE: &str = "America/New_York";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Order,
    Product,
    Customer,
    /// An inventory level, which has an id of its own besides `item_id` and `location_id`.
    Level,
    /// The log entry for a deleted product, whose id it has.
    Deletion,
}

/// A refund or a fulfillment.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub id: u64,
    pub created: Timestamp,
    pub updated: Timestamp,
}

#[derive(Debug, Clone)]
pub(crate) struct Record {
    pub kind: Kind,
    pub id: u64,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// Until the instant, the search index has this earlier value of `updated`, or lacks the record if that is `None`.
    pub stale: Option<(Instant, Option<Timestamp>)>,
    pub tags: Vec<String>,
    /// How many line items, variants or addresses it has; of a level, how many are available.
    pub size: u64,
    pub item_id: u64,
    pub location_id: u64,
    pub paid: Option<Timestamp>,
    pub cancelled: Option<Timestamp>,
    pub refunds: Vec<Part>,
    pub fulfillments: Vec<Part>,
    /// GraphQL fields that replace the usual ones.
    pub overrides: Value,
}

impl Record {
    pub fn new(kind: Kind, id: u64, at: Timestamp) -> Self {
        Self {
            kind,
            id,
            created: at,
            updated: at,
            stale: None,
            tags: Vec::new(),
            size: 1,
            item_id: 0,
            location_id: 0,
            paid: None,
            cancelled: None,
            refunds: Vec::new(),
            fulfillments: Vec::new(),
            overrides: Value::Null,
        }
    }

    /// `updated` as the search index has it.
    pub fn indexed(&self, now: Instant) -> Option<Timestamp> {
        match self.stale {
            Some((until, earlier)) if now < until => earlier,
            _ => Some(self.updated),
        }
    }

    /// Returns the number that serves as the name of this customer, or of this order's customer.
    pub fn customer(&self) -> u64 {
        self.id % 10_000
    }

    pub fn email(&self) -> String {
        format!("customer{}@example.com", self.customer())
    }

    pub fn financial_status(&self) -> &'static str {
        match self.paid {
            _ if !self.refunds.is_empty() => "REFUNDED",
            Some(_) => "PAID",
            None => "PENDING",
        }
    }
}

/// Shopify keeps no fractions of a second.
pub(crate) fn whole_second(at: Timestamp) -> Timestamp {
    Timestamp::from_second(at.as_second()).unwrap_or(at)
}

pub(crate) fn gid(type_name: &str, id: u64) -> String {
    format!("gid://shopify/{type_name}/{id}")
}

pub(crate) fn merge(mut base: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().into_iter().flatten() {
        base[key] = value.clone();
    }
    base
}
