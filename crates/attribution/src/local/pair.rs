//! A premise and a claim, as the local model sees them.

use std::collections::{HashMap, HashSet};

use crate::claims::grammar::subject;
use crate::text::terms::{Piece, TermKind, Token, pieces, tokens};
use crate::text::{fold, pattern};

pattern!(LITERAL, r": (true|false|null)(;|\.|$)");

/// The local model's input. It is public so that training sees exactly what the product does.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Pair {
    /// The premise, with each value that the claim also has written the claim's way.
    pub premise: String,
    /// The claim.
    pub claim: String,
    /// How much of the claim's wording the premise has. The default model weighs these with its logits.
    pub features: Vec<f32>,
    /// Whether the claim is about something named that the premise never mentions.
    pub other_subject: bool,
}

impl Pair {
    /// Prepares a pair.
    pub fn new(premise: &str, claim: &str) -> Self {
        let claim = fold(claim);
        let premise = in_the_claims_terms(&fold(premise), &claim);
        let (given, stated) = (tokens(&premise), tokens(&claim));
        let keys: HashSet<&str> = given.iter().flat_map(Token::keys).collect();
        let found = |token: &Token| token.keys().any(|key| keys.contains(key));
        let missing = |kind| {
            stated
                .iter()
                .filter(|token| token.is(kind) && !found(token))
                .count() as f32
        };
        let neighbours: HashSet<_> = given
            .windows(2)
            .map(|pair| (&pair[0].term.stem, &pair[1].term.stem))
            .collect();
        let in_order = stated
            .windows(2)
            .filter(|pair| neighbours.contains(&(&pair[0].term.stem, &pair[1].term.stem)));
        let longest_gap = stated
            .split(found)
            .map(<[Token]>::len)
            .max()
            .unwrap_or_default();
        let negated = |tokens: &[Token]| tokens.iter().any(|token| token.is(TermKind::Negation));

        let subject = subject(&claim)
            .map(|subject| tokens(&subject))
            .unwrap_or_default();
        let mut names = subject
            .iter()
            .filter(|token| token.is(TermKind::Name))
            .peekable();
        let other_subject = names.peek().is_some() && !names.any(found);

        let length = stated.len().max(1) as f32;
        let features = vec![
            stated.iter().filter(|token| found(token)).count() as f32 / length,
            in_order.count() as f32 / (length - 1.0).max(1.0),
            missing(TermKind::Word).ln_1p(),
            missing(TermKind::Name).ln_1p(),
            missing(TermKind::Number).min(1.0),
            (longest_gap as f32).ln_1p(),
            length.ln(),
            (given.len() as f32).ln_1p(),
            f32::from(negated(&stated) && !negated(&given)),
            f32::from(other_subject),
        ];
        Self {
            premise,
            claim,
            features,
            other_subject,
        }
    }
}

/// A small model cannot tell that 24 months are two years, so it is shown "two years".
fn in_the_claims_terms(premise: &str, claim: &str) -> String {
    let values = |text| {
        pieces(text).into_iter().filter_map(|piece| match piece {
            Piece::Value(value) => Some(value),
            Piece::Word(..) => None,
        })
    };
    let spellings: HashMap<String, &str> = values(claim)
        .map(|value| (value.key, &claim[value.bytes]))
        .collect();
    let mut rewritten = String::new();
    let mut copied = 0;
    for value in values(premise) {
        // A lone "one" is more often a pronoun than the same figure.
        if let Some(spelling) = spellings.get(&value.key).filter(|_| value.key != "1") {
            rewritten.push_str(&premise[copied..value.bytes.start]);
            rewritten.push_str(spelling);
            copied = value.bytes.end;
        }
    }
    rewritten.push_str(&premise[copied..]);
    let worded = LITERAL.replace_all(&rewritten, |found: &regex::Captures| {
        let word = match &found[1] {
            "true" => "yes",
            "false" => "no",
            _ => "unknown",
        };
        format!(": {word}{}", &found[2])
    });
    worded.into_owned()
}
