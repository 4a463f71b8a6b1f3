//! A request's top level, read without parsing the conversation inside it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Passage;

/// The `paidup` field of a request.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Declared {
    /// When present, even if empty, nothing else counts as evidence.
    pub(crate) evidence: Option<Vec<Passage>>,
    pub(crate) scope: Option<String>,
    pub(crate) question: Option<String>,
    pub(crate) samples: Vec<String>,
}

/// The fields of a JSON object, each still as the client wrote it.
pub(crate) struct Fields<'a>(BTreeMap<String, Cow<'a, str>>);

impl<'a> Fields<'a> {
    pub(crate) fn parse(body: &'a [u8]) -> serde_json::Result<Self> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(body)?;
        Ok(Self(
            fields
                .into_iter()
                .map(|(key, value)| (key, value.get().into()))
                .collect(),
        ))
    }

    /// A field's JSON text, unless it is absent, null or false.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(AsRef::as_ref)
            .filter(|json| !matches!(*json, "null" | "false"))
    }

    pub(crate) fn set(&mut self, key: &str, json: impl Into<Cow<'a, str>>) {
        self.0.insert(key.to_owned(), json.into());
    }

    pub(crate) fn take_declared(&mut self) -> Option<serde_json::Result<Declared>> {
        let json = self.0.remove("paidup")?;
        Some(serde_json::from_str(&json).map(Option::unwrap_or_default))
    }

    /// What decides whether an upstream gives logprobs: the model, and the features in use.
    pub(crate) fn shape(&self) -> impl std::hash::Hash {
        let features = ["stream", "tools", "response_format"].map(|key| self.get(key).is_some());
        (
            ["model", "reasoning", "reasoning_effort"].map(|key| self.get(key)),
            features,
        )
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        let size: usize = self
            .0
            .iter()
            .map(|(key, json)| key.len() + json.len() + 4)
            .sum();
        let mut body = String::with_capacity(size + 2);
        body.push('{');
        for (key, json) in &self.0 {
            let comma = if body.len() > 1 { "," } else { "" };
            body.extend([comma, &json!(key).to_string(), ":", json]);
        }
        body.push('}');
        body.into()
    }
}

/// A JSON object that has fields, with one more and otherwise byte for byte the same.
pub(crate) fn with_field(object: &[u8], key: &str, value: &Value) -> Vec<u8> {
    let end = object
        .iter()
        .rposition(|byte| *byte == b'}')
        .unwrap_or(object.len());
    [
        &object[..end],
        format!(",{}:{value}", json!(key)).as_bytes(),
        &object[end..],
    ]
    .concat()
}
