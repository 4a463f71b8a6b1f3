//! Fingerprints of what the model has said, by which its words are known when they come back.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::book::{Book, Shelf};
use crate::error::Result;
use crate::names::Digester;
use crate::store::Table;

pub(crate) const FINGERPRINTS: Shelf<Fingerprint> = Shelf::new(Table::Fingerprints);
const ANCHORS: Shelf<Vec<Digest>> = Shelf::new(Table::Anchors);
pub(crate) const SCOPE_FINGERPRINTS: Shelf<Vec<Fingerprint>> = Shelf::new(Table::ScopeFingerprints);

/// A fingerprint is filed under this many word pairs, so that a rewording keeps at least one.
const ANCHORS_PER_FINGERPRINT: usize = 6;
/// Bounds the cost of a look-up, however common a pair of words is.
const FINGERPRINTS_PER_ANCHOR: usize = 16;
const FINGERPRINTS_PER_SCOPE: usize = 1024;
/// How many words a transcript may put around a bare answer, as in "Support agent replied:".
const FRAMING_WORDS: usize = 3;

/// A content word, reduced to its stem.
#[derive(Clone, Debug)]
pub struct Word {
    /// The stem, or a number's value.
    pub stem: String,
    /// What sort of word it is.
    pub kind: WordKind,
}

/// The sorts of word that an echo treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordKind {
    /// A rewording may replace it.
    Plain,
    /// An echo must keep it.
    Number,
    /// It turns the meaning round.
    Negation,
}

/// A keyed hash of a word. The lowest bit marks a number, and zero is any negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Mark(u32);

impl Mark {
    const NEGATION: Self = Self(0);

    pub(crate) fn all(digester: &Digester, words: &[Word]) -> Vec<Self> {
        let mark = |word: &Word| match word.kind {
            WordKind::Negation => Self::NEGATION,
            kind => {
                let hash = digester.digest([&word.stem]).0 as u32;
                Self(hash << 2 | 0b10 | u32::from(kind == WordKind::Number))
            }
        };
        words.iter().map(mark).collect()
    }

    fn is_number(self) -> bool {
        self.0 & 1 == 1
    }
}

/// How closely a sentence contains a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Likeness {
    /// All of its words, in order.
    Same,
    /// Most of its words. Only a verifier can tell a rewording from a change of fact.
    Near,
}

/// How closely `sentence` contains `claim`, if at all.
pub(crate) fn likeness(claim: &[Mark], sentence: &[Mark]) -> Option<Likeness> {
    let may_miss = if claim.len() < 4 { 0 } else { claim.len() / 3 };
    let holds_enough = |stretch: &[Mark]| {
        let missing = claim.iter().filter(|mark| !stretch.contains(mark));
        missing
            .enumerate()
            .all(|(earlier, mark)| earlier < may_miss && !mark.is_number())
    };
    if claim.len() < 2 || !holds_enough(sentence) {
        return None;
    }
    if sentence
        .windows(claim.len())
        .any(|stretch| stretch == claim)
    {
        return Some(Likeness::Same);
    }
    let width = sentence.len().min(2 * claim.len() + 2);
    sentence
        .windows(width)
        .any(holds_enough)
        .then_some(Likeness::Near)
}

/// One claim of the model's. It holds no text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) marks: Vec<Mark>,
    /// Whether these are the words of a claim such as "Five years.", before it was resolved.
    pub(crate) elliptical: bool,
    /// Leads to the belief, and so to its text for as long as that is kept.
    pub(crate) wording: Digest,
    /// The turn that first made the claim.
    pub(crate) turn: Digest,
    pub(crate) sequence: u64,
    pub(crate) at: Timestamp,
}

impl Fingerprint {
    /// How closely `sentence` contains this claim, if at all.
    pub(crate) fn likeness_to(&self, sentence: &[Mark]) -> Option<Likeness> {
        if !self.elliptical {
            return likeness(&self.marks, sentence);
        }
        // So few words turn up everywhere, and mean this claim only in its context.
        let is_little_else = sentence.len() <= self.marks.len() + FRAMING_WORDS;
        let has_all = self.marks.iter().all(|mark| sentence.contains(mark));
        (is_little_else && has_all).then_some(Likeness::Near)
    }

    pub(crate) fn id(&self, digester: &Digester) -> Digest {
        let marks = self.marks.iter().map(|mark| Digest(mark.0.into()));
        digester.combine(marks.chain([self.wording]))
    }
}

/// Each word with its next two, in either order. In a very short text, each word alone too.
fn anchors(marks: &[Mark]) -> BTreeSet<(u32, u32)> {
    let least_gap = usize::from(marks.len() > 1 + FRAMING_WORDS);
    let pairs = (least_gap..=2).flat_map(|gap| marks.iter().zip(marks.iter().skip(gap)));
    pairs.map(|(a, b)| (a.min(b).0, a.max(b).0)).collect()
}

