//! The topics that can be reconciled, and what in a record shows that each happened.

use rehook_model::Time;
use serde_json::Value;

use super::payload::{digits, items, time};

/// What is listed to find a topic's records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum List {
    Orders,
    Products,
    Customers,
    Events,
    Levels,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    Created,
    Updated,
    Cancelled,
    Paid,
    Fulfilled,
    Refund,
    FulfillmentCreated,
    FulfillmentUpdated,
    Destroyed,
    Level,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Topic {
    pub name: &'static str,
    pub list: List,
    pub evidence: Evidence,
}

const TOPICS: [(&str, List, Evidence); 14] = [
    ("orders/create", List::Orders, Evidence::Created),
    ("orders/updated", List::Orders, Evidence::Updated),
    ("orders/cancelled", List::Orders, Evidence::Cancelled),
    ("orders/paid", List::Orders, Evidence::Paid),
    ("orders/fulfilled", List::Orders, Evidence::Fulfilled),
    ("refunds/create", List::Orders, Evidence::Refund),
    (
        "fulfillments/create",
        List::Orders,
        Evidence::FulfillmentCreated,
    ),
    (
        "fulfillments/update",
        List::Orders,
        Evidence::FulfillmentUpdated,
    ),
    ("products/create", List::Products, Evidence::Created),
    ("products/update", List::Products, Evidence::Updated),
    ("products/delete", List::Events, Evidence::Destroyed),
    ("customers/create", List::Customers, Evidence::Created),
    ("customers/update", List::Customers, Evidence::Updated),
    ("inventory_levels/update", List::Levels, Evidence::Level),
];

fn why_not(name: &str) -> String {
    let reason = match name {
        "customers/data_request" | "customers/redact" | "shop/redact" => {
            "Shopify's API keeps no record of compliance requests"
        }
        "orders/edited" => {
            "its body lists what one edit changed, and Shopify's API shows only the result"
        }
        "orders/delete" | "customers/delete" => "Shopify does not promise to log these deletions",
        _ if name.starts_with("app/") => {
            "Shopify's API keeps no record of it, and a refused token does not prove an uninstall"
        }
        _ if name.starts_with("inventory_") => {
            "Shopify's API shows only current levels; use inventory_levels/update"
        }
        _ if super::super::events::split_type(name).is_some() => {
            "an Events body is the result of the app's own query, which cannot be rebuilt"
        }
        _ => {
            return format!(
                "Rehook has no scan for it; the types that have one are {}",
                TOPICS.map(|it| it.0).join(", ")
            );
        }
    };
    reason.to_owned()
}

/// Something that a listed record shows to have happened.
pub(super) struct Occurrence {
    /// The id of what the webhook's body is about.
    pub gid: String,
    pub resource_id: String,
    pub at: Time,
}

impl Occurrence {
    fn of(id: &Value, at: Time) -> Option<Self> {
        Some(Self {
            gid: id.as_str()?.to_owned(),
            resource_id: digits(id)?.to_string(),
            at,
        })
    }
}

/// Returns when the newest item was created, among those that succeeded and are `wanted`.
fn newest(list: &Value, wanted: impl Fn(&Value) -> bool) -> Option<Time> {
    let succeeded = items(list).filter(|it| it["status"] == "SUCCESS" && wanted(it));
    succeeded.filter_map(|it| time(&it["createdAt"])).max()
}

impl Topic {
    pub fn named(name: &str) -> Result<Self, String> {
        let found = TOPICS.into_iter().find(|it| it.0 == name);
        let (name, list, evidence) = found.ok_or_else(|| why_not(name))?;
        Ok(Self {
            name,
            list,
            evidence,
        })
    }

    pub fn carries_state(self) -> bool {
        matches!(
            self.evidence,
            Evidence::Updated | Evidence::FulfillmentUpdated | Evidence::Level
        )
    }

    pub fn is_listed_by_creation(self) -> bool {
        matches!(self.evidence, Evidence::Created | Evidence::Destroyed)
    }

