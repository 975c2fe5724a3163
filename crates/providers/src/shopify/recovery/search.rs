//! One search of a list, and what takes its place before it reaches Shopify's cap on paging.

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
    /// Lists by id, from this one, instead of by time.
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
        let (declared, passed) = (
            "$first: Int!, $after: String, $query: String!",
            "first: $first, after: $after, query: $query",
        );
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

    /// It takes in more than the window, which is checked again on each record.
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

    /// The time by which a listed record is found.
    pub fn time_of(&self, node: &Value) -> Option<Time> {
        let is_by_creation = self.topic.is_listed_by_creation();
        time(
            &node[if is_by_creation {
                "createdAt"
            } else {
                "updatedAt"
            }],
        )
    }

    /// Searches that cover all that follows `last_page`, and perhaps more. `None` if there are none smaller.
    pub fn remainder(&self, last_page: &[Value], now: Time) -> Option<Vec<Self>> {
        if self.topic.list == List::Levels {
            return self.halves();
        }
        if self.first_id.is_some() {
            let first_id = Some(digits(&last_page.last()?["id"])? + 1);
            return Some(vec![Self {
                first_id,
                ..self.clone()
            }]);
        }
        // A record that has just changed shows a later time than the one that the index sorted it by.
        let reached = last_page
            .iter()
            .filter_map(|node| self.time_of(node))
            .min()?;
        let is_progress = reached > self.from && reached < now - SURELY_INDEXED;
        Some(vec![if is_progress && self.topic.list != List::Customers {
            Self {
                from: reached,
                ..self.clone()
            }
        } else {
            Self {
                first_id: Some(0),
                ..self.clone()
            }
        }])
    }

    /// For a list that cannot be sorted.
    fn halves(&self) -> Option<Vec<Self>> {
        let length = self.to?.since(self.from);
        let middle = self.from + length / 2;
        (length > SECOND).then(|| {
            vec![
                Self {
                    from: middle,
                    ..self.clone()
                },
                Self {
                    to: Some(middle),
                    ..self.clone()
                },
            ]
        })
    }
}
