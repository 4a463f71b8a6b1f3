//! Turns a service's results into passages.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Origin, Passage, Timestamp};

/// Starts the ids that we make up for passages that came with none.
const DIGEST_PREFIX: &str = "digest:";

/// Where each part of a passage is in one result, as dotted paths.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Fields {
    pub(super) text: String,
    pub(super) title: String,
    pub(super) source: String,
    // These three decide what pays, so a field that merely has the name is not taken for them.
    pub(super) id: Option<String>,
    pub(super) origin: Option<String>,
    pub(super) created_at: Option<String>,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            text: "text".into(),
            title: "title".into(),
            source: "source".into(),
            id: None,
            origin: None,
            created_at: None,
        }
    }
}

impl Fields {
    /// For results that are written for us, and so use our names in our sense.
    pub(super) fn native() -> Self {
        Self {
            id: Some("id".into()),
            origin: Some("origin".into()),
            created_at: Some("created_at".into()),
            ..Self::default()
        }
    }

    pub(super) fn paths(&self) -> Vec<&str> {
        let optional = [&self.id, &self.origin, &self.created_at];
        let paths = [&self.text, &self.title, &self.source].into_iter();
        let paths = paths.chain(optional.into_iter().flatten());
        paths.map(String::as_str).collect()
    }

    /// For results that hold the stored document under `parent`, and its id at `id`.
    pub(super) fn under(&self, parent: &str, id: &str) -> Self {
        let nested = |path: &String| format!("{parent}.{path}");
        Self {
            text: nested(&self.text),
            title: nested(&self.title),
            source: nested(&self.source),
            id: Some(self.id.as_ref().map_or_else(|| id.into(), nested)),
            origin: self.origin.as_ref().map(nested),
            created_at: self.created_at.as_ref().map(nested),
        }
    }

    /// Results with no text are skipped. If all lack it, the path is wrong, and that is an error.
    pub(super) fn passages(
        &self,
        results: &[Value],
        origin: Origin,
    ) -> Result<Vec<Passage>, String> {
        let read = |result| self.passage(result, origin).transpose();
        let mut passages: Vec<_> = results.iter().filter_map(read).collect::<Result<_, _>>()?;
        if passages.is_empty() && !results.is_empty() {
            return Err(format!("no result has text at `{}`", self.text));
        }
        passages.retain(|passage| !passage.text.trim().is_empty());
        Ok(passages)
    }

    fn passage(&self, result: &Value, origin: Origin) -> Result<Option<Passage>, String> {
        let text_at = |path: &str| find(result, path).and_then(text);
        let bare = result.as_str().map(str::to_owned);
        let Some(text) = bare.or_else(|| text_at(&self.text)) else {
            return Ok(None);
        };
        let declared_id = self.id.as_deref().and_then(text_at);
        let origin = match self.origin.as_deref().and_then(|path| find(result, path)) {
            Some(given) => {
                Origin::deserialize(given).map_err(|error| format!("origin: {error}"))?
            }
            None => origin,
        };
        let created_at = self.created_at.as_ref().and_then(|path| find(result, path));
        let source = text_at(&self.source);
        Ok(Some(Passage {
            id: Some(declared_id.unwrap_or_else(|| digest(source.as_deref(), &text))),
            title: text_at(&self.title),
            source,
            origin,
            created_at: created_at.map(timestamp).transpose()?,
            text,
            ..Passage::default()
        }))
    }
}

/// Follows a dotted path, in which a number indexes an array and a key may itself have dots.
pub(super) fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let child = |key: &str| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    };
    let found = match path {
        "" => Some(value),
        _ => child(path).or_else(|| {
            let (key, rest) = path.split_once('.')?;
            find(child(key)?, rest)
        }),
    };
    found.filter(|found| !found.is_null())
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Array(lines) => {
            let lines: Option<Vec<_>> = lines.iter().map(text).collect();
            Some(lines?.join("\n"))
        }
        _ => None,
    }
}

/// A date or local time is refused: read as too early, it would clear an echo.
fn timestamp(value: &Value) -> Result<Timestamp, String> {
    /// 1973 in milliseconds, and past the year 5000 in seconds.
    const FIRST_MILLISECOND: f64 = 1e11;
    let parsed = match (value.as_str(), value.as_f64()) {
        (Some(text), _) => text.parse().ok(),
        (_, Some(count)) => {
            let scale = if count < FIRST_MILLISECOND { 1e3 } else { 1.0 };
            Timestamp::from_millisecond((count * scale).ceil() as i64).ok()
        }
        _ => None,
    };
    parsed.ok_or_else(|| {
        format!("created_at must be Unix time, or a time with an offset like 2026-03-01T09:30:00Z, not {value}")
    })
}

fn digest(source: Option<&str>, text: &str) -> String {
    let content = [source.unwrap_or_default(), text].join("\0");
    let hash = blake3::hash(content.as_bytes()).to_hex();
    format!("{DIGEST_PREFIX}{}", &hash[..16])
}

pub(super) fn is_digest(id: &str) -> bool {
    id.starts_with(DIGEST_PREFIX)
}
