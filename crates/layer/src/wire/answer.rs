//! The text that the engine reads for an answer, and the way back from its claims to edits.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Reasoning that a server left in the answer's text. It may be cut off before its closing tag.
static INLINE_REASONING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)<(?:think|thinking|reasoning)>.*?(?:</(?:think|thinking|reasoning)>\s*|\z)")
        .expect("the pattern is valid")
});

static JSON_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\A\s*(?:\{|\[\s*(?:[\["{]|\z))"#).expect("the pattern is valid")
});

/// A string in structured output with this many words is prose, and speaks for itself.
const PROSE_WORDS: usize = 4;

/// A replacement for some bytes of an answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    pub(crate) bytes: Range<usize>,
    pub(crate) text: String,
}

/// A stretch of `text` after `edits`, which are in order. A replacement appears in the stretch
/// where its edit starts, so adjoining stretches add up to the edited whole.
pub(crate) fn render(text: &str, edits: &[Edit], bytes: Range<usize>) -> String {
    let first = edits.partition_point(|edit| edit.bytes.end <= bytes.start);
    let mut rendered = String::new();
    let mut at = bytes.start;
    for edit in edits[first..]
        .iter()
        .take_while(|edit| edit.bytes.start < bytes.end)
    {
        if edit.bytes.start >= at {
            rendered.push_str(&text[at..edit.bytes.start]);
            rendered.push_str(&edit.text);
        }
        at = edit.bytes.end.clamp(at, bytes.end);
    }
    rendered + &text[at..bytes.end]
}

/// Whether a streamed answer cannot be released a sentence at a time, given what has been released:
/// JSON can only be edited whole, and reasoning in the text cannot be sent after what follows it.
pub(crate) fn must_be_whole(text: &str, released: usize) -> bool {
    JSON_START.is_match(text) || INLINE_REASONING.is_match(&text[released..])
}

pub(super) fn reasoning_edits(text: &str) -> impl Iterator<Item = Edit> {
    INLINE_REASONING.find_iter(text).map(|found| Edit {
        bytes: found.range(),
        text: String::new(),
    })
}

/// An answer as prose. Structured output becomes a paragraph for each of its values.
pub(crate) struct Answer<'a> {
    raw: &'a str,
    structured: Option<Structured>,
}

struct Structured {
    json: Value,
    prose: String,
    /// Where each value lies in the prose, in document order.
    values: Vec<Range<usize>>,
}

impl<'a> Answer<'a> {
    pub(crate) fn new(raw: &'a str) -> Self {
        let reasoning = INLINE_REASONING
            .find(raw)
            .filter(|found| raw[..found.start()].trim().is_empty());
        let rest = &raw[reasoning.map_or(0, |found| found.end())..];
        let json = JSON_START
            .is_match(rest)
            .then(|| serde_json::from_str(rest).ok())
            .flatten();
        Self {
            raw,
            structured: json.map(Structured::new),
        }
    }

    pub(crate) fn prose(&self) -> &str {
        self.structured
            .as_ref()
            .map_or(self.raw, |structured| &structured.prose)
    }

    /// The edits that put `notice` in place of these bytes of the prose, and drop inline reasoning.
    pub(crate) fn withhold(self, withheld: &[Range<usize>], notice: &str) -> Vec<Edit> {
        if withheld.is_empty() {
            return Vec::new();
        }
        let mut edits: Vec<_> = withheld
            .iter()
            .map(|bytes| Edit {
                bytes: bytes.clone(),
                text: notice.to_owned(),
            })
            .collect();
        if let Some(structured) = self.structured {
            return vec![Edit {
                bytes: 0..self.raw.len(),
                text: structured.edited(&edits, notice),
            }];
        }
        edits.extend(reasoning_edits(self.raw));
        edits.sort_by_key(|edit| edit.bytes.start);
        edits.dedup_by(|later, earlier| {
            let overlaps = later.bytes.start < earlier.bytes.end;
            if overlaps {
                earlier.bytes.end = earlier.bytes.end.max(later.bytes.end);
            }
            overlaps
        });
        edits
    }
}

impl Structured {
    fn new(mut json: Value) -> Self {
        let mut prose = String::new();
        let mut values = Vec::new();
        visit(&mut json, "", &mut |key, value| {
            let start = prose.len();
            let label = key.replace('_', " ");
            let _ = match value.as_str() {
                Some(text) if is_prose(value) => write!(prose, "{text}"),
                Some(text) => write!(prose, "The {label} is {text}."),
                None => write!(prose, "The {label} is {value}."),
            };
            values.push(start..prose.len());
            prose.push_str("\n\n");
        });
        Self {
            json,
            prose,
            values,
        }
    }

    fn edited(mut self, edits: &[Edit], notice: &str) -> String {
        let mut values = self.values.into_iter();
        visit(&mut self.json, "", &mut |_, value| {
            let Some(bytes) = values.next() else { return };
            let edited = render(&self.prose, edits, bytes.clone());
            if edited != self.prose[bytes] {
                *value = match value {
                    Value::String(_) if is_prose(value) && !edited.is_empty() => edited.into(),
                    Value::String(_) => notice.into(),
                    _ => Value::Null,
                };
            }
        });
        self.json.to_string()
    }
}

fn is_prose(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.split_whitespace().nth(PROSE_WORDS - 1).is_some())
}

/// Calls `each` on every string and number, with the nearest key above it.
fn visit(value: &mut Value, key: &str, each: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, value)| visit(value, key, each)),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, key, each)),
        Value::String(text) if text.trim().is_empty() => {}
        // A key is repeated for each element under it, so a long one must not multiply the text.
        Value::String(_) | Value::Number(_) => each(&key[..key.floor_char_boundary(64)], value),
        Value::Null | Value::Bool(_) => {}
    }
}
