//! Reduces HTML to the Markdown that a reader would see.

use pulldown_cmark::{Event, Parser};
use regex::Captures;

use crate::text::{pattern, squeeze};

pattern!(
    STRUCTURE,
    r"(?i)</(?:p|div|span|li|td|h[1-6]|body|a|b|strong|em|title|dd)>|<br ?/?>|<p>"
);
pattern!(
    HIDDEN,
    r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>|<template\b.*?</template>|<![^>]*>"
);
pattern!(
    TAG,
    r#"<(?<closing>/?)(?<name>[a-zA-Z][a-zA-Z0-9]*)(?:\s(?:"[^"<]*"|'[^'<]*'|[^<>])*)?/?>"#
);
pattern!(ENTITY, r"&#?[0-9A-Za-z]{1,10};");

/// The text of an HTML page or fragment, or `None` if it is not HTML.
pub(super) fn to_markdown(text: &str) -> Option<String> {
    if !STRUCTURE.is_match(text) {
        return None;
    }
    let mut visible = HIDDEN.replace_all(text, " ").into_owned();
    // Line ends mean nothing in a page, but they do in Markdown that has a few tags in it.
    if text.starts_with('<') {
        visible = squeeze(&visible);
    }
    let (mut in_row, mut rows) = (false, 0);
    let markdown = TAG.replace_all(&visible, |tag: &Captures| {
        let opens = tag["closing"].is_empty();
        match (tag["name"].to_lowercase().as_str(), opens) {
            ("table", _) => {
                (in_row, rows) = (false, 0);
                "\n\n"
            }
            ("tr", true) => {
                in_row = true;
                "\n"
            }
            ("th", true) if rows == 0 => "|",
            ("td" | "th", true) => {
                rows += 1;
                "|"
            }
            ("tr", false) => {
                rows += 1;
                if rows == 1 { "\n|--|" } else { "" }
            }
            (
                "a" | "b" | "i" | "u" | "em" | "strong" | "span" | "code" | "small" | "sub" | "sup"
                | "mark" | "abbr" | "time" | "font",
                _,
            ) => "",
            _ if in_row => " ",
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "title", true) => "\n\n# ",
            ("li", true) => "\n- ",
            ("dt", false) => ": ",
            ("dd", true) => "",
            _ => "\n\n",
        }
    });
    let decoded = ENTITY.replace_all(&markdown, |entity: &Captures| {
        let text = Parser::new(&entity[0]).filter_map(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        text.collect::<String>()
    });
    Some(decoded.into_owned())
}
