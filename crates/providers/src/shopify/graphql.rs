//! What a GraphQL request is, and what its reply means.

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
use rehook_model::journal::{Failure, FailureKind, Outcome};
use rehook_model::script::Answer;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The facts about a GraphQL document that its text reveals.
#[derive(Debug, Clone, PartialEq)]
pub struct Operation {
    pub is_mutation: bool,
    /// Every mutation in it carries `@idempotent`.
    pub is_idempotent: bool,
    /// Its top-level fields, such as `tagsAdd`.
    pub fields: String,
}

impl Operation {
    /// A document that does not parse is treated as a mutation, which is the safer mistake.
    pub fn of(document: &str) -> Self {
        let Ok(document) = parse_query::<&str>(document) else {
            return Self {
                is_mutation: true,
                is_idempotent: false,
                fields: "graphql".to_owned(),
            };
        };
        let mut is_mutation = false;
        let mut is_idempotent = true;
        let mut fields = Vec::new();
        for definition in &document.definitions {
            let selections = match definition {
                Definition::Operation(OperationDefinition::Mutation(mutation)) => {
                    is_mutation = true;
                    &mutation.selection_set
                }
                Definition::Operation(OperationDefinition::Query(query)) => &query.selection_set,
                Definition::Operation(OperationDefinition::SelectionSet(selections)) => selections,
                _ => continue,
            };
            for selection in &selections.items {
                let Selection::Field(field) = selection else {
                    is_idempotent = false;
                    continue;
                };
                is_idempotent &= field.directives.iter().any(|it| it.name == "idempotent");
                if !fields.contains(&field.name) {
                    fields.push(field.name);
                }
            }
        }
        Self {
            is_mutation,
            is_idempotent,
            fields: fields.join(", "),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Response {
    data: Option<Box<RawValue>>,
    errors: Value,
    pub extensions: Extensions,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Extensions {
    pub cost: Option<Cost>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cost {
    pub requested_query_cost: f64,
    pub actual_query_cost: Option<f64>,
    pub throttle_status: ThrottleStatus,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ThrottleStatus {
    pub maximum_available: f64,
    pub currently_available: f64,
    pub restore_rate: f64,
}

/// The entries of a mutation's `userErrors`, which some mutations call `orderCancelUserErrors` and the like.
fn user_errors(payload: &Value) -> impl Iterator<Item = &Value> {
    let fields = payload.as_object().into_iter().flatten();
    fields
        .filter(|(name, _)| name.to_lowercase().ends_with("usererrors"))
        .filter_map(|(_, list)| list.as_array())
        .flatten()
}

pub(super) fn messages<'a>(errors: impl IntoIterator<Item = &'a Value>) -> String {
    let message = |error: &Value| {
        let text = error["message"].as_str().or(error.as_str());
        text.map_or_else(|| error.to_string(), str::to_owned)
    };
    let all: Vec<String> = errors.into_iter().map(message).collect();
    all.join("; ")
}

impl Response {
    /// Judges the reply by its body, because Shopify reports nearly every failure with HTTP 200.
    pub fn outcome(self, operation: &Operation) -> Outcome {
        let errors: Vec<&Value> = match &self.errors {
            Value::Null => Vec::new(),
            Value::Array(list) => list.iter().collect(),
            other => vec![other],
        };
        let data = self.data.as_deref().map(RawValue::get);
        let payloads = data
            .filter(|_| operation.is_mutation)
            .and_then(|json| serde_json::from_str::<Value>(json).ok());
        let payloads: Vec<&Value> = payloads
            .iter()
            .filter_map(Value::as_object)
            .flat_map(|all| all.values())
            .collect();
        let refusals: Vec<&Value> = payloads.iter().copied().flat_map(user_errors).collect();
        if errors.is_empty() && refusals.is_empty() {
            return Outcome::value(data.map(str::to_owned));
        }
        let has_code = |code: &str| errors.iter().any(|it| it["extensions"]["code"] == code);
        let succeeded =
            |payload: &&Value| !payload.is_null() && user_errors(payload).next().is_none();
        let (kind, code) = match () {
            () if payloads.iter().any(succeeded) => (FailureKind::Unknown, "shopify_error"),
            () if has_code("THROTTLED") => (FailureKind::RateLimited, "rate_limited"),
            () if has_code("INTERNAL_SERVER_ERROR") => (FailureKind::Unavailable, "shopify_error"),
            () if errors.is_empty() => (FailureKind::Refused, "shopify_user_errors"),
            () => (FailureKind::Refused, "shopify_error"),
        };
        let how = if kind == FailureKind::Unknown {
            "did only part of"
        } else {
            "refused"
        };
        let message = format!(
            "Shopify {how} {}: {}",
            operation.fields,
            messages(errors.iter().chain(&refusals).copied())
        );
        let details = json!({ "errors": errors, "userErrors": refusals }).to_string();
        let retry_after_ms = match kind {
            FailureKind::RateLimited => self.extensions.cost.and_then(Cost::wait_ms),
            _ => None,
        };
        Outcome {
            answer: Answer::Error {
                code: code.to_owned(),
                message: message.clone(),
                details: Some(details),
            },
            failure: Some(Failure {
                retry_after_ms,
                ..Failure::new(kind, code, message)
            }),
        }
    }
}

impl Cost {
    fn wait_ms(self) -> Option<u64> {
        let status = self.throttle_status;
        let missing = self.requested_query_cost - status.currently_available;
        let seconds = missing / status.restore_rate;
        (status.restore_rate > 0.0).then(|| (seconds * 1_000.0).ceil() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(document: &str, reply: &str) -> Option<Failure> {
        serde_json::from_str::<Response>(reply)
            .unwrap()
            .outcome(&Operation::of(document))
            .failure
    }

    #[test]
    fn a_mutation_is_known_by_its_grammar_and_not_by_the_word() {
        assert!(!Operation::of("# mutation\n{ orders(query: \"mutation\") { id } }").is_mutation);
        assert!(
            Operation::of("fragment F on Order { id } mutation { a: tagsAdd { ...F } }")
                .is_mutation
        );
        assert!(Operation::of("not graphql").is_mutation);
        let refund =
            Operation::of("mutation($k: String!) { refundCreate @idempotent(key: $k) { id } }");
        assert_eq!(
            (refund.is_idempotent, refund.fields.as_str()),
            (true, "refundCreate")
        );
    }

    #[test]
    fn a_throttled_reply_says_how_long_to_wait() {
        let reply = r#"{"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}], "extensions": {"cost":
            {"requestedQueryCost": 110, "actualQueryCost": null, "throttleStatus": {"maximumAvailable": 2000.0, "currentlyAvailable": 10, "restoreRate": 100.0}}}}"#;
        let failure = failure("{ shop { id } }", reply).unwrap();
        assert_eq!(
            (failure.kind, failure.retry_after_ms),
            (FailureKind::RateLimited, Some(1_000))
        );
    }

    #[test]
    fn a_mutation_that_partly_worked_is_not_called_refused() {
        let both = "mutation { a { id } b { id } }";
        let kind = |reply| failure(both, reply).map(|failure| failure.kind);
        assert_eq!(
            kind(r#"{"data": {"a": {"userErrors": []}, "b": {"userErrors": []}}}"#),
            None
        );
        assert_eq!(
            kind(r#"{"data": {"a": {"bUserErrors": [{"message": "no"}]}, "b": null}}"#),
            Some(FailureKind::Refused)
        );
        assert_eq!(
            kind(
                r#"{"data": {"a": {"userErrors": []}, "b": {"userErrors": [{"message": "no"}]}}}"#
            ),
            Some(FailureKind::Unknown)
        );
    }
}
