//! Reads JSON as runs of `field: value`, each under the name of its record.

use serde_json::{Map, Value};

use super::{Unit, prose, read_text, shortened};
use crate::text::word_count;

/// A run of fields is closed at this many words, and a longer string is read as prose.
const LONGEST_RUN: usize = 28;
/// The fields that say which thing a record describes, best first.
const NAMING_FIELDS: [&str; 6] = ["name", "title", "product", "plan", "sku", "id"];

/// The sentences of a JSON object or array, or `None` if the text is neither.
pub(super) fn read(text: &str) -> Option<Vec<Unit>> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let value: Value = serde_json::from_str(text).ok()?;
    let mut units = Vec::new();
    walk(&value, "", "", &mut units);
    Some(units)
}

fn walk(value: &Value, path: &str, label: &str, units: &mut Vec<Unit>) {
    match value {
        Value::Object(fields) => record(fields, path, label, units),
        Value::Array(items) => items.iter().for_each(|item| walk(item, path, label, units)),
        Value::String(text) if word_count(text) > 3 || path.is_empty() => {
            units.extend(read_text(text).into_iter().map(|mut unit| {
                if unit.label.is_empty() {
                    label.clone_into(&mut unit.label);
                }
                unit
            }));
        }
        short => flush(
            &mut vec![(path.to_owned(), literal(short))],
            "",
            label,
            units,
        ),
    }
}

fn record(fields: &Map<String, Value>, path: &str, outer: &str, units: &mut Vec<Unit>) {
    let name = NAMING_FIELDS.iter().find_map(|naming| {
        let named = |key: &str| spaced(key).rsplit(' ').next() == Some(naming);
        let (key, value) = fields
            .iter()
            .find(|(key, value)| named(key) && (value.is_string() || value.is_number()))?;
        Some(if *naming == "id" {
            format!("{}: {}", spaced(key), literal(value))
        } else {
            literal(value)
        })
    });
    let label = name.map_or_else(|| outer.to_owned(), |name| shortened(&name));
    let mut run: Vec<(String, String)> = Vec::new();
    let mut nested = Vec::new();
    let mut words = 0;
    for (key, value) in fields {
        let Some(text) = inline(value) else {
            nested.push((spaced(key), value));
            continue;
        };
        let key = spaced(key);
        words += word_count(&key) + word_count(&text);
        match run.last_mut() {
            // "monday, tuesday: 9:00-17:00" is as clear as two fields, and half as long.
            Some((keys, last)) if *last == text && text.len() > 5 => {
                *keys = format!("{keys}, {key}")
            }
            _ => run.push((key, text)),
        }
        if words >= LONGEST_RUN {
            flush(&mut run, path, &label, units);
            words = 0;
        }
    }
    flush(&mut run, path, &label, units);
    for (key, value) in nested {
        walk(value, &key, &label, units);
    }
}

fn flush(run: &mut Vec<(String, String)>, path: &str, label: &str, units: &mut Vec<Unit>) {
    if run.is_empty() {
        return;
    }
    let field = |(key, value): (String, String)| {
        if key.is_empty() {
            value
        } else {
            format!("{key}: {value}")
        }
    };
    let fields = run.drain(..).map(field).collect::<Vec<_>>().join("; ");
    let text = if path.is_empty() {
        fields
    } else {
        format!("{path} - {fields}")
    };
    units.extend(prose::pieces(&text).map(|text| Unit {
        label: label.to_owned(),
        text,
        record: true,
    }));
}

/// A value that is short enough to stand beside its field's name.
fn inline(value: &Value) -> Option<String> {
    let text = match value {
        Value::Object(_) => return None,
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            return None;
        }
        Value::Array(items) => items.iter().map(literal).collect::<Vec<_>>().join(", "),
        scalar => literal(scalar),
    };
    let sentences =
        value.is_string() && word_count(&text) > 4 && text.trim_end().ends_with(['.', '!', '?']);
    (word_count(&text) <= LONGEST_RUN && !sentences).then_some(text)
}

fn literal(value: &Value) -> String {
    match value {
        // States are often written as identifiers: "out_for_delivery".
        Value::String(text) if text.chars().all(|c| c.is_alphabetic() || c == '_') => {
            text.replace('_', " ")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// `OutdoorSeating` and `outdoor_seating` as "outdoor seating". `WiFi` stays one word.
fn spaced(key: &str) -> String {
    let mut words = String::new();
    let mut lower_run = 0;
    for c in key.chars() {
        if c.is_uppercase() && lower_run >= 2 {
            words.push(' ');
        }
        lower_run = if c.is_lowercase() { lower_run + 1 } else { 0 };
        words.extend(if c == '_' { ' ' } else { c }.to_lowercase());
    }
    shortened(&words)
}
