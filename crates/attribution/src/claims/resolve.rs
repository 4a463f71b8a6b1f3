//! Turns each segment into a statement that can be read alone.

use super::grammar::{Question, has_verb, subject};
use super::kind::{fact, has_number};
use super::segments::{Segment, Shape};
use crate::text::markup::{Line, cells, labelled, plain};
use crate::text::terms::terms;
use crate::text::{fold, pattern, sentences, word_count};

pattern!(
    PRONOUN,
    r"^(?i:(?<pronoun>it|they|he|she)(?<verb>'s|'re|'ll|'ve)?|(?<owner>its|their|his|her)) "
);
// An "it" that stands for nothing.
pattern!(
    EMPTY_IT,
    r"(?i)^it(?:'s| is| was| can be| may be| would be) (?:\w+ ){1,3}?(?:to|that|whether|if|how)\b|^it (?:seems|appears|depends|looks like|turns out)\b"
);
pattern!(
    POLAR,
    r"(?i)^(?:yes|no)(?:, (?:it|they|you|we|he|she|there) \w+(?:'t| not)?)?\W*$"
);

/// Context longer than this many words is not copied into statements.
const LONGEST_CONTEXT: usize = 40;

/// What the question and the earlier segments tell about the next one.
pub(super) struct Context {
    question: Option<Question>,
    /// What a pronoun would stand for.
    topic: Option<String>,
    /// The heading or the words before a colon that list items complete.
    lead_in: Option<String>,
    /// The header of the table that is being read.
    headers: Option<Vec<String>>,
    /// Whether the answer has stated anything yet.
    stated: bool,
}

impl Context {
    pub(super) fn new(question: Option<&str>) -> Self {
        let question = question.and_then(last_question).map(Question::parse);
        Self {
            topic: question
                .as_ref()
                .and_then(|question| question.subject.clone()),
            question,
            lead_in: None,
            headers: None,
            stated: false,
        }
    }

    /// Notes that a blank line or other text has ended the table, if there was one.
    pub(super) fn end_table(&mut self) {
        self.headers = None;
    }

    /// The statement that a segment makes, or `None` if it makes none.
    pub(super) fn statement(&mut self, segment: &Segment, text: &str) -> Option<String> {
        let line = match segment.shape {
            Shape::Text(Line::Row) => return self.row(text),
            Shape::Text(line) => line,
            Shape::Code => return None,
        };
        let sentence = fold(&plain(text));
        let bold = segment.opens_line && text.starts_with("**") && text.ends_with("**");
        let answers = !self.stated && self.question.is_some();
        let title = line == Line::Heading || bold && !answers && !sentence.ends_with('.');
        if title || sentence.ends_with(':') {
            return self.introduce(sentence.trim_end_matches(':'), title);
        }
        if line == Line::Prose && segment.opens_line && has_verb(&sentence) {
            self.lead_in = None;
        }
        let statement = if POLAR.is_match(&sentence) {
            let question = self.question.as_ref().filter(|_| answers)?;
            let word = if sentence.starts_with(['y', 'Y']) {
                "Yes"
            } else {
                "No"
            };
            format!("{} {word}.", question.text)
        } else {
            let fact = fact(&sentence)?;
            let item = segment.opens_line && (line == Line::Item || self.lead_in.is_some());
            self.complete(fact, item)
                .unwrap_or_else(|| self.name_subject(fact))
        };
        self.stated = true;
        Some(capitalised(&statement))
    }

    fn row(&mut self, text: &str) -> Option<String> {
        let cells = cells(&fold(text));
        let Some(headers) = &self.headers else {
            let short = |cell: String| {
                if word_count(&cell) <= LONGEST_CONTEXT {
                    cell
                } else {
                    String::new()
                }
            };
            self.headers = Some(cells.into_iter().map(short).collect());
            return None;
        };
        Some(labelled(headers, &cells))
    }

    /// A heading or a lead-in is a claim only when it has a fact of its own.
    fn introduce(&mut self, text: &str, title: bool) -> Option<String> {
        let fact = fact(text);
        self.lead_in = fact
            .filter(|fact| word_count(fact) <= LONGEST_CONTEXT)
            .map(|fact| self.name_subject(fact));
        let fact = fact?;
        let asks = ["How ", "What ", "Why ", "When ", "Where ", "Who "]
            .iter()
            .any(|word| fact.starts_with(word));
        let states = has_verb(fact)
            && !asks
            && (has_number(fact) || title && subject(fact).is_some() || word_count(fact) > 18);
        states.then(|| capitalised(self.lead_in.as_deref().unwrap_or(fact)))
    }

