//! JSON as JavaScript writes it.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

/// An escaped backslash and a surrogate pair are matched only to be stepped over.
static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<lone>\\ud[89a-f]..)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Parses an object. A chunker that cuts an emoji in two leaves half a surrogate pair, which model
/// servers accept and Rust strings cannot hold, so it becomes a replacement character.
pub(crate) fn parse_object(json: &[u8]) -> Option<Value> {
    let parsed = serde_json::from_slice(json).or_else(|_| {
        let mended = SURROGATES.replace_all(json, |found: &Captures| match found.name("lone") {
            Some(_) => br"\ufffd".to_vec(),
            None => found[0].to_vec(),
        });
        serde_json::from_slice(&mended)
    });
    parsed.ok().filter(Value::is_object)
}
