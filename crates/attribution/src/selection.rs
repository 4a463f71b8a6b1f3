//! Chooses the few sentences that the verifier reads for a claim.
//!
//! Each content word of the claim is a *need*. Sentences are picked greedily to meet the needs, and
//! the rarest count most. A passage that meets none has no effect on the choice.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::attributor::Standard;
use crate::evidence::{Evidence, Sentence};
use crate::text::markup::plain;
use crate::text::terms::{TermKind, tokens};
use crate::text::word_count;

/// A premise stops growing at this many words.
const PREMISE_WORDS: usize = 125;
/// At most this many sentences are picked for the needs that they meet.
const MOST_PICKS: usize = 6;

/// A set of needs, one bit each.
type Needs = u128;

/// Sentences that are read together.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    /// Those that meet the claim's needs, most important first.
    pub(crate) cited: Vec<usize>,
    /// Those and their context, in the order in which they were picked.
    pub(crate) read: Vec<usize>,
}

impl Reading {
    pub(crate) fn single(sentence: usize) -> Self {
        Self {
            cited: vec![sentence],
            read: vec![sentence],
        }
    }
}

/// One claim's view of the evidence.
pub(crate) struct Selector<'a> {
    evidence: &'a Evidence,
    usable: &'a [bool],
    standard: Standard,
    weights: Vec<f64>,
    all: Needs,
    numbers: Needs,
    names: Needs,
    negation: Needs,
    claim_words: usize,
    /// The needs that each usable sentence meets, by its own words or by its label's.
    met: BTreeMap<usize, Needs>,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(
        statement: &str,
        evidence: &'a Evidence,
        usable: &'a [bool],
        standard: Standard,
    ) -> Self {
        let mut selector = Self {
            evidence,
            usable,
            standard,
            weights: Vec::new(),
            all: 0,
            numbers: 0,
            names: 0,
            negation: 0,
            claim_words: word_count(statement),
            met: BTreeMap::new(),
        };
        let mut by_label: HashMap<usize, Needs> = HashMap::new();
        let mut seen = HashSet::new();
        let needs = tokens(statement)
            .into_iter()
            .filter(|token| seen.insert(token.term.stem.clone()));
        for (bit, token) in needs.take(Needs::BITS as usize).enumerate() {
            let need: Needs = 1 << bit;
            let mut holders = 0_u32;
            for key in token.keys() {
                for &sentence in evidence.sentences_with.get(key).into_iter().flatten() {
                    if selector.is_usable(sentence) {
                        let met = selector.met.entry(sentence).or_default();
                        holders += u32::from(*met & need == 0);
                        *met |= need;
                    }
                }
                for &label in evidence.labels_with.get(key).into_iter().flatten() {
                    *by_label.entry(label).or_default() |= need;
                }
            }
            selector.all |= need;
            let (set, weight) = match token.term.kind {
                TermKind::Number if token.keys().all(|key| key == "1") => {
                    (&mut selector.numbers, 0.3)
                }
                TermKind::Number => (&mut selector.numbers, 1.2),
                TermKind::Name => (&mut selector.names, 1.2),
                TermKind::Negation => (&mut selector.negation, 0.2),
                TermKind::Word => (&mut 0, 1.0),
            };
            *set |= need;
            selector
                .weights
                .push(weight / (1.0 + 0.3 * f64::from(holders.max(1)).ln()));
        }
        let negation = selector.negation;
        selector.met.retain(|_, met| *met != negation);
        for (index, sentence) in evidence.sentences().iter().enumerate() {
            if let Some(needs) = by_label
                .get(&sentence.label)
                .filter(|_| selector.is_usable(index))
            {
                *selector.met.entry(index).or_default() |= needs;
            }
        }
        selector
    }

    /// The best reading of all the passages together.
    pub(crate) fn combined(&self) -> Option<Reading> {
        match self.best(self.all, |_| true) {
            Some(anchor) => Some(self.grow(anchor, true)),
            None => self.everything(),
        }
    }

    /// The best reading of each passage alone, best first, for passages whose best sentence meets
    /// at least `least_share` of the claim.
    pub(crate) fn by_passage(&self, least_share: f64, most: usize) -> Vec<Reading> {
        let mut ranked: Vec<usize> = self.met.keys().copied().collect();
        ranked.retain(|&index| self.share(self.needs_met(index), self.all) >= least_share);
        ranked.sort_by(|&a, &b| self.merit(b, self.all).total_cmp(&self.merit(a, self.all)));
        let (mut passages, mut quotes) = (HashSet::new(), HashSet::new());
        ranked.retain(|&index| {
            let sentence = self.sentence(index);
            passages.insert(self.passage_of(index))
                && quotes.insert((&self.evidence.labels[sentence.label], &sentence.text))
        });
        ranked
            .into_iter()
            .take(most)
            .map(|anchor| self.grow(anchor, false))
            .collect()
    }

    /// The sentences most likely to say otherwise than a supporting one, best first.
    pub(crate) fn rivals(&self, supporter: usize, most: usize) -> Vec<usize> {
        let mut rivals: Vec<usize> = self
            .met
            .keys()
            .copied()
            .filter(|&other| self.is_rival(supporter, other))
            .collect();
        let words = self.all & !self.numbers;
        rivals.sort_by(|&a, &b| self.merit(b, words).total_cmp(&self.merit(a, words)));
        let mut quotes = HashSet::new();
        rivals.retain(|&index| quotes.insert(&self.sentence(index).text));
        rivals.truncate(most);
        rivals
    }

    /// The text that the verifier reads: the sentences in their own order, each under its label.
    pub(crate) fn premise(&self, reading: &Reading) -> String {
        let mut order = reading.read.clone();
        order.sort_unstable();
        let mut premise = String::new();
        let mut current = "";
        for sentence in order.into_iter().map(|index| self.sentence(index)) {
            let (label, text) = (
                self.evidence.labels[sentence.label].as_str(),
                plain(&sentence.text),
            );
            if !premise.is_empty() {
                premise.push_str(if premise.ends_with(char::is_alphanumeric) {
                    ". "
                } else {
                    " "
                });
            }
            if label != current && !label.is_empty() && !text.contains(label) {
                premise.push_str(label);
                premise.push_str(": ");
            }
            current = label;
            premise.push_str(&text);
        }
        premise
    }

    /// It says much of what the claim says, but not what the supporter does.
    fn is_rival(&self, supporter: usize, other: usize) -> bool {
        let (ours, theirs) = (self.sentence(supporter), self.sentence(other));
        let (said, lacking) = (self.needs_met(supporter), !self.needs_met(other));
        let words = self.all & !self.numbers & !self.negation;
        let overlap = self.share(self.needs_met(other), words);
        let other_number = said & lacking & self.numbers != 0 && theirs.has_number;
        let other_sign = ours.negated != theirs.negated;
        if self.same_passage(supporter, other) {
            return overlap > 0.99 && (other_number || other_sign);
        }
        let same_names = said & lacking & self.names == 0;
        let other_word = (said & lacking & words).count_ones() == 1;
        overlap >= 0.5 && same_names && (other_number || other_sign)
            || overlap >= 0.45 && other_word && self.claim_words <= 12
            || overlap >= 0.75 && other_word
    }

    fn grow(&self, anchor: usize, across_passages: bool) -> Reading {
        let mut reading = Reading::single(anchor);
        let mut unmet = self.all & !self.negation & !self.needs_met(anchor);
        let mut words = self.sentence(anchor).words;
        while reading.read.len() < MOST_PICKS {
            let opened = |index| {
                reading
                    .read
                    .iter()
                    .any(|&read| self.same_passage(read, index))
            };
            let Some(next) = self.best(unmet, |index| {
                let met = self.needs_met(index);
                // One shared word is no reason to open another passage.
                let relevant = met.count_ones() >= 2
                    && ((met & unmet).count_ones() >= 2 || self.share(met, self.all) >= 0.3);
                words + self.sentence(index).words <= PREMISE_WORDS
                    && (opened(index) || across_passages && relevant)
            }) else {
                break;
            };
            let gained = self.needs_met(next) & unmet;
            if !opened(next)
                || gained & (self.numbers | self.names) != 0
                || self.share(gained, self.all) >= 0.15
            {
                reading.cited.push(next);
            }
            reading.read.push(next);
            unmet &= !gained;
            words += self.sentence(next).words;
        }
        self.add_context(&mut reading, words, unmet);
        reading
    }

    /// Adds neighbours and near matches from the same passages: they hold what a pronoun stands
    /// for, and what the claim says in other words.
    fn add_context(&self, reading: &mut Reading, mut words: usize, unmet: Needs) {
        let anchor = reading.read[0];
        let room = if unmet == 0 {
            30 + self.claim_words
        } else {
            45 + 2 * self.claim_words
        };
        let mut offers: BTreeMap<usize, f64> = BTreeMap::new();
        for &index in self.met.keys() {
            if reading
                .read
                .iter()
                .any(|&read| self.same_passage(read, index))
            {
                offers.insert(index, self.share(self.needs_met(index), self.all));
            }
        }
        for (rank, &read) in reading.cited.iter().enumerate() {
            let pull = if rank == 0 { 1.0 } else { 0.5 };
            let refers_back = [
                "It ", "Its ", "He ", "His ", "She ", "Her ", "They ", "Their ", "This ", "These ",
            ]
            .iter()
            .any(|pronoun| self.sentence(read).text.starts_with(pronoun));
            for (step, bonus) in [
                (-1, if refers_back { 1.0 } else { 0.2 }),
                (1, 0.2),
                (-2, 0.05),
                (2, 0.05),
            ] {
                if let Some(near) = read.checked_add_signed(step)
                    && self.is_usable(near)
                    && self.same_passage(read, near)
                {
                    *offers.entry(near).or_default() += pull * bonus;
                }
            }
        }
        let mut offers = Vec::from_iter(offers);
        offers.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (index, appeal) in offers.into_iter().take(3 * MOST_PICKS) {
            let limit = if appeal >= 1.0 {
                PREMISE_WORDS
            } else if self.sentence(index).record {
                // Fields explain their neighbours less than sentences do.
                room.min(PREMISE_WORDS / 3)
            } else {
                room.min(PREMISE_WORDS - 20)
            };
            let repeats = reading
                .read
                .iter()
                .any(|&read| self.sentence(read).text == self.sentence(index).text);
            if words + self.sentence(index).words <= limit
                && !repeats
                && !self.is_rival(anchor, index)
            {
                reading.read.push(index);
                words += self.sentence(index).words;
            }
        }
    }

    /// With no word in common there is nothing to choose by, but a short passage can be read whole.
    fn everything(&self) -> Option<Reading> {
        let read: Vec<usize> = (0..self.usable.len())
            .filter(|&index| self.is_usable(index))
            .collect();
        let words: usize = read.iter().map(|&index| self.sentence(index).words).sum();
        (!read.is_empty() && words <= PREMISE_WORDS / 2).then(|| Reading {
            cited: read.clone(),
            read,
        })
    }

    fn best(&self, wanted: Needs, allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let useful = self
            .met
            .iter()
            .filter(|&(&index, met)| met & wanted != 0 && allowed(index));
        let merits = useful.map(|(&index, _)| (index, self.merit(index, wanted)));
        merits
            .min_by(|a, b| b.1.total_cmp(&a.1))
            .map(|(index, _)| index)
    }

    /// What a sentence adds, with a little for its overall likeness and a little off for length.
    fn merit(&self, index: usize, wanted: Needs) -> f64 {
        let met = self.needs_met(index);
        (self.weight(met & wanted) + 0.2 * self.weight(met))
            / (1.0 + self.sentence(index).words as f64 / 250.0)
    }

    fn weight(&self, mut needs: Needs) -> f64 {
        let mut sum = 0.0;
        while needs != 0 {
            sum += self.weights[needs.trailing_zeros() as usize];
            needs &= needs - 1;
        }
        sum
    }

    fn share(&self, met: Needs, of: Needs) -> f64 {
        self.weight(met & of) / self.weight(of).max(f64::MIN_POSITIVE)
    }

    fn needs_met(&self, index: usize) -> Needs {
        self.met.get(&index).copied().unwrap_or_default()
    }

    fn sentence(&self, index: usize) -> &'a Sentence {
        &self.evidence.sentences()[index]
    }

    fn same_passage(&self, one: usize, other: usize) -> bool {
        self.passage_of(one) == self.passage_of(other)
    }

    /// A search returns a document in scraps, so an audit puts them together again.
    fn passage_of(&self, index: usize) -> usize {
        match self.standard {
            Standard::Turn => self.sentence(index).passage,
            Standard::Audit => self.sentence(index).document,
        }
    }

    fn is_usable(&self, index: usize) -> bool {
        index < self.evidence.sentences().len() && self.usable.get(index) == Some(&true)
    }
}
