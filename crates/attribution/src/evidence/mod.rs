//! Passages, split into sentences and indexed by their words.

mod html;
mod json;
mod prose;

use std::collections::HashMap;

use crate::text::terms::{Term, TermKind, stem, tokens};
use crate::text::{squeeze, word_count};

/// A title or heading is cut to this many words, since it is repeated in every premise.
const LONGEST_LABEL: usize = 20;

/// The words of one passage: prose, Markdown, HTML or JSON.
#[derive(Clone, Copy, Debug)]
pub struct PassageText<'a> {
    /// What the passage is about. The verifier reads it before any of the passage's sentences.
    pub title: Option<&'a str>,
    /// The passage itself.
    pub text: &'a str,
}

/// The unit of evidence: a sentence, a table row, or a run of JSON fields.
#[derive(Clone, Debug)]
pub struct Sentence {
    /// The position of its passage among those given to [`Evidence::new`].
    pub passage: usize,
    /// The position of the first passage with its title, or else of its own.
    pub(crate) document: usize,
    /// What a receipt quotes.
    pub text: String,
    /// Its title, and its heading or its record's name, in [`Evidence::labels`].
    pub(crate) label: usize,
    pub(crate) words: usize,
    pub(crate) record: bool,
    pub(crate) has_number: bool,
    pub(crate) negated: bool,
}

/// A sentence as a format's reader finds it.
struct Unit {
    label: String,
    text: String,
    /// Whether it is made of fields, whose names may be compounds that were split.
    record: bool,
}

/// A turn's passages, split and indexed once for all of its claims.
#[derive(Debug, Default)]
pub struct Evidence {
    sentences: Vec<Sentence>,
    pub(crate) labels: Vec<String>,
    /// The sentences that have each key.
    pub(crate) sentences_with: HashMap<String, Vec<usize>>,
    /// The labels that have each key.
    pub(crate) labels_with: HashMap<String, Vec<usize>>,
}

impl Evidence {
    /// Reads the passages, in time and memory that grow in step with their length.
    pub fn new<'a>(passages: impl IntoIterator<Item = PassageText<'a>>) -> Self {
        Self::with_terms(passages, |_, _| {})
    }

    /// As [`Evidence::new`], and gives `visit` each sentence's [`terms`](crate::terms) on the way.
    pub fn with_terms<'a>(
        passages: impl IntoIterator<Item = PassageText<'a>>,
        mut visit: impl FnMut(&Sentence, Vec<Term>),
    ) -> Self {
        let (mut evidence, mut documents) = (Self::default(), HashMap::new());
        for (position, passage) in passages.into_iter().enumerate() {
            let title = shortened(passage.title.unwrap_or_default());
            let document = match passage.title.filter(|_| !title.is_empty()) {
                Some(title) => *documents.entry(title).or_insert(position),
                None => position,
            };
            for unit in read(passage.text) {
                let label = match (title.as_str(), unit.label.as_str()) {
                    (only, "") | ("", only) => only.to_owned(),
                    (title, label) if title == label => title.to_owned(),
                    (title, label) => format!("{title}, {label}"),
                };
                let (sentence, terms) = evidence.index([position, document], label, unit);
                visit(&sentence, terms);
                evidence.sentences.push(sentence);
            }
        }
        evidence
    }

    /// Every sentence of every passage, in order.
    pub fn sentences(&self) -> &[Sentence] {
        &self.sentences
    }

    fn index(
        &mut self,
        [passage, document]: [usize; 2],
        label: String,
        unit: Unit,
    ) -> (Sentence, Vec<Term>) {
        if self.labels.last() != Some(&label) {
            for key in tokens(&label).iter().flat_map(|token| token.keys()) {
                post(&mut self.labels_with, key, self.labels.len());
            }
            self.labels.push(label);
        }
        let (index, tokens) = (self.sentences.len(), tokens(&unit.text));
        for key in tokens.iter().flat_map(|token| token.keys()) {
            post(&mut self.sentences_with, key, index);
        }
        if unit.record {
            // The field `TakeOut` should be found by "takeout".
            let lower = unit.text.to_lowercase();
            let words: Vec<&str> = lower.split([' ', ':']).collect();
            for pair in words.windows(2) {
                post(&mut self.sentences_with, &stem(&pair.concat()), index);
            }
        }
        let sentence = Sentence {
            passage,
            document,
            label: self.labels.len() - 1,
            // Each field costs the verifier about one more word in punctuation.
            words: word_count(&unit.text) + unit.text.matches(':').count(),
            record: unit.record,
            has_number: tokens.iter().any(|token| token.is(TermKind::Number)),
            negated: tokens.iter().any(|token| token.is(TermKind::Negation)),
            text: unit.text,
        };
        (
            sentence,
            tokens.into_iter().map(|token| token.term).collect(),
        )
    }
}

fn post(index: &mut HashMap<String, Vec<usize>>, key: &str, position: usize) {
    match index.get_mut(key) {
        Some(positions) if positions.last() == Some(&position) => {}
        Some(positions) => positions.push(position),
        None => drop(index.insert(key.to_owned(), vec![position])),
    }
}

fn read(text: &str) -> Vec<Unit> {
    let text = text.trim_start_matches('\u{feff}').trim();
    json::read(text).unwrap_or_else(|| read_text(text))
}

fn read_text(text: &str) -> Vec<Unit> {
    match html::to_markdown(text) {
        Some(markdown) => prose::read(&markdown),
        None => prose::read(text),
    }
}

fn shortened(label: &str) -> String {
    let label = &label[..label.floor_char_boundary(LONGEST_LABEL * 8)];
    squeeze(label)
        .split(' ')
        .take(LONGEST_LABEL)
        .collect::<Vec<_>>()
        .join(" ")
}
