//! When two claims are the same belief.

use std::collections::BTreeSet;

use crate::claims::Claim;
use crate::text::fold;
use crate::text::terms::{Piece, TermKind, Token, pieces, tokens};

/// The keys under which a claim's belief is looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Claims with the same wording are the same belief, and no model is needed to tell.
    pub wording: String,
    /// One to three keys that paraphrases are likely to share. A belief found under one is only a
    /// candidate for [`Attributor::same_belief`](crate::Attributor::same_belief).
    pub neighbourhoods: Vec<String>,
}

/// The keys of a claim. Looking a belief up by them costs the same however large its scope is.
///
/// ```
/// use paidup_attribution::{identity, split_claims};
///
/// let wording = |answer| identity(&split_claims(answer, None)[0]).wording;
/// assert_eq!(wording("The warranty lasts **two years**."), wording("the warranty lasts 24 months"));
/// assert_ne!(wording("Ada hired Ben."), wording("Ben hired Ada."));
/// ```
pub fn identity(claim: &Claim) -> Identity {
    let tokens = tokens(&claim.statement);
    let join = |stems: BTreeSet<&str>| stems.into_iter().collect::<Vec<_>>().join(" ");
    let fixed = format!("{}|{}", negations(&tokens) % 2, join(values(&tokens)));
    let names = stems(&tokens, |token| token.is(TermKind::Name));
    let mut words = Vec::from_iter(stems(&tokens, is_word));
    let mut neighbourhoods = vec![format!("all|{fixed}|{}", words.join(" "))];
    if !names.is_empty() {
        neighbourhoods.push(format!("names|{fixed}|{}", join(names)));
    }
    // Long words are the rare ones, which a paraphrase is the least likely to replace.
    words.sort_by_key(|stem| std::cmp::Reverse(stem.len()));
    let room = 3 - neighbourhoods.len();
    neighbourhoods.extend(
        words
            .iter()
            .take(room)
            .map(|stem| format!("word|{fixed}|{stem}")),
    );
    Identity {
        wording: wording(&claim.statement),
        neighbourhoods,
    }
}

/// The words in order, with values in one form and without punctuation that means nothing.
pub(crate) fn wording(statement: &str) -> String {
    let text = fold(statement);
    let mut words = Vec::new();
    let mut read = 0;
    let signs = |gap: &str| {
        let silent = |c: &char| c.is_whitespace() || ".,;:!\"'`*_()[]-–—。、".contains(*c);
        Some(gap.chars().filter(|c| !silent(c)).collect::<String>())
            .filter(|signs| !signs.is_empty())
    };
    for piece in pieces(&text) {
        let (bytes, word) = match piece {
            Piece::Value(value) => (value.bytes, value.key),
            Piece::Word(start, word) => (start..start + word.len(), expanded(word)),
        };
        words.extend(signs(text.get(read..bytes.start).unwrap_or_default()));
        words.push(word);
        read = bytes.end;
    }
    words.extend(signs(&text[read..]));
    words.join(" ")
}

fn expanded(word: &str) -> String {
    match word.to_lowercase().as_str() {
        "can't" | "cannot" => "can not".to_owned(),
        "won't" => "will not".to_owned(),
        other => other.replace("n't", " not"),
    }
}

/// Whether two statements agree in every number, name and negation, and in half of their words.
pub(crate) fn could_be_same(one: &str, other: &str) -> bool {
    let (one, other) = (tokens(one), tokens(other));
    let (ours, theirs) = (stems(&one, is_word), stems(&other, is_word));
    let names_in = |tokens: &[Token], all: &BTreeSet<&str>| {
        stems(tokens, |token| token.is(TermKind::Name)).is_subset(all)
    };
    values(&one) == values(&other)
        && negations(&one) == negations(&other)
        && names_in(&one, &theirs)
        && names_in(&other, &ours)
        && 2 * ours.intersection(&theirs).count() >= ours.len().max(theirs.len())
}

fn is_word(token: &Token) -> bool {
    let part_of_value = token
        .alias
        .as_ref()
        .is_some_and(|alias| alias.contains(' '));
    (token.is(TermKind::Word) || token.is(TermKind::Name)) && !part_of_value
}

fn stems(tokens: &[Token], keep: impl Fn(&Token) -> bool) -> BTreeSet<&str> {
    tokens
        .iter()
        .filter(|token| keep(token))
        .map(|token| token.term.stem.as_str())
        .collect()
}

fn values(tokens: &[Token]) -> BTreeSet<&str> {
    let numbers = tokens.iter().filter(|token| token.is(TermKind::Number));
    numbers.filter_map(|token| token.keys().last()).collect()
}

fn negations(tokens: &[Token]) -> usize {
    tokens
        .iter()
        .filter(|token| token.is(TermKind::Negation))
        .count()
}
