//! Requests with `{{placeholders}}`. Values are filled in once and never read as templates.

use std::str::FromStr;

use serde_json::{Value, json};
use strum::{EnumString, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Placeholder {
    Query,
    TopK,
    Exclude,
    Tenant,
    Scope,
    Vector,
}

/// The values of the placeholders, for one search.
pub(super) struct Arguments<'a> {
    pub(super) query: &'a str,
    pub(super) top_k: usize,
    pub(super) exclude: Vec<&'a str>,
    pub(super) tenant: &'a str,
    pub(super) scope: &'a str,
    pub(super) vector: Vec<f32>,
}

impl Arguments<'_> {
    fn get(&self, placeholder: Placeholder) -> Value {
        match placeholder {
            Placeholder::Query => json!(self.query),
            Placeholder::TopK => json!(self.top_k),
            Placeholder::Exclude => json!(self.exclude),
            Placeholder::Tenant => json!(self.tenant),
            Placeholder::Scope => json!(self.scope),
            Placeholder::Vector => json!(self.vector),
        }
    }
}

pub(super) enum Part {
    Literal(String),
    Placeholder(Placeholder),
}

/// Splits text at its placeholders. Braces around anything but one word are literal.
pub(super) fn parts(text: &str) -> Result<Vec<Part>, String> {
    let is_word =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let mut parts = Vec::new();
    let mut literal = String::new();
    for piece in text.split_inclusive("}}") {
        let braced = piece.strip_suffix("}}").and_then(|it| it.rsplit_once("{{"));
        let Some((before, name)) = braced.filter(|(_, name)| is_word(name.trim())) else {
            literal.push_str(piece);
            continue;
        };
        let placeholder = Placeholder::from_str(name.trim()).map_err(|_| {
            let known = Placeholder::VARIANTS.join(", ");
            format!("{{{{{name}}}}} is not a placeholder; there are {known}")
        })?;
        literal.push_str(before);
        if !literal.is_empty() {
            parts.push(Part::Literal(std::mem::take(&mut literal)));
        }
        parts.push(Part::Placeholder(placeholder));
    }
    parts.extend((!literal.is_empty()).then_some(Part::Literal(literal)));
    Ok(parts)
}

/// A JSON value whose strings may hold placeholders.
pub(super) enum Template {
    Constant(Value),
    Text(Vec<Part>),
    Array(Vec<Template>),
    Object(Vec<(String, Template)>),
}

impl Template {
    pub(super) fn new(value: &Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => Self::Text(parts(text)?),
            Value::Array(items) => {
                Self::Array(items.iter().map(Self::new).collect::<Result<_, _>>()?)
            }
            Value::Object(entries) => {
                let entry = |(key, value): (&String, _)| Ok((key.clone(), Self::new(value)?));
                Self::Object(entries.iter().map(entry).collect::<Result<_, String>>()?)
            }
            constant => Self::Constant(constant.clone()),
        })
    }

    pub(super) fn uses(&self, wanted: Placeholder) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Text(parts) => parts
                .iter()
                .any(|part| matches!(part, Part::Placeholder(found) if *found == wanted)),
            Self::Array(items) => items.iter().any(|item| item.uses(wanted)),
            Self::Object(entries) => entries.iter().any(|(_, value)| value.uses(wanted)),
        }
    }

    /// A string that is one placeholder becomes its value, with that value's type.
    pub(super) fn fill(&self, arguments: &Arguments) -> Value {
        match self {
            Self::Constant(value) => value.clone(),
            Self::Text(parts) => match parts.as_slice() {
                [Part::Placeholder(only)] => arguments.get(*only),
                _ => {
                    let text = parts.iter().map(|part| match part {
                        Part::Literal(text) => text.clone(),
                        Part::Placeholder(each) => plain(arguments.get(*each)),
                    });
                    Value::String(text.collect())
                }
            },
            Self::Array(items) => items.iter().map(|item| item.fill(arguments)).collect(),
            Self::Object(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), value.fill(arguments)))
                .collect(),
        }
    }
}

/// A string without its quotes, and anything else as JSON.
pub(super) fn plain(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
