//! The `query` argument, with its quirks. Terms are joined by AND; OR is not understood.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::records::{Kind, Record};

const DAY_SECONDS: i64 = 86_400;

enum Test {
    Created(i64),
    Updated(i64),
    /// A customer's `updated_at` is compared by the day.
    UpdatedDay(i64),
    Id(u64),
    Tag(String),
    FinancialStatus(String),
    Constant(bool),
}

pub(crate) struct Search {
    terms: Vec<(Test, &'static [Ordering])>,
    /// There is one warning for each unknown field, which the search ignores.
    pub warnings: Vec<Value>,
}

fn comparison(text: &str) -> (&'static [Ordering], &str) {
    use Ordering::{Equal, Greater, Less};
    // `>` is taken as `>=`.
    let signs: [(&str, &[Ordering]); 4] = [
        (">=", &[Greater, Equal]),
        (">", &[Greater, Equal]),
        ("<=", &[Less, Equal]),
        ("<", &[Less]),
    ];
    let found = signs
        .into_iter()
        .find_map(|(sign, accepted)| Some((accepted, text.strip_prefix(sign)?)));
    found.unwrap_or((&[Equal], text))
}

fn test(kind: Kind, field: &str, value: &str) -> Option<Test> {
    let second = || value.parse().ok().map(Timestamp::as_second);
    let names =
        |wanted: &str| Test::Constant(value.split(',').any(|it| it.eq_ignore_ascii_case(wanted)));
    Some(match (kind, field) {
        (Kind::Customer, "created_at") | (Kind::Deletion, "updated_at") => return None,
        (Kind::Customer, "updated_at") => Test::UpdatedDay(second()? / DAY_SECONDS),
        (Kind::Customer, "customer_date") | (_, "created_at") => Test::Created(second()?),
        (_, "updated_at") => Test::Updated(second()?),
        (_, "id") => Test::Id(value.parse().ok()?),
        (Kind::Order | Kind::Product | Kind::Customer, "tag") => Test::Tag(value.to_owned()),
        (Kind::Order, "financial_status") => Test::FinancialStatus(value.to_uppercase()),
        (Kind::Product, "status") => names("active"),
        (Kind::Deletion, "action") => names("destroy"),
        (Kind::Deletion, "subject_type") => names("product"),
        _ => return None,
    })
}

impl Search {
    pub fn parse(kind: Kind, query: &str) -> Self {
        let mut terms = Vec::new();
        let mut warnings = Vec::new();
        let words = query.split([' ', '(', ')']);
        for (field, value) in words.filter_map(|word| word.split_once(':')) {
            let (accepted, value) = comparison(value);
            match test(kind, field, value.trim_matches(['\'', '"'])) {
                Some(test) => terms.push((test, accepted)),
                None => warnings.push(json!({
                    "field": field, "code": "invalid_field", "message": "Invalid search field for this query.",
                })),
            }
        }
        Self { terms, warnings }
    }

    /// `updated` is the record's time as the index has it.
    pub fn matches(&self, record: &Record, updated: Timestamp) -> bool {
        self.terms.iter().all(|(test, accepted)| match test {
            Test::Created(second) => accepted.contains(&record.created.as_second().cmp(second)),
            Test::Updated(second) => accepted.contains(&updated.as_second().cmp(second)),
            Test::UpdatedDay(day) => {
                accepted.contains(&(updated.as_second() / DAY_SECONDS).cmp(day))
            }
            Test::Id(id) => accepted.contains(&record.id.cmp(id)),
            Test::Tag(tag) => record.tags.contains(tag),
            Test::FinancialStatus(status) => record.financial_status() == status,
            Test::Constant(is_met) => *is_met,
        })
    }
}
