//! Answers a GraphQL request by walking its selection set, and charges for it.
//!
//! An object costs 1, a connection 2 and each of its nodes, and a mutation 10.

use graphql_parser::query::{
    self as ast, Definition, OperationDefinition, Selection, TypeCondition,
};
use serde_json::{Map, Value, json};

use crate::roots::{Node, Resolver};
use crate::state::State;

const HIGHEST_COST: u64 = 1_000;
const MUTATION_COST: u64 = 10;
/// A fragment on one of these applies wherever it is spread.
const INTERFACES: [&str; 4] = ["Node", "Event", "Media", "DiscountApplication"];

type Field<'q> = ast::Field<'q, &'q str>;
type Selections<'q> = ast::SelectionSet<'q, &'q str>;

struct Request<'q> {
    definitions: &'q [Definition<'q, &'q str>],
    variables: &'q Value,
}

impl<'q> Request<'q> {
    fn value(&self, value: &ast::Value<'q, &'q str>) -> Value {
        match value {
            ast::Value::Variable(name) => self.variables[name].clone(),
            ast::Value::Int(number) => number.as_i64().into(),
            ast::Value::Float(number) => (*number).into(),
            ast::Value::String(text) => text.as_str().into(),
            ast::Value::Boolean(flag) => (*flag).into(),
            ast::Value::Enum(name) => (*name).into(),
            ast::Value::List(items) => items.iter().map(|it| self.value(it)).collect(),
            ast::Value::Object(fields) => fields
                .iter()
                .map(|(name, it)| (*name, self.value(it)))
                .collect(),
            ast::Value::Null => Value::Null,
        }
    }

    fn arguments(&self, field: &Field<'q>) -> Value {
        let arguments = field.arguments.iter();
        arguments
            .map(|(name, it)| (*name, self.value(it)))
            .collect()
    }

    /// The fields selected, through every fragment that applies to `type_name`, or all if that is unknown.
    fn fields(&self, set: &'q Selections<'q>, type_name: Option<&str>) -> Vec<&'q Field<'q>> {
        let within =
            |condition: Option<&TypeCondition<'q, &'q str>>, set| match (condition, type_name) {
                (Some(TypeCondition::On(wanted)), Some(name))
                    if *wanted != name && !INTERFACES.contains(wanted) =>
                {
                    Vec::new()
                }
                _ => self.fields(set, type_name),
            };
        let expand = |selection: &'q Selection<'q, &'q str>| match selection {
            Selection::Field(field) => vec![field],
            Selection::InlineFragment(it) => within(it.type_condition.as_ref(), &it.selection_set),
            Selection::FragmentSpread(spread) => {
                let mut definitions = self.definitions.iter();
                let named = definitions.find_map(|definition| match definition {
                    Definition::Fragment(it) if it.name == spread.fragment_name => Some(it),
                    _ => None,
                });
                named.map_or_else(Vec::new, |it| {
                    within(Some(&it.type_condition), &it.selection_set)
                })
            }
        };
        set.items.iter().flat_map(expand).collect()
    }

    fn is_connection(&self, field: &'q Field<'q>) -> bool {
        self.fields(&field.selection_set, None)
            .iter()
            .any(|it| it.name == "nodes")
    }

    /// The cost if every connection is full.
    fn requested_cost(&self, set: &'q Selections<'q>) -> u64 {
        let cost = |field: &'q Field<'q>| {
            if field.selection_set.items.is_empty() || field.name == "pageInfo" {
                return 0;
            }
            let arguments = self.arguments(field);
            let inner = self.requested_cost(&field.selection_set);
            if self.is_connection(field) {
                let first = arguments["first"].as_u64().unwrap_or(0);
                return inner.saturating_mul(first).saturating_add(2);
            }
            let count = arguments["ids"].as_array().map_or(1, Vec::len);
            (1 + inner) * count as u64
        };
        self.fields(set, None).into_iter().map(cost).sum()
    }
}

struct Walk<'a, 'q> {
    request: &'q Request<'q>,
    resolver: Resolver<'a>,
    path: Vec<Value>,
    errors: Vec<Value>,
    cost: u64,
}

impl<'a, 'q> Walk<'a, 'q> {
    fn select(&mut self, node: Node<'a>, set: &'q Selections<'q>) -> Value {
        match node {
            Node::Json(value) if value.is_null() || set.items.is_empty() => value,
            Node::List(nodes) => {
                let item = |(index, node): (usize, _)| {
                    self.path.push(index.into());
                    let value = self.select(node, set);
                    self.path.pop();
                    value
                };
                nodes.into_iter().enumerate().map(item).collect()
            }
            node => self.object(&node, set),
        }
    }

