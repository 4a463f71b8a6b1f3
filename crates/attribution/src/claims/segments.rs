//! Cuts an answer into the stretches that become claims.
//!
//! The scan goes line by line and never looks further ahead than the start of the next segment,
//! which is what lets a stream be checked a sentence at a time. A full Markdown parser cannot
//! promise that: a later line can turn a paragraph into a heading or a table.

use std::ops::Range;

use crate::text::markup::{Line, line_kind, may_wrap, wraps};
use crate::text::{pattern, sentences};

pattern!(THINK, r"(?i)<(think|thinking|reasoning)>");
pattern!(THINK_END, r"(?i)</(?:think|thinking|reasoning)>");

/// No citation marker is longer than this many bytes.
const LONGEST_MARKER: usize = 260;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// A sentence of a paragraph, heading or list item, or a whole table row.
    Text(Line),
    Code,
}

#[derive(Debug)]
pub(super) struct Segment {
    pub(super) bytes: Range<usize>,
    pub(super) shape: Shape,
    /// Whether it is the first of its line.
    pub(super) opens_line: bool,
    /// Whether no later text can change it.
    pub(super) settled: bool,
}

pub(super) fn segments(answer: &str) -> Vec<Segment> {
    let mut found = Vec::new();
    let mut at = 0;
    let mut next_think = THINK.find(answer);
    while at < answer.len() {
        if next_think.is_some_and(|tag| tag.start() < at) {
            next_think = THINK.find_at(answer, at);
        }
        if next_think.is_some_and(|tag| tag.start() == at) {
            at = THINK_END
                .find_at(answer, at)
                .map_or(answer.len(), |tag| tag.end());
            continue;
        }
        let limit = next_think.map_or(answer.len(), |tag| tag.start());
        at = code_block(answer, at, limit, &mut found)
            .unwrap_or_else(|| text_block(answer, at, limit, &mut found));
    }
    found
}

/// The offset just past the line that starts at `at`.
fn line_end(text: &str, at: usize) -> usize {
    text[at..]
        .find('\n')
        .map_or(text.len(), |newline| at + newline + 1)
}

fn code_block(answer: &str, at: usize, limit: usize, found: &mut Vec<Segment>) -> Option<usize> {
    let opening = answer[at..line_end(&answer[..limit], at)].trim();
    let mark = opening.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = opening.trim_start_matches(mark);
    let fence = &opening[..opening.len() - info.len()];
    if fence.len() < 3 || info.contains(mark) {
        return None;
    }
    let mut end = line_end(answer, at);
    let mut closed = false;
    while end < answer.len() && !closed {
        let line = &answer[end..line_end(answer, end)];
        closed = line.trim().starts_with(fence) && line.trim().chars().all(|c| c == mark);
        end += line.len();
    }
    found.extend(sentences::trimmed(answer, at..end).map(|bytes| Segment {
        bytes,
        shape: Shape::Code,
        opens_line: true,
        settled: closed && answer[..end].ends_with('\n'),
    }));
    Some(end)
}

fn text_block(answer: &str, at: usize, limit: usize, found: &mut Vec<Segment>) -> usize {
    let visible = &answer[..limit];
    let (mut last_line, mut end) = (at, line_end(visible, at));
    let (kind, prefix) = line_kind(&visible[at..end]);
    let flows = matches!(kind, Line::Prose | Line::Item);
    while flows && wraps(&visible[last_line..end], &visible[end..]) {
        (last_line, end) = (end, line_end(visible, end));
    }
    let next = answer[end..].trim_start_matches(' ');
    let open =
        next.is_empty() && (!answer[..end].ends_with('\n') || may_wrap(&answer[last_line..end]));

    let start = at + prefix;
    let block = &answer[start..end];
    let ranges = match kind {
        Line::Row => Vec::from_iter(sentences::trimmed(block, 0..block.len())),
        _ => sentences::split(block),
    };
    // A line that starts with a fence is code or text according to how it ends.
    let undecided = open && block.starts_with(['`', '~']);
    for (index, range) in ranges.iter().enumerate() {
        if !block[range.clone()].contains(char::is_alphanumeric) {
            continue;
        }
        let followed = ranges.get(index + 1).is_some_and(|next| {
            let rest = &block[next.start..];
            let rest = rest.trim_start_matches(['*', '_', '"', '“']);
            rest.starts_with(char::is_alphanumeric) || rest.len() > LONGEST_MARKER
        });
        found.push(Segment {
            bytes: start + range.start..start + range.end,
            shape: Shape::Text(kind),
            opens_line: index == 0,
            settled: !open || followed && !undecided,
        });
    }
    end
}
