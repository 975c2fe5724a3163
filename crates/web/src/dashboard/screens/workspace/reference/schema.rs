//! Reads the JSON Schemas of the API's description.

use serde_json::{Value, json};

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A parameter, or a field of a body.
pub(super) struct Field {
    pub name: String,
    pub kind: String,
    /// The named type that `kind` mentions.
    pub link: Option<String>,
    pub is_required: bool,
    pub about: String,
}

/// The named schemas.
#[derive(Clone, Copy)]
pub(super) struct Schemas<'a>(pub &'a Value);

fn name_of(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// Lists the forms that a value may take, other than null.
fn forms(schema: &Value) -> Vec<&Value> {
    match schema.get("oneOf") {
        Some(forms) => items(forms).filter(|it| it["type"] != "null").collect(),
        None => vec![schema],
    }
}

fn type_of(schema: &Value) -> &str {
    let mut types = items(&schema["type"]).chain([&schema["type"]]).map(text);
    types.find(|it| *it != "null").unwrap_or_default()
}

fn link(schema: &Value) -> Option<&str> {
    forms(schema).into_iter().find_map(|form| {
        let inner = || form.get("items").or(form.get("additionalProperties"));
        name_of(form).or_else(|| link(inner()?))
    })
}

/// Describes a schema's type in words, such as `list of Run`.
pub(super) fn kind(schema: &Value) -> String {
    let of_form = |form: &Value| match (name_of(form), type_of(form)) {
        (Some(name), _) => name.to_owned(),
        _ if form.get("enum").is_some() => {
            let words: Vec<_> = items(&form["enum"]).map(text).collect();
            words.join(" | ")
        }
        (_, "array") if form["items"].is_object() => format!("list of {}", kind(&form["items"])),
        (_, "array") => "list".to_owned(),
        _ if form["additionalProperties"].is_object() => {
            format!("map to {}", kind(&form["additionalProperties"]))
        }
        _ if form.get("allOf").is_some() => "object".to_owned(),
        (_, "") => "any JSON".to_owned(),
        (_, simple) => simple.to_owned(),
    };
    let kinds: Vec<_> = forms(schema).into_iter().map(of_form).collect();
    kinds.join(" or ")
}

impl Field {
    pub fn new(name: &str, schema: &Value, is_required: bool) -> Self {
        let places = [schema].into_iter().chain(forms(schema));
        let about = places.filter_map(|it| it["description"].as_str()).next();
        Self {
            name: name.to_owned(),
            kind: kind(schema),
            link: link(schema).map(str::to_owned),
            is_required,
            about: about.unwrap_or_default().to_owned(),
        }
    }
}

impl<'a> Schemas<'a> {
    /// Lists a schema's properties, each with whether it is required.
    fn properties(self, schema: &'a Value) -> Vec<(&'a String, &'a Value, bool)> {
        let mut found = Vec::new();
        for form in forms(schema) {
            let named = name_of(form).map(|name| &self.0[name]);
            for part in named.into_iter().chain(items(&form["allOf"])) {
                found.extend(self.properties(part));
            }
            let is_required = |name: &str| items(&form["required"]).any(|it| it == name);
            let own = entries(&form["properties"]);
            found.extend(own.map(|(name, schema)| (name, schema, is_required(name))));
        }
        found
    }

    /// The items of a page have no name to link to, so their fields follow, as `items[].id`.
    pub fn fields(self, schema: &'a Value) -> Vec<Field> {
        let mut fields = Vec::new();
        for (name, schema, is_required) in self.properties(schema) {
            fields.push(Field::new(name, schema, is_required));
            if name_of(&schema["items"]).is_none() {
                let inner = self.fields(&schema["items"]).into_iter();
                fields.extend(inner.map(|field| Field {
                    name: format!("{name}[].{}", field.name),
                    ..field
                }));
            }
        }
        fields
    }

    /// Makes an example body that has only the required fields.
    pub fn example(self, schema: &'a Value) -> Value {
        let required = self.properties(schema).into_iter().filter(|it| it.2);
        let example = |(name, schema, _): (&String, &Value, bool)| {
            let schema = name_of(schema).map_or(schema, |name| &self.0[name]);
            let value = match type_of(schema) {
                "string" => items(&schema["enum"]).next().cloned(),
                "array" => Some(json!([])),
                _ => Some(json!({})),
            };
            (name.clone(), value.unwrap_or_else(|| json!("…")))
        };
        Value::Object(required.map(example).collect())
    }
}