    fn object(&mut self, node: &Node<'a>, set: &'q Selections<'q>) -> Value {
        self.cost += match node {
            Node::Root => 0,
            Node::Page { .. } => 2,
            _ => u64::from(self.path.last().is_none_or(|it| it != "pageInfo")),
        };
        let type_name = match self.resolver.field(node, "__typename", &Value::Null) {
            Ok(Node::Json(name)) => name,
            _ => Value::Null,
        };
        let mut object = Map::new();
        for field in self.request.fields(set, type_name.as_str()) {
            let key = field.alias.unwrap_or(field.name);
            self.path.push(key.into());
            let value = self.field(node, field).unwrap_or_else(|mut error| {
                error["path"] = self.path.clone().into();
                self.errors.push(error);
                Value::Null
            });
            self.path.pop();
            object.insert(key.to_owned(), value);
        }
        object.into()
    }

    fn field(&mut self, parent: &Node<'a>, field: &'q Field<'q>) -> Result<Value, Value> {
        if let Some(scope) = self.resolver.state.access.lacks_for(field.name) {
            return Err(json!({
                "message": format!("Access denied for {} field. Required access: `{scope}` access scope.", field.name),
                "extensions": { "code": "ACCESS_DENIED" },
            }));
        }
        let arguments = self.request.arguments(field);
        let mut found = self.resolver.field(parent, field.name, &arguments);
        if self.request.is_connection(field) {
            found = found.and_then(|node| node.into_page(&arguments));
        }
        let node = found.map_err(|message| json!({ "message": message }))?;
        Ok(self.select(node, &field.selection_set))
    }
}

fn refusal(message: &str, extensions: &Value) -> Value {
    json!({ "errors": [{ "message": message, "extensions": extensions }] })
}

/// Returns the body of the reply, whose status is always 200.
pub(crate) fn answer(state: &mut State, body: &Value) -> Value {
    let text = body["query"].as_str().unwrap_or_default();
    state.documents.insert(text.to_owned());
    let document = match ast::parse_query::<&str>(text) {
        Ok(document) => document,
        Err(error) => return refusal(&error.to_string(), &json!({ "code": "PARSE_ERROR" })),
    };
    let request = Request {
        definitions: &document.definitions,
        variables: &body["variables"],
    };
    let mut definitions = request.definitions.iter();
    let operation = definitions.find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::Query(it)) => Some((&it.selection_set, None)),
        Definition::Operation(OperationDefinition::SelectionSet(set)) => Some((set, None)),
        Definition::Operation(OperationDefinition::Mutation(it)) => {
            Some((&it.selection_set, Some(MUTATION_COST)))
        }
        _ => None,
    });
    let Some((set, fixed_cost)) = operation else {
        return refusal("No operation was given", &Value::Null);
    };
    let requested = fixed_cost.unwrap_or_else(|| request.requested_cost(set) * state.cost_factor);
    if requested > HIGHEST_COST {
        state.counters.too_costly += 1;
        let message = format!(
            "Query cost is {requested}, which exceeds the single query max cost limit (1000)."
        );
        return refusal(
            &message,
            &json!({ "code": "MAX_COST_EXCEEDED", "cost": requested, "maxCost": HIGHEST_COST }),
        );
    }
    let left = state.budget.available() - requested as f64;
    if state.is_drained {
        state.budget.spend(f64::MAX);
    }
    if left < 0.0 || state.is_drained {
        state.counters.throttled += 1;
        let mut reply = refusal("Throttled", &json!({ "code": "THROTTLED" }));
        reply["extensions"]["cost"] = state.budget.report(requested, None);
        return reply;
    }
    let draw = 1.0 - left / state.budget.size;
    state.counters.deepest_draw = state.counters.deepest_draw.max(draw);

    let resolver = Resolver {
        state,
        searches: Vec::new(),
        subscribed: Vec::new(),
        tagged: Vec::new(),
    };
    let mut walk = Walk {
        request: &request,
        resolver,
        path: Vec::new(),
        errors: Vec::new(),
        cost: 0,
    };
    let mut reply = json!({});
    reply["data"] = walk.object(&Node::Root, set);
    let actual = fixed_cost.unwrap_or(requested.min(walk.cost * state.cost_factor));
    let Resolver {
        searches,
        subscribed,
        tagged,
        ..
    } = walk.resolver;
    if !walk.errors.is_empty() {
        reply["errors"] = walk.errors.into();
    }
    if !searches.is_empty() {
        reply["extensions"]["search"] = searches.into();
    }
    state.subscriptions.extend(subscribed);
    for (key, tag) in tagged {
        state.records.entry(key).and_modify(|it| it.tags.push(tag));
    }
    state.budget.spend(actual as f64);
    state.counters.cost += actual;
    reply["extensions"]["cost"] = state.budget.report(requested, Some(actual));
    reply
}
