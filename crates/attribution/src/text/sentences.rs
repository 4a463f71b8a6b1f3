//! Where sentences end.

use std::ops::Range;

use super::lexicon::{ABBREVIATIONS, FINAL_ABBREVIATIONS};
use super::markup::CITATION;
use super::pattern;

pattern!(
    ENDING,
    &format!(r#"(?:[.!?…]+|[。！？।؟])["'”’)*_」]*(?: ?{CITATION})*"#)
);

/// The trimmed byte ranges of the sentences of one paragraph.
///
/// Each boundary depends on the text before it and on one character after it, so a stream is
/// split as the whole is.
pub(crate) fn split(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    let (mut scanned, mut in_code) = (0, false);
    for ending in ENDING.find_iter(text) {
        in_code ^= text[scanned..ending.start()].matches('`').count() % 2 == 1;
        scanned = ending.start();
        let (before, after) = (&text[start..ending.start()], &text[ending.end()..]);
        if !in_code && ends_sentence(before, ending.as_str(), after) {
            ranges.extend(trimmed(text, start..ending.end()));
            start = ending.end();
        }
    }
    ranges.extend(trimmed(text, start..text.len()));
    ranges
}

/// The range without its outer white space, unless nothing is left.
pub(crate) fn trimmed(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let inner = text[range.clone()].trim_start();
    let start = range.end - inner.len();
    let end = start + inner.trim_end().len();
    (start < end).then_some(start..end)
}

fn ends_sentence(before: &str, ending: &str, after: &str) -> bool {
    if ending.starts_with(['。', '！', '？', '।', '؟']) {
        return true;
    }
    if !after.starts_with(char::is_whitespace) {
        return false;
    }
    let next = after.trim_start().chars().next().unwrap_or('A');
    if !ending.starts_with('.') || ending.starts_with("..") {
        return !next.is_lowercase();
    }
    let word = before
        .rsplit(|c: char| !c.is_alphanumeric() && c != '.' && c != '°')
        .next()
        .unwrap_or_default();
    let lower = word.to_lowercase();
    if FINAL_ABBREVIATIONS.contains(lower.as_str()) {
        return next.is_uppercase();
    }
    if ABBREVIATIONS.contains(lower.as_str()) || is_initial(before, word) {
        return false;
    }
    !next.is_lowercase() || ending == "." && word.len() > 3 && word == lower
}

/// "J. Smith" and "D.C. police", but not "plan B." or "vitamin C.".
fn is_initial(before: &str, word: &str) -> bool {
    const LETTERED: [&str; 9] = [
        "plan", "vitamin", "option", "type", "grade", "zone", "gate", "class", "degrees",
    ];
    let single = |part: &str| part.len() == 1 && part.starts_with(char::is_alphabetic);
    let previous = before[..before.len() - word.len()]
        .split_whitespace()
        .next_back();
    let lettered = previous.is_some_and(|previous| {
        previous.ends_with(|c: char| c.is_ascii_digit())
            || LETTERED.contains(&previous.to_lowercase().as_str())
    });
    let possessive = before[..before.len() - word.len()].ends_with(['\'', '’', '-', '/']);
    word.split('.').all(single) && (word.len() > 1 || !lettered && !possessive)
}