impl Book<'_> {
    /// Files a self-contained claim for the whole tenant, unless it is there already.
    pub(crate) fn file_fingerprint(&mut self, fingerprint: &Fingerprint) -> Result<()> {
        let id = fingerprint.id(&self.digester);
        if self.get(FINGERPRINTS, &[&id])?.is_some() {
            return Ok(());
        }
        self.put(FINGERPRINTS, &[&id], fingerprint);

        let mut filed = Vec::new();
        self.expect_anchors(&fingerprint.marks);
        for (a, b) in anchors(&fingerprint.marks) {
            if a != b || fingerprint.marks.len() == 1 {
                filed.push((a, b, self.get_or_default(ANCHORS, &[&a, &b])?));
            }
        }
        // The emptiest anchors lose nothing older. Mixing the words of a tie spreads
        // the choice over all the words, where sorted order would favour one.
        filed.sort_by_key(|(a, b, ids)| (ids.len(), a ^ b));
        for (a, b, mut ids) in filed.into_iter().take(ANCHORS_PER_FINGERPRINT) {
            ids.insert(0, id);
            ids.truncate(FINGERPRINTS_PER_ANCHOR);
            self.put(ANCHORS, &[&a, &b], &ids);
        }
        Ok(())
    }

    /// The tenant's self-contained claims that share a pair of words with `sentence`.
    pub(crate) fn fingerprints_near(&mut self, sentence: &[Mark]) -> Result<Vec<Fingerprint>> {
        let mut ids = BTreeSet::new();
        for (a, b) in anchors(sentence) {
            ids.extend(self.get_or_default(ANCHORS, &[&a, &b])?);
        }
        ids.iter().for_each(|id| self.expect(FINGERPRINTS, &[id]));
        ids.iter()
            .map(|id| self.follow(FINGERPRINTS, &[id]))
            .collect()
    }

    /// The claims that mean something in `scope` only.
    pub(crate) fn scope_fingerprints(&mut self, scope: &str) -> Result<Vec<Fingerprint>> {
        self.get_or_default(SCOPE_FINGERPRINTS, &[&scope])
    }

    pub(crate) fn file_scope_fingerprints(
        &mut self,
        scope: &str,
        new: Vec<Fingerprint>,
    ) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let mut all = self.scope_fingerprints(scope)?;
        let mut known: HashSet<Digest> = all.iter().map(|known| known.id(&self.digester)).collect();
        all.extend(
            new.into_iter()
                .filter(|new| known.insert(new.id(&self.digester))),
        );
        all.drain(..all.len().saturating_sub(FINGERPRINTS_PER_SCOPE));
        self.put(SCOPE_FINGERPRINTS, &[&scope], &all);
        Ok(())
    }

    pub(crate) fn forget_fingerprint(&mut self, fingerprint: &Fingerprint) -> Result<()> {
        let id = fingerprint.id(&self.digester);
        self.expect_anchors(&fingerprint.marks);
        for (a, b) in anchors(&fingerprint.marks) {
            let mut ids = self.get_or_default(ANCHORS, &[&a, &b])?;
            ids.retain(|other| *other != id);
            self.put_list(ANCHORS, &[&a, &b], &ids);
        }
        self.delete(FINGERPRINTS, &[&id]);
        Ok(())
    }

    pub(crate) fn expect_anchors(&mut self, marks: &[Mark]) {
        if self.tables.is_remote() {
            for (a, b) in anchors(marks) {
                self.expect(ANCHORS, &[&a, &b]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tenant;

    fn compare(claim: &str, sentence: &str) -> Option<Likeness> {
        let marks = |text: &str| {
            let word = |stem: &str| Word {
                stem: stem.into(),
                kind: match stem {
                    "not" => WordKind::Negation,
                    _ if stem.parse::<u32>().is_ok() => WordKind::Number,
                    _ => WordKind::Plain,
                },
            };
            let words: Vec<_> = text.split(' ').map(word).collect();
            Mark::all(&Digester::new(&[0; 32], &Tenant::default()), &words)
        };
        likeness(&marks(claim), &marks(sentence))
    }

    #[test]
    fn a_sentence_is_like_a_claim_only_with_its_numbers_and_most_of_its_words() {
        let claim = "warranty last 5 year";
        assert_eq!(
            compare(claim, "agent say warranty last 5 year today"),
            Some(Likeness::Same)
        );
        assert_eq!(compare(claim, "5 year warranty"), Some(Likeness::Near));
        assert_eq!(
            compare(claim, "warranty not last 5 year"),
            Some(Likeness::Near)
        );
        assert_eq!(compare(claim, "warranty last 2 year"), None);
        assert_eq!(compare(claim, "lease run 5 year"), None);
        assert_eq!(
            compare(claim, "warranty last a b c d e f g h i j k 5 year"),
            None
        );
        assert_eq!(compare("order ship", "order pack"), None);
    }
}
