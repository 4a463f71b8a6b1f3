//! Reads the configuration file, and finds all of its mistakes at once.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Result, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use serde_path_to_error::Segment;
use toml::Value;

use super::Config;

/// Names this alike are probably one name, mistyped.
const LIKENESS: f64 = 0.75;

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytes::new(File::open(path)?))
}

/// The settings without the keys that are wrong, and what is wrong with each.
pub(super) fn parse(text: &str) -> Result<(Config, Vec<String>)> {
    let table = text.parse::<toml::Table>().map_err(|error| {
        // The parser would quote the line, which may hold a password.
        let before = error.span().map_or("", |span| &text[..span.start]);
        anyhow!(
            "line {}: {}",
            before.matches('\n').count() + 1,
            error.message()
        )
    })?;
    let (mut settings, mut mistakes) = (Value::Table(table), Vec::new());
    let mut removed: Vec<String> = Vec::new();
    loop {
        let error = match serde_path_to_error::deserialize(settings.clone()) {
            Ok(config) => return Ok((config, mistakes)),
            Err(error) => error,
        };
        let (key, message) = (error.path().to_string(), error.inner().message());
        let is_aftermath = message.starts_with("missing field")
            && removed
                .iter()
                .any(|earlier| earlier.starts_with(&format!("{key}.")));
        if !is_aftermath {
            mistakes.push(format!("{key}: {}", explain(message)));
        }
        remove(&mut settings, &Vec::from_iter(error.path()))
            .ok_or_else(|| anyhow!(mistakes.join("; ")))?;
        removed.push(key);
    }
}

fn remove(value: &mut Value, path: &[&Segment]) -> Option<()> {
    match (path, value) {
        ([Segment::Map { key }], Value::Table(table)) => table.remove(key).map(drop),
        ([Segment::Seq { index }], Value::Array(items)) if *index < items.len() => {
            items.remove(*index);
            Some(())
        }
        ([Segment::Map { key }, rest @ ..], value) => remove(value.get_mut(key)?, rest),
        ([Segment::Seq { index }, rest @ ..], value) => remove(value.get_mut(index)?, rest),
        _ => None,
    }
}

fn explain(message: &str) -> String {
    let is_key = message.starts_with("unknown field");
    if !is_key && !message.starts_with("unknown variant") {
        // A quoted value may hold a password.
        return match (message.split_once('"'), message.rsplit_once('"')) {
            (Some((before, _)), Some((_, after))) => format!("{before}\"…\"{after}"),
            _ => message.to_owned(),
        };
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let (given, known) = (names.next().unwrap_or_default(), Vec::from_iter(names));
    let scored = known
        .iter()
        .map(|name| (strsim::jaro_winkler(given, name), name.to_string()));
    let alike = scored
        .filter(|(score, _)| *score >= LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let kind = if is_key { "key" } else { "value" };
    match is_key
        .then(|| home_of(given))
        .flatten()
        .or(alike.map(|(_, name)| name))
    {
        Some(name) => format!("unknown {kind}; did you mean `{name}`?"),
        None => format!("unknown {kind}; use one of {}", known.join(", ")),
    }
}

/// Where a key of this name belongs, if it was put in the wrong table.
fn home_of(name: &str) -> Option<String> {
    let defaults = serde_json::to_value(Config::default()).ok()?;
    if defaults.get(name).is_some() {
        return Some(format!("{name}, above the first table"));
    }
    let mut tables = defaults.as_object()?.iter();
    tables.find_map(|(table, keys)| keys.get(name).map(|_| format!("{table}.{name}")))
}