    /// Completes a fragment from the list's lead-in, or from the question.
    fn complete(&self, fragment: &str, item: bool) -> Option<String> {
        let words = word_count(fragment);
        if words > 8 || has_verb(fragment) && words > 1 {
            return None;
        }
        if item && let Some(lead_in) = &self.lead_in {
            return (words <= 6).then(|| format!("{lead_in}: {fragment}"));
        }
        let question = self.question.as_ref().filter(|_| !self.stated || item)?;
        // An answer that repeats the question's words is a sentence whose verb is not in our list.
        let asked = terms(&question.text);
        let repeats = terms(fragment)
            .iter()
            .filter(|term| asked.iter().any(|other| other.stem == term.stem))
            .count();
        if repeats > 1
            || repeats == 1 && words > 4
            || PRONOUN.is_match(fragment)
            || item && words > 4
        {
            return None;
        }
        Some(match &question.frame {
            Some(frame) if !item => format!("{frame} {}", uncapitalised(fragment)),
            _ => format!("{} {fragment}", question.text),
        })
    }

    /// Replaces an opening pronoun with the topic, or else takes a new topic from the sentence.
    fn name_subject(&mut self, sentence: &str) -> String {
        let Some(found) = PRONOUN.captures(sentence) else {
            self.topic = subject(sentence);
            return sentence.to_owned();
        };
        let word = found.name("pronoun").or_else(|| found.name("owner"));
        let word = word.map_or(String::new(), |word| word.as_str().to_lowercase());
        let fits = |topic: &&String| match word.as_str() {
            "it" | "its" => !EMPTY_IT.is_match(sentence) && !is_plural(topic),
            "they" | "their" => is_plural(topic),
            _ => is_person(topic),
        };
        let Some(topic) = self.topic.as_ref().filter(fits) else {
            return sentence.to_owned();
        };
        let rest = &sentence[found[0].len()..];
        let link = match found.name("verb").map(|verb| verb.as_str()) {
            Some("'s") if rest.starts_with("been ") || rest.starts_with("got ") => " has",
            Some("'s") => " is",
            Some("'re") => " are",
            Some("'ll") => " will",
            Some(_) => " have",
            None if found.name("owner").is_some() => "'s",
            None => "",
        };
        format!("{topic}{link} {rest}")
    }
}

/// The last sentence of a message that asks something, or else its last sentence.
pub(super) fn last_question(message: &str) -> Option<String> {
    let all: Vec<&str> = message
        .lines()
        .flat_map(|line| {
            sentences::split(line)
                .into_iter()
                .map(move |range| &line[range])
        })
        .collect();
    let asking = all.iter().rfind(|sentence| sentence.ends_with(['?', '？']));
    let question = fold(&plain(asking.or(all.last())?));
    let question = question.strip_prefix("Question: ").unwrap_or(&question);
    let mark = if question.ends_with(char::is_alphanumeric) {
        "?"
    } else {
        ""
    };
    (word_count(question) <= 2 * LONGEST_CONTEXT).then(|| format!("{question}{mark}"))
}

fn is_plural(phrase: &str) -> bool {
    let head = [" of ", " for ", " in ", " on "]
        .iter()
        .fold(phrase, |head, link| head.split(link).next().unwrap_or(head));
    let last = head.rsplit(' ').next().unwrap_or(head);
    let common = last.starts_with(char::is_lowercase) || last == head;
    common && last.ends_with('s') && !["ss", "us", "is"].iter().any(|end| last.ends_with(end))
        || head.contains(" and ")
}

fn is_person(phrase: &str) -> bool {
    let named = phrase
        .split(' ')
        .all(|word| word.starts_with(char::is_uppercase));
    named && !phrase.starts_with("The ") && (phrase.contains(' ') || !is_plural(phrase))
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    match (letters.next(), letters.clone().next()) {
        // "iPhone" keeps its spelling.
        (Some(first), second) if !second.is_some_and(char::is_uppercase) => {
            first.to_uppercase().chain(letters).collect()
        }
        _ => text.to_owned(),
    }
}

/// Lowers a first word that has a capital only because it came first.
fn uncapitalised(text: &str) -> String {
    let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    let spelled = has_number(first) && !first.contains(|c: char| c.is_ascii_digit());
    if spelled
        || matches!(
            first,
            "A" | "An" | "The" | "About" | "Around" | "Up" | "Only"
        )
    {
        format!("{}{rest}", first.to_lowercase())
    } else {
        text.to_owned()
    }
}
