//! Words, numbers and sentences: what claims and evidence are both made of.

#[cfg(feature = "local-model")]
pub(crate) mod language;
pub(crate) mod lexicon;
pub(crate) mod markup;
pub(crate) mod sentences;
pub(crate) mod terms;
pub(crate) mod values;

use unicode_normalization::UnicodeNormalization;

/// Declares a regular expression that is compiled on first use.
macro_rules! pattern {
    ($name:ident, $source:expr) => {
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
    };
}
pub(crate) use pattern;

/// The form in which two quotes are the same quote: case, spacing, Unicode form and outer
/// punctuation are ignored.
///
/// ```
/// use paidup_attribution::normalise;
/// assert_eq!(normalise("“The  Café is\nopen.”"), normalise("the cafe\u{301} is open"));
/// ```
pub fn normalise(text: &str) -> String {
    let folded = squeeze(&fold(text).to_lowercase());
    let outer = |c: char| " .,;:!?\"'`*_()[]{}«»„。、•".contains(c);
    folded
        .trim_start_matches("- ")
        .trim_matches(outer)
        .to_owned()
}

/// One spelling for characters that look alike, and none for those that cannot be seen.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    text.nfkc()
        .filter_map(|c| match c {
            '‘' | '’' => Some('\''),
            '“' | '”' => Some('"'),
            '‐' | '−' => Some('-'),
            '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => None,
            other => Some(other),
        })
        .collect()
}

/// Replaces each run of white space with one space, and trims the ends.
pub(crate) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// About how many words a model will read, even in text that has no spaces.
pub(crate) fn word_count(text: &str) -> usize {
    text.split_whitespace().count().max(text.len() / 8)
}
