//! Reads plain text and Markdown, with its headings, lists and tables.

use super::{Unit, json, shortened};
use crate::text::markup::{Line, cells, labelled, line_kind, plain, wraps};
use crate::text::{pattern, sentences, squeeze, word_count};

/// A longer sentence is cut, so that any part of it fits in a premise.
const LONGEST_SENTENCE_BYTES: usize = 520;

// Scraped pages lose the space between sentences: "Roast for an hour.Turn off the oven."
pattern!(GLUED, r"[a-z]{2}[.!?][A-Z][a-z]+ ");
pattern!(RULE, r"^[\s|:+-]*--[\s|:+-]*$");

/// The header and the separator of the table that is being read.
struct Table {
    headers: Vec<String>,
    separator: char,
}

pub(super) fn read(text: &str) -> Vec<Unit> {
    let lines: Vec<&str> = text.lines().collect();
    let mut units = Vec::new();
    let (mut heading, mut lead_in) = (String::new(), None);
    let mut table: Option<Table> = None;
    let mut at = 0;
    while let Some(&line) = lines.get(at) {
        at += 1;
        if !line.contains(char::is_alphanumeric) {
            table = table.filter(|_| RULE.is_match(line));
            continue;
        }
        if let Some(records) = json::read(line.trim()) {
            units.extend(records);
            continue;
        }
        table = table.filter(|table| line.contains(table.separator));
        if let Some(Table { headers, separator }) = &table {
            let row = labelled(headers, &split_row(line, *separator));
            units.extend(pieces(&row).map(|text| Unit {
                label: heading.clone(),
                text,
                record: true,
            }));
            continue;
        }
        table = table_header(line, &lines[at..]);
        if table.is_some() {
            continue;
        }

        let (kind, start) = line_kind(line);
        let mut paragraph = line[start..].to_owned();
        while kind != Line::Heading && lines.get(at).is_some_and(|next| wraps(lines[at - 1], next))
        {
            paragraph.push(' ');
            paragraph.push_str(lines[at]);
            at += 1;
        }
        if kind == Line::Heading {
            heading = shortened(&plain(&paragraph));
        }
        let label = lead_in
            .as_ref()
            .filter(|_| kind == Line::Item)
            .unwrap_or(&heading);
        let found = split(&paragraph);
        let introduces = found
            .last()
            .and_then(|last| last.strip_suffix(':'))
            .map(|last| shortened(&plain(last)));
        units.extend(found.into_iter().map(|text| Unit {
            label: label.clone(),
            text,
            record: false,
        }));
        if kind != Line::Item {
            lead_in = introduces;
        }
    }
    units
}

/// Recognises the first line of a Markdown table, or of tab- or comma-separated values.
fn table_header(line: &str, following: &[&str]) -> Option<Table> {
    let next = following.first()?;
    let separator = if line.contains('|') && RULE.is_match(next) {
        '|'
    } else {
        ['\t', '|', ','].into_iter().find(|&separator| {
            let columns = |row: &str| row.trim().matches(separator).count();
            let spaced = separator == ',' && line.contains(", ");
            columns(line) > 0
                && columns(line) == columns(next)
                && !spaced
                && !line.contains(|c: char| c.is_ascii_digit() || c == '.')
                && line.split(separator).all(|header| word_count(header) <= 4)
        })?
    };
    let headers = split_row(line, separator)
        .iter()
        .map(|header| shortened(header))
        .collect();
    Some(Table { headers, separator })
}

fn split_row(line: &str, separator: char) -> Vec<String> {
    if separator == '|' {
        return cells(line);
    }
    let mut quoted = false;
    let fields = line.split(|c| {
        quoted ^= c == '"';
        c == separator && !quoted
    });
    fields
        .map(|field| squeeze(field.trim_matches('"')))
        .collect()
}

fn split(paragraph: &str) -> Vec<String> {
    let mut found = Vec::new();
    for range in sentences::split(paragraph) {
        let sentence = &paragraph[range];
        let mut start = 0;
        for glued in GLUED.find_iter(sentence) {
            found.extend(pieces(&sentence[start..glued.start() + 3]));
            start = glued.start() + 3;
        }
        found.extend(pieces(&sentence[start..]));
    }
    found
}

/// A sentence whole, or in pieces cut at the last clause or word that fits.
pub(super) fn pieces(sentence: &str) -> impl Iterator<Item = String> {
    let mut rest = sentence.trim();
    let cut = std::iter::from_fn(move || {
        let window = &rest[..rest.floor_char_boundary(LONGEST_SENTENCE_BYTES)];
        let after = |mark: &str| {
            window
                .rfind(mark)
                .map(|at| at + 1)
                .filter(|at| *at > window.len() / 2)
        };
        let end = (window.len() < rest.len())
            .then(|| after("; ").or_else(|| after(", ")).or_else(|| after(" ")));
        let (piece, remainder) = rest.split_at(end.flatten().unwrap_or(window.len()));
        rest = remainder;
        (!piece.is_empty()).then(|| squeeze(piece))
    });
    cut.filter(|piece| piece.contains(char::is_alphanumeric))
}