    /// Whether the evidence outlasts later updates, which move its order past the window's end.
    pub fn outlasts_updates(self) -> bool {
        self.list == List::Orders && !matches!(self.evidence, Evidence::Created | Evidence::Updated)
    }

    /// What to select from each listed record.
    pub fn selection(self) -> &'static str {
        match self.evidence {
            Evidence::Created => "id createdAt",
            Evidence::Updated => "id createdAt updatedAt",
            Evidence::Cancelled => "id updatedAt cancelledAt",
            Evidence::Paid => {
                "id createdAt updatedAt displayFinancialStatus transactions { kind status createdAt }"
            }
            Evidence::Fulfilled => {
                "id updatedAt displayFulfillmentStatus fulfillments { status createdAt }"
            }
            Evidence::Refund => "id updatedAt refunds { id createdAt processedAt }",
            Evidence::FulfillmentCreated | Evidence::FulfillmentUpdated => {
                "id updatedAt fulfillments { id createdAt updatedAt }"
            }
            Evidence::Destroyed => {
                "id createdAt action ... on BasicEvent { subjectId subjectType }"
            }
            Evidence::Level => "id updatedAt item { id } location { id }",
        }
    }

    /// Returns the occurrences that a record shows, or `None` if it lacks a field that was selected.
    pub fn occurrences(self, node: &Value) -> Option<Vec<Occurrence>> {
        let at = |it: &Value, key: &str| time(&it[key]);
        let own = |at: Option<Time>| {
            at.iter()
                .map(|at| Occurrence::of(&node["id"], *at))
                .collect()
        };
        let created =
            |it: &Value| Occurrence::of(&it["id"], at(it, "createdAt").or(at(it, "processedAt"))?);
        // A record that has not changed since it was created shows no update.
        let updated = |all: &[Value]| {
            let changed = all
                .iter()
                .filter(|it| it["updatedAt"].is_null() || it["updatedAt"] != it["createdAt"]);
            changed
                .map(|it| Occurrence::of(&it["id"], at(it, "updatedAt")?))
                .collect()
        };
        match self.evidence {
            Evidence::Created => Some(vec![created(node)?]),
            Evidence::Updated => updated(std::slice::from_ref(node)),
            Evidence::Cancelled if node.get("cancelledAt")?.is_null() => own(None),
            Evidence::Cancelled => own(Some(at(node, "cancelledAt")?)),
            Evidence::Paid if node.get("displayFinancialStatus")? == "PAID" => {
                let is_payment = |it: &Value| it["kind"] == "SALE" || it["kind"] == "CAPTURE";
                // An order that costs nothing is paid from the start.
                let paid_at = newest(node.get("transactions")?, is_payment);
                own(Some(paid_at.or(at(node, "createdAt"))?))
            }
            Evidence::Fulfilled if node.get("displayFulfillmentStatus")? == "FULFILLED" => {
                own(newest(node.get("fulfillments")?, |_| true))
            }
            Evidence::Paid | Evidence::Fulfilled => own(None),
            Evidence::Refund => node["refunds"].as_array()?.iter().map(created).collect(),
            Evidence::FulfillmentCreated => {
                let fulfillments = node["fulfillments"].as_array()?;
                fulfillments.iter().map(created).collect()
            }
            Evidence::FulfillmentUpdated => updated(node["fulfillments"].as_array()?),
            Evidence::Destroyed
                if node.get("action")? == "destroy" && node["subjectType"] == "PRODUCT" =>
            {
                let deletion = Occurrence::of(&node["subjectId"], at(node, "createdAt")?)?;
                Some(vec![deletion])
            }
            Evidence::Destroyed => own(None),
            Evidence::Level => Some(vec![Occurrence {
                resource_id: format!(
                    "{}:{}",
                    digits(&node["item"]["id"])?,
                    digits(&node["location"]["id"])?
                ),
                ..Occurrence::of(&node["id"], at(node, "updatedAt")?)?
            }]),
        }
    }
}
