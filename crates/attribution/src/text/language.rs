//! Telling English from other languages, in texts too short for statistics alone.

use unicode_segmentation::UnicodeSegmentation;
use whatlang::Lang;

use super::lexicon::{FOREIGN, FUNCTION, NEGATIONS};

/// Words that are English function words and also common elsewhere.
const SHARED: &[&str] = &[
    "a", "an", "am", "in", "on", "do", "no", "me", "i", "so", "was", "will", "also", "per", "as",
    "to", "is", "we", "my", "by", "he", "her", "s", "for", "at",
];

/// Foreign words that English keeps inside names.
const PARTICLES: &[&str] = &[
    "la", "le", "les", "el", "los", "las", "del", "della", "di", "du", "des", "van", "von", "der",
    "den", "y",
];

/// Whether the text is English, or has too few words to be anything else.
pub(crate) fn is_english(text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic());
    let (latin, other) = letters.fold((0, 0), |(latin, other), c| match c {
        ..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => (latin + 1, other),
        // One character of these scripts says about as much as a short word.
        '\u{2e80}'.. => (latin, other + 3),
        _ => (latin, other + 1),
    });
    if other > latin {
        return false;
    }
    let (mut english, mut foreign, mut accented, mut common) = (0, 0, 0, 0);
    let words: Vec<&str> = text.unicode_words().collect();
    for (position, word) in words.iter().enumerate() {
        // Names say nothing about the language around them.
        let before_name = words
            .get(position + 1)
            .is_some_and(|next| next.starts_with(char::is_uppercase));
        let particle = before_name && PARTICLES.contains(&word.to_lowercase().as_str());
        if particle || position > 0 && !word.starts_with(char::is_lowercase) {
            continue;
        }
        let word = word.to_lowercase();
        let word = word.as_str();
        let function = FUNCTION.contains(word) || NEGATIONS.contains(word);
        english += usize::from(function && !SHARED.contains(&word));
        foreign += usize::from(FOREIGN.contains(word));
        accented += usize::from(position > 0 && !word.is_ascii());
        common += 1;
    }
    if english > 0 && english >= foreign || common < 3 && foreign < 2 {
        return true;
    }
    whatlang::detect(text).is_none_or(|guess| {
        let suspect = foreign + accented > 0 || guess.is_reliable() && common >= 5;
        foreign < 2 && (guess.lang() == Lang::Eng || !suspect)
    })
}
