use paidup_ledger::{Origin, Timestamp};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// One answer from the model, with its question and evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// Unique in the tenant, so that a retry counts once. Made up when absent.
    pub id: Option<String>,
    /// What shares receipts, such as a conversation. A turn that names none gets a fresh one.
    pub scope: Option<String>,
    /// The model that answered.
    pub model: Option<String>,
    /// What it was asked.
    pub question: Option<String>,
    /// What it said, as plain text or Markdown.
    pub answer: String,
    /// Its confidence in the whole answer, from 0 to 1.
    pub confidence: Option<f64>,
    /// The answer's tokens. Without `confidence`, a claim's is that of its least likely token.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub logprobs: Vec<TokenLogprob>,
    /// Other answers sampled for the same question.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub samples: Vec<String>,
    /// The passages that the model was given, oldest first.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub evidence: Vec<Passage>,
    /// The id of a turn that this one tries again. Beliefs that both state count once.
    pub retry_of: Option<String>,
}

/// One token of an answer, as model APIs report it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenLogprob {
    /// The token's text.
    pub token: String,
    /// The natural logarithm of its probability.
    pub logprob: f64,
    /// Its exact bytes, which matter when a character spans tokens.
    pub bytes: Option<Vec<u8>>,
}

/// One piece of evidence. In JSON it may be a bare string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self")]
#[schemars(rename = "Passage", transform = or_bare_string)]
pub struct Passage {
    /// Prose, Markdown, HTML or JSON.
    pub text: String,
    /// Names this one chunk for good. When it returns without a quote, that quote stops paying.
    pub id: Option<String>,
    /// What the passage is about.
    pub title: Option<String>,
    /// The document that it came from, which a revocation names.
    pub source: Option<String>,
    /// Who wrote it.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub origin: Origin,
    /// When it was written. A passage older than a claim is no echo of that claim.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub created_at: Option<Timestamp>,
    /// The tool that returned it, with its arguments. A later result of the same supersedes it.
    pub tool: Option<String>,
    /// The id of that call, when its one result has several passages.
    pub call: Option<String>,
    /// Whether it only came along in the chat history, which renews no receipt.
    #[serde(default)]
    pub carried: bool,
    /// Where in a request it was found, for the record.
    pub found_in: Option<String>,
}

/// A fresh, unguessable turn id.
pub fn new_turn_id() -> String {
    format!("t_{}", uuid::Uuid::now_v7().simple())
}

fn or_bare_string(schema: &mut schemars::Schema) {
    schema.insert("type".to_owned(), serde_json::json!(["object", "string"]));
}

fn null_as_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl From<&str> for Passage {
    fn from(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
    }
}

impl Serialize for Passage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

// An untagged enum would do, but its errors do not name the field at fault.
impl<'de> Deserialize<'de> for Passage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrObject)
    }
}

struct TextOrObject;

impl<'de> Visitor<'de> for TextOrObject {
    type Value = Passage;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a passage: a string, or an object with `text`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Passage, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Passage, A::Error> {
        Passage::deserialize(MapAccessDeserializer::new(map))
    }
}
