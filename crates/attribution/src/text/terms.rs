//! The content words of a text.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::fold;
use super::lexicon::{FUNCTION, NEGATIONS};
use super::values::{Value, value_at};

/// What sort of word a [`Term`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TermKind {
    /// Any other content word.
    Word,
    /// A capitalised word or an identifier.
    Name,
    /// A number or a time of day.
    Number,
    /// "not", "never", "isn't" and the like. All have the stem `not`.
    Negation,
}

/// One content word.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The same for every case and inflection of the word. A number's stem is its value in digits.
    pub stem: String,
    /// What sort of word it is.
    pub kind: TermKind,
}

/// The content words of a text in any script, in order.
///
/// ```
/// use paidup_attribution::terms;
/// assert_eq!(terms("The warranty lasts five years."), terms("A warranty lasting 5 yrs"));
/// ```
pub fn terms(text: &str) -> Vec<Term> {
    tokens(text).into_iter().map(|token| token.term).collect()
}

/// A term, with another key under which it may be found.
#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) term: Term,
    /// The value that the term is part of, or the hyphenated word written solid.
    pub(crate) alias: Option<String>,
}

impl Token {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.term.stem.as_str()).chain(self.alias.as_deref())
    }

    pub(crate) fn is(&self, kind: TermKind) -> bool {
        self.term.kind == kind
    }
}

/// A word at its byte offset, or a value that may span several.
pub(crate) enum Piece<'a> {
    Word(usize, &'a str),
    Value(Value),
}

pub(crate) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut consumed = 0;
    for (start, word) in text.unicode_word_indices() {
        if start < consumed {
            continue;
        }
        match value_at(text, start, word).filter(|value| value.bytes.end >= start + word.len()) {
            Some(mut value) => {
                value.bytes.start = value.bytes.start.max(consumed);
                consumed = value.bytes.end;
                pieces.push(Piece::Value(value));
            }
            None => pieces.push(Piece::Word(start, word)),
        }
    }
    pieces
}

pub(crate) fn tokens(text: &str) -> Vec<Token> {
    let text = fold(text);
    let mut tokens = Vec::new();
    for piece in pieces(&text) {
        match piece {
            Piece::Word(start, word) => tokens.extend(word_token(&text, start, word)),
            Piece::Value(value) => tokens.extend(value.parts.iter().map(|part| {
                let term = if part.starts_with(char::is_alphabetic) {
                    Term {
                        stem: stem(part),
                        kind: TermKind::Word,
                    }
                } else {
                    Term {
                        stem: part.clone(),
                        kind: TermKind::Number,
                    }
                };
                Token {
                    term,
                    alias: Some(value.key.clone()),
                }
            })),
        }
    }
    tokens
}

fn word_token(text: &str, start: usize, word: &str) -> Option<Token> {
    let lower = word.to_lowercase();
    if NEGATIONS.contains(lower.as_str()) || lower.ends_with("n't") {
        let term = Term {
            stem: "not".to_owned(),
            kind: TermKind::Negation,
        };
        return Some(Token { term, alias: None });
    }
    let base = match lower.rsplit_once('\'') {
        Some((base, "s" | "re" | "ve" | "ll" | "d" | "m")) => base,
        _ => &lower,
    };
    let (before, after) = (&text[..start], &text[start + word.len()..]);
    let opens = !before
        .trim_end_matches([' ', '"', '\'', '*'])
        .ends_with(|c: char| c.is_alphanumeric() || ",()&-/".contains(c));
    // "May", "US" and "plan A" are not the function words that they look like.
    let lookalike = !opens && matches!(word, "May" | "US" | "IT" | "WHO" | "A");
    if FUNCTION.contains(base) && !lookalike {
        return None;
    }
    let capital = word.starts_with(char::is_uppercase);
    let marked = word
        .chars()
        .skip(1)
        .any(|c| c.is_uppercase() || c.is_ascii_digit());
    let leads_name = after
        .strip_prefix(' ')
        .is_some_and(|a| a.starts_with(char::is_uppercase));
    let kind = if !word.contains(char::is_alphabetic) {
        TermKind::Number
    } else if marked || capital && (!opens || leads_name || word.ends_with("'s")) {
        TermKind::Name
    } else {
        TermKind::Word
    };
    let letters = |c: char| !c.is_alphanumeric();
    let solid = match (before.strip_suffix('-'), after.strip_prefix('-')) {
        (_, Some(after)) => after
            .split(letters)
            .next()
            .map(|next| format!("{base}{next}")),
        (Some(before), _) => before
            .rsplit(letters)
            .next()
            .map(|last| format!("{last}{base}")),
        _ => None,
    };
    Some(Token {
        term: Term {
            stem: stem(base),
            kind,
        },
        alias: solid.map(|solid| stem(&solid.to_lowercase())),
    })
}

/// The stem of a word in lower case, without Latin accents or the dots of "u.s".
pub(crate) fn stem(word: &str) -> String {
    let dotted = word.contains('.') && !word.contains(|c: char| c.is_ascii_digit());
    let kept = |c: &char| !(('\u{300}'..='\u{36f}').contains(c) || dotted && *c == '.');
    let bare: Cow<str> = match word.is_ascii() && !dotted {
        true => word.into(),
        false => word.nfd().filter(kept).collect(),
    };
    Stemmer::create(Algorithm::English).stem(&bare).into_owned()
}
