//! Just enough English grammar to find what a sentence or a question is about.

use super::kind::has_number;
use crate::text::lexicon::{AUXILIARIES, FUNCTION, LINKS, VERBS};
use crate::text::pattern;

pattern!(
    QUESTION,
    r"(?xi)^(?:(?:and|so|also),?\ )?(?:
        (?<asks>how\ (?:many|much)(?:\ \w+){0,2}?|how\ \w+|what\ time|what|who|when|where|why|how)(?:'s|\ (?<verb>is|are|was|were|does|do|did|will|can|has|have))
      | (?<polar>is|are|was|were|does|do|did|will|can|has|have)
      | (?:(?:can|could)\ you\ )?(?:tell\ me\ (?:more\ )?about|describe|explain|what\ about)
    )\ (?<rest>[^?]+?)[?.\s]*$"
);

/// Verbs that close a question about their subject: "How long does the warranty last?"
const CLOSING_VERBS: &[&str] = &[
    "last", "cost", "take", "weigh", "hold", "carry", "open", "close", "start", "begin", "end",
    "arrive", "leave", "expire", "cover", "include", "have", "offer", "support", "run", "work",
    "ship", "use", "need", "do", "mean", "come", "contain", "require", "born", "die", "live",
];
const PRONOUNS: &[&str] = &[
    "it", "its", "they", "their", "he", "his", "she", "her", "this", "that", "these", "those",
    "there", "i", "you", "we", "what", "which", "who",
];

fn bare(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase()
}

fn is_verb(word: &str) -> bool {
    let lower = bare(word);
    let past = lower.len() > 4 && lower.ends_with("ed") && !lower.ends_with("eed");
    word.starts_with(char::is_lowercase)
        && (AUXILIARIES.contains(lower.as_str()) || VERBS.contains(lower.as_str()) || past)
}

/// Whether the text seems to have a finite verb, and so to be a sentence.
pub(super) fn has_verb(text: &str) -> bool {
    let contracted = |word: &str| {
        word.split_once('\'')
            .is_some_and(|(first, _)| PRONOUNS.contains(&bare(first).as_str()))
    };
    let words: Vec<&str> = text.split_whitespace().collect();
    words.iter().any(|word| is_verb(word) || contracted(word))
        || words.windows(3).any(takes_an_object)
}

/// A verb that no list has shows by its place: "Trains *leave* the depot", "Staff *earn* 20 days".
fn takes_an_object(words: &[&str]) -> bool {
    let [before, word, after] = *words else {
        return false;
    };
    let is_plain = |word: &str| {
        let lower = word.to_lowercase();
        word.chars().all(char::is_alphabetic)
            && !FUNCTION.contains(lower.as_str())
            && !LINKS.contains(lower.as_str())
    };
    let opens_object =
        matches!(after, "the" | "a" | "an" | "your" | "our" | "their" | "its") || has_number(after);
    opens_object
        && is_plain(before)
        && !has_number(before)
        && is_plain(word)
        && word.starts_with(char::is_lowercase)
        && !["ing", "ly"].iter().any(|ending| word.ends_with(ending))
        && !has_number(word)
}

/// The noun phrase that opens a statement, when that is plain to see.
pub(crate) fn subject(statement: &str) -> Option<String> {
    let words: Vec<&str> = statement.split_whitespace().take(12).collect();
    let after_article =
        |index: usize| matches!(bare(words[index - 1]).as_str(), "the" | "a" | "an");
    let end = (1..words.len()).find(|&index| {
        let aside = words[index - 1].ends_with(',') || words[index].starts_with('(');
        aside || is_verb(words[index]) && !after_article(index)
    })?;
    noun_phrase(&words[..end])
}

fn noun_phrase(mut words: &[&str]) -> Option<String> {
    while let [rest @ .., last] = words
        && (FUNCTION.contains(bare(last).as_str()) && last.starts_with(char::is_lowercase)
            || matches!(
                *last,
                "currently" | "usually" | "still" | "now" | "only" | "typically"
            ))
    {
        words = rest;
    }
    let first = bare(words.first()?);
    let determiner = matches!(first.as_str(), "the" | "a" | "an" | "your" | "our" | "my");
    let opener = FUNCTION.contains(first.as_str())
        || matches!(
            first.as_str(),
            "after"
                | "before"
                | "although"
                | "despite"
                | "during"
                | "once"
                | "since"
                | "many"
                | "according"
        )
        || words.len() == 1 && (first.ends_with("ly") || words[0].ends_with(','));
    let clause = words[1..]
        .iter()
        .any(|word| PRONOUNS.contains(&bare(word).as_str()));
    let phrase = words.join(" ");
    (words.len() <= 8 && (determiner || !opener) && !clause && !phrase.contains(':'))
        .then(|| phrase.trim_end_matches(',').to_owned())
}

/// A question, taken apart.
pub(super) struct Question {
    /// The question as asked: its last sentence that asks.
    pub(super) text: String,
    /// What it is about, from the answerer's side: "my order" is "your order".
    pub(super) subject: Option<String>,
    /// The words to which a bare answer can be appended to make a statement.
    pub(super) frame: Option<String>,
}

impl Question {
    pub(super) fn parse(text: String) -> Self {
        let (subject, frame) = Self::read(&text).unwrap_or_default();
        Self {
            text,
            subject,
            frame,
        }
    }

    fn read(text: &str) -> Option<(Option<String>, Option<String>)> {
        let found = QUESTION.captures(text)?;
        let part = |name| found.name(name).map(|part| part.as_str().to_lowercase());
        let turned = |word| if word == "my" { "your" } else { word };
        let words: Vec<&str> = found["rest"].split_whitespace().map(turned).collect();
        let verb = part("verb")
            .or_else(|| part("polar"))
            .unwrap_or_else(|| "is".to_owned());
        let copula = matches!(verb.as_str(), "is" | "are" | "was" | "were");
        let closes = |word: &str| {
            !copula && CLOSING_VERBS.contains(&word) || word == "born" || is_verb(word)
        };
        let end = (1..words.len()).find(|&at| closes(words[at]) && words[at - 1] != "the");
        let end = match end {
            Some(end) => end,
            // In "Is the Orlen kettle cordless?" nothing marks where the subject ends.
            None if part("polar").is_some() && copula => {
                let last = words.iter().rposition(|word| !FUNCTION.contains(word))?;
                let function = (1..last).find(|&at| FUNCTION.contains(words[at]));
                function.unwrap_or(last)
            }
            None if copula => words.len(),
            None => return None,
        };
        let subject = noun_phrase(&words[..end])?;
        let asks = part("asks").unwrap_or_default();
        let direct = matches!(
            asks.as_str(),
            "what" | "who" | "how much" | "how long" | "how old"
        );
        let frame = match (&words[end..], verb.as_str()) {
            ([], _) if direct && subject == words.join(" ") => Some(format!("{subject} {verb}")),
            (
                [main @ ("last" | "cost" | "take" | "weigh" | "hold" | "cover" | "include")],
                "does" | "do",
            ) if direct => Some(format!(
                "{subject} {main}{}",
                if verb == "does" { "s" } else { "" }
            )),
            _ => None,
        };
        Some((Some(subject), frame))
    }
}
