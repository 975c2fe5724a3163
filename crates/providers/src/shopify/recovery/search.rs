//! One search of a list, and how it is split before it reaches Shopify's cap on paging.

use std::time::Duration;

use rehook_model::Time;
use serde_json::{Value, json};

use super::payload::{digits, time};
use super::topic::{List, Topic};

const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(86_400);
/// The search index is trusted to know of changes that are this old.
const SURELY_INDEXED: Duration = Duration::from_secs(3_600);

#[derive(Clone)]
pub(super) struct Search {
    pub topic: Topic,
    pub from: Time,
    pub to: Option<Time>,
    /// If set, the search lists by id from this one, instead of by time.
    pub first_id: Option<u64>,
    /// Inventory levels are listed for each location.
    pub location: Option<String>,
}

fn whole_second(time: Time) -> Time {
    Time::from_ms(time.ms() - time.ms().rem_euclid(1_000))
}

impl Search {
    pub fn document(&self) -> String {
        let page = format!(
            "{{ nodes {{ {} }} pageInfo {{ hasNextPage endCursor }} }}",
            self.topic.selection()
        );
        let declared = "$first: Int!, $after: String, $query: String!";
        let passed = "first: $first, after: $after, query: $query";
        let list = match self.topic.list {
            List::Orders => "orders",
            List::Products => "products",
            List::Customers => "customers",
            List::Events => "events",
            List::Levels => {
                return format!(
                    "query($location: ID!, {declared}) {{ location(id: $location) {{ page: inventoryLevels({passed}) {page} }} }}"
                );
            }
        };
        let sort_key = match self.first_id {
            Some(_) => "ID",
            None if self.topic.is_listed_by_creation() => "CREATED_AT",
            None => "UPDATED_AT",
        };
        format!("query({declared}) {{ page: {list}({passed}, sortKey: {sort_key}) {page} }}")
    }

    pub fn variables(&self, filter: Option<&str>, first: usize, after: Option<&str>) -> Value {
        let mut variables = json!({ "first": first, "after": after, "query": self.text(filter) });
        if let Some(location) = &self.location {
            variables["location"] = location.as_str().into();
        }
        variables
    }

    /// Builds the search text. It covers more than the window, so each record is checked against the window again.
    fn text(&self, filter: Option<&str>) -> String {
        let list = self.topic.list;
        let field = match self.topic.is_listed_by_creation() {
            true if list == List::Customers => "customer_date",
            true => "created_at",
            false => "updated_at",
        };
        // Customers may be matched by the whole day.
        let margin = if list == List::Customers {
            DAY
        } else {
            Duration::ZERO
        };
        let bound =
            |sign, time: Time| format!("{field}:{sign}'{}'", whole_second(time).timestamp());
        let mut terms = vec![bound(">=", self.from - margin)];
        terms.extend(self.to.map(|to| bound("<", to + margin + SECOND)));
        terms.extend(self.first_id.map(|id| format!("id:>={id}")));
        match list {
            List::Products => terms.push("status:active,archived,draft,unlisted".to_owned()),
            List::Events => terms.push("action:destroy AND subject_type:PRODUCT".to_owned()),
            _ => {}
        }
        terms.extend(filter.map(|filter| format!("({filter})")));
        terms.join(" AND ")
    }

    /// Returns the time that the search lists a record under.
    pub fn time_of(&self, node: &Value) -> Option<Time> {
        match self.topic.is_listed_by_creation() {
            true => time(&node["createdAt"]),
            false => time(&node["updatedAt"]),
        }
    }

    /// Returns searches that cover at least all that follows `last_page`, or `None` if the search cannot be narrowed.
    pub fn remainder(&self, last_page: &[Value], now: Time) -> Option<Vec<Self>> {
        if self.topic.list == List::Levels {
            return self.halves();
        }
        let mut next = self.clone();
        if self.first_id.is_some() {
            next.first_id = Some(digits(&last_page.last()?["id"])? + 1);
            return Some(vec![next]);
        }
        // A record that has just changed shows a later time than the one that the index sorted it by.
        let times = last_page.iter().filter_map(|node| self.time_of(node));
        let reached = times.min()?;
        let is_progress = reached > self.from && reached < now - SURELY_INDEXED;
        if is_progress && self.topic.list != List::Customers {
            next.from = reached;
        } else {
            next.first_id = Some(0);
        }
        Some(vec![next])
    }

    /// Splits the time range in two, for a list that cannot be sorted.
    fn halves(&self) -> Option<Vec<Self>> {
        let length = self.to?.since(self.from);
        let middle = self.from + length / 2;
        let mut earlier = self.clone();
        let mut later = self.clone();
        earlier.to = Some(middle);
        later.from = middle;
        (length > SECOND).then(|| vec![later, earlier])
    }
}
