//! The claims of an answer.

pub(crate) mod grammar;
mod kind;
mod resolve;
mod segments;

use std::collections::HashSet;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::text::markup::{Line, plain};
use crate::text::terms::{Piece, TermKind, pieces, terms};
use resolve::{Context, last_question};
use segments::{Shape, segments};

/// Whether a claim can be checked, and how far its meaning reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClaimKind {
    /// It means the same in every scope.
    SelfContained,
    /// It means something only in its own scope: "Your order has shipped", or an unresolved "it".
    Contextual,
    /// A greeting, refusal, question, hand-off, heading or block of code.
    NotAClaim,
}

/// One sentence, list item or table row of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The words as the answer has them.
    pub text: String,
    /// Where `text` stands in the answer.
    pub bytes: Range<usize>,
    /// What is checked: plain text, resolved from the question and the earlier sentences.
    pub statement: String,
    /// Whether it can be checked.
    pub kind: ClaimKind,
}

/// The claims of a Markdown answer, in order. They never overlap, and none lies in a `<think>` block.
///
/// ```
/// use paidup_attribution::{ClaimKind, split_claims};
///
/// let claims = split_claims("Hello! Five years [1].", Some("How long does the warranty last?"));
/// assert_eq!(claims[0].kind, ClaimKind::NotAClaim);
/// assert_eq!(claims[1].statement, "The warranty lasts five years.");
/// ```
pub fn split_claims(answer: &str, question: Option<&str>) -> Vec<Claim> {
    let mut context = Context::new(question);
    let mut claims: Vec<Claim> = Vec::new();
    for segment in segments(answer) {
        let gap = &answer[claims.last().map_or(0, |last| last.bytes.end)..segment.bytes.start];
        let blank_line = gap
            .split_inclusive('\n')
            .skip(1)
            .any(|line| line.ends_with('\n') && line.trim().is_empty());
        if blank_line || segment.shape != Shape::Text(Line::Row) {
            context.end_table();
        }
        let text = &answer[segment.bytes.clone()];
        let (kind, statement) = match context.statement(&segment, text) {
            Some(statement) => (kind::kind_of(&statement), statement),
            None => (ClaimKind::NotAClaim, plain(text)),
        };
        claims.push(Claim {
            text: text.to_owned(),
            bytes: segment.bytes,
            statement,
            kind,
        });
    }
    claims
}

/// The length in bytes of the longest prefix of a streamed answer whose claims later text cannot
/// change. The claims of that prefix are the first claims of the whole answer.
///
/// ```
/// use paidup_attribution::settled_len;
/// assert_eq!(settled_len("It costs $4."), 0);
/// assert_eq!(settled_len("It costs $4.50. Ask Dr. "), "It costs $4.50.".len());
/// ```
pub fn settled_len(partial_answer: &str) -> usize {
    let settled = segments(partial_answer)
        .into_iter()
        .rfind(|segment| segment.settled);
    settled.map_or(0, |segment| segment.bytes.end)
}

/// What to search for when a claim is audited.
///
/// A search for "lasts five years" favours pages that agree. So the query leaves out the claim's
/// negations and quantities, keeps their units, and adds the names that only the question has.
///
/// ```
/// use paidup_attribution::{audit_query, split_claims};
///
/// let question = Some("How long is the warranty on the Orlen kettle?");
/// let claim = &split_claims("The warranty lasts five years.", question)[0];
/// assert_eq!(audit_query(claim, question), "The warranty lasts years. Orlen kettle");
/// ```
pub fn audit_query(claim: &Claim, question: Option<&str>) -> String {
    let statement = claim.statement.as_str();
    let stated = terms(statement);
    let words = stated
        .iter()
        .filter(|term| matches!(term.kind, TermKind::Word | TermKind::Name));
    let mut query = if words.count() >= 3 {
        neutral(statement)
    } else {
        statement.to_owned()
    };

    // A claim that names its own subject needs nothing from the question.
    let named = stated.iter().any(|term| term.kind == TermKind::Name);
    if let Some(question) = question.and_then(last_question) {
        let mut known: HashSet<String> = stated.into_iter().map(|term| term.stem).collect();
        let asked = terms(&question);
        for word in question.unicode_words() {
            let Some(term) = terms(word)
                .pop()
                .and_then(|own| asked.iter().find(|term| term.stem == own.stem))
            else {
                continue;
            };
            let wanted = match term.kind {
                TermKind::Name | TermKind::Number => true,
                TermKind::Word => {
                    !named && !matches!(word, "long" | "much" | "many" | "tell" | "please")
                }
                TermKind::Negation => false,
            };
            if wanted && known.insert(term.stem.clone()) {
                query.push(' ');
                query.push_str(word);
            }
        }
    }
    query
}

/// The statement without its negations and measured amounts. Other numbers may name the subject.
fn neutral(statement: &str) -> String {
    let mut query = String::new();
    let mut copied = 0;
    for piece in pieces(statement) {
        let (dropped, kept) = match piece {
            Piece::Word(start, word @ ("not" | "never")) => (start..start + word.len(), ""),
            Piece::Value(value) if value.measured => {
                let unit = statement[value.bytes.clone()].rsplit_once([' ', '-']);
                (value.bytes, unit.map_or("", |(_, unit)| unit))
            }
            _ => continue,
        };
        query.push_str(&statement[copied..dropped.start]);
        query.push_str(kept);
        copied = dropped.end;
    }
    query.push_str(&statement[copied..]);
    crate::text::squeeze(&query)
}
