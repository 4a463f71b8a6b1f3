//! Markdown's marks: line prefixes, table rows, emphasis and citation markers.

use pulldown_cmark::{Event, Options, Parser};

use super::{pattern, squeeze};

/// A citation marker, such as `[1]`, `[doc2]`, `【4:0†faq】` or `(Passage 3)`.
pub(crate) const CITATION: &str = r"(?xi:
    \[\^?(?:(?:doc|document|source|passage|ref|cite|citation)s?[\ :_\#-]{0,2})?[0-9][0-9,;\ –-]{0,20}\](?:\([^()\s]{1,200}\))?
  | \[(?:source|citation|ref|doc)s?:[^\]\n]{1,80}\]
  | 【[^】\n]{1,60}】
  | <sup>\[?[0-9,\ ]{1,12}\]</sup>
  | \((?:see\ |from\ )?(?:passage|source|document|doc|ref)s?(?::[^()\n]{1,80}|\ \#?[0-9](?:[0-9,&\ -]|and|passage){0,30})\)
)";

pattern!(MARKERS, &format!(r"\s*{CITATION}"));
pattern!(
    PREFIX,
    r"^[\s\x{feff}]*(?:>\s*)*(?:(?<heading>\#{1,6}\s+)|(?<item>(?:[-*+•‣◦]|[0-9]{1,3}[.)])(?:\s+|$)(?:\[[ xX]\]\s+)?))?"
);

/// What a line's first characters make of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    Prose,
    Heading,
    Item,
    Row,
}

/// The kind of a line, and the offset at which its words start.
pub(crate) fn line_kind(line: &str) -> (Line, usize) {
    if line.starts_with(char::is_alphabetic) {
        return (Line::Prose, 0);
    }
    let Some(prefix) = PREFIX.captures(line) else {
        return (Line::Prose, 0);
    };
    let start = prefix[0].len();
    let kind = if prefix.name("heading").is_some() {
        Line::Heading
    } else if prefix.name("item").is_some() {
        Line::Item
    } else if line[start..].starts_with('|') {
        Line::Row
    } else {
        Line::Prose
    };
    (kind, start)
}

/// Whether `next` carries on a sentence that a hard wrap cut at the end of `line`.
pub(crate) fn wraps(line: &str, next: &str) -> bool {
    may_wrap(line) && next.trim_start_matches(' ').starts_with(char::is_lowercase)
}

/// Whether a line is long enough, and unfinished enough, to have been wrapped.
pub(crate) fn may_wrap(line: &str) -> bool {
    let line = line.trim_end();
    line.len() >= 20 && line.ends_with(|c: char| c.is_alphanumeric() || c == ',')
}

/// The cells of a table row, as plain text.
pub(crate) fn cells(row: &str) -> Vec<String> {
    let row = row.trim();
    let row = row.strip_prefix('|').unwrap_or(row);
    let row = row.strip_suffix('|').unwrap_or(row);
    row.split('|').map(plain).collect()
}

/// A row as `header: cell; header: cell`, so that it can be read alone.
pub(crate) fn labelled(headers: &[String], cells: &[String]) -> String {
    let fields = cells
        .iter()
        .enumerate()
        .filter(|(_, cell)| !cell.is_empty());
    let fields = fields.map(|(column, cell)| match headers.get(column) {
        Some(header) if !header.is_empty() => format!("{header}: {cell}"),
        _ => cell.clone(),
    });
    fields.collect::<Vec<_>>().join("; ")
}

/// The words of a stretch of Markdown, without emphasis, link targets or citation markers.
pub(crate) fn plain(text: &str) -> String {
    let text = squeeze(&MARKERS.replace_all(text, ""));
    if !text.contains(['*', '_', '`', '[', '<', '&', '\\', '~']) {
        return text;
    }
    // The leading word keeps the parser from reading the text as a list or a block of HTML.
    let paragraph = format!("x {text}");
    let mut words = String::new();
    for event in Parser::new_ext(&paragraph, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::InlineHtml(tag) if tag.starts_with("<br") => words.push(' '),
            _ => {}
        }
    }
    // Emphasis that spans two sentences leaves half of its marks in each.
    squeeze(&words[1..].replace("**", ""))
}
