//! Cuts documents into passages that make sense alone.
//!
//! A chunk is named for its file and heading, so an edit keeps its id, which is what lets the
//! new text supersede the old, and leaves the ids in other sections alone.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use unicode_segmentation::UnicodeSegmentation;

/// About 200 words: enough for a pronoun's subject, and little enough to rank sharply.
const MAX_CHUNK_BYTES: usize = 1_200;
/// Headings and table headers are copied into each chunk under them, so they are bounded.
const MAX_HEADING_BYTES: usize = 200;
const MAX_TABLE_HEADER_BYTES: usize = MAX_CHUNK_BYTES / 2;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Chunk {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) source: String,
    pub(super) text: String,
}

/// Hands out `name`, `name:2`, `name:3`: two chunks under one id would supersede each other.
#[derive(Default)]
pub(super) struct Ids(HashMap<String, usize>);

impl Ids {
    pub(super) fn unique(&mut self, name: &str) -> String {
        let mut id = name.to_owned();
        while self.0.contains_key(&id) {
            let count = self.0.entry(name.to_owned()).or_default();
            *count += 1;
            id = format!("{name}:{count}");
        }
        self.0.insert(id.clone(), 1);
        id
    }
}

/// The text under one heading.
#[derive(Default)]
struct Section {
    /// Its heading, after the headings above it.
    headings: Vec<(HeadingLevel, String)>,
    text: String,
}

pub(super) fn plain(file: &str, text: &str) -> Vec<Chunk> {
    let whole = Section {
        headings: Vec::new(),
        text: text.to_owned(),
    };
    chunks(file, None, &[whole])
}

pub(super) fn markdown(file: &str, text: &str) -> Vec<Chunk> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_HEADING_ATTRIBUTES;
    let mut events = Parser::new_ext(text, options).into_offset_iter();
    let (mut sections, mut section) = (Vec::new(), Section::default());
    let mut title = None;
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let words = inner_text(&mut events, tag.to_end());
        let block = &text[range.clone()];
        match tag {
            Tag::Heading { level, .. } => {
                let mut headings = section.headings.clone();
                headings.retain(|(above, _)| *above < level);
                headings.push((level, clip(words.trim()).to_owned()));
                let text = String::new();
                sections.push(std::mem::replace(&mut section, Section { headings, text }));
            }
            Tag::MetadataBlock(_) if range.start == 0 => title = front_matter_title(block),
            Tag::HtmlBlock if is_comment(block) => {}
            _ => section.text.extend([block.trim_end(), "\n\n"]),
        }
    }
    sections.push(section);
    chunks(file, title, &sections)
}

/// Consumes the rest of a block, and returns its words.
fn inner_text<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, Range<usize>)>,
    end: TagEnd,
) -> String {
    let (mut words, mut depth) = (String::new(), 0);
    for (event, _) in events {
        match event {
            Event::End(found) if depth == 0 && found == end => break,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            _ => {}
        }
    }
    words
}

/// Writers comment out what is no longer true.
fn is_comment(block: &str) -> bool {
    block.trim().starts_with("<!--") && block.trim().ends_with("-->")
}

fn front_matter_title(block: &str) -> Option<&str> {
    let title = block.lines().find_map(|line| line.strip_prefix("title:"))?;
    Some(clip(title.trim().trim_matches(['"', '\''])))
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_HEADING_BYTES)]
}

fn chunks(file: &str, title: Option<&str>, sections: &[Section]) -> Vec<Chunk> {
    let stem = Path::new(file).file_stem().unwrap_or_default();
    let stem = stem.to_string_lossy().replace(['-', '_'], " ");
    let (mut ids, mut chunks) = (Ids::default(), Vec::new());
    for Section { headings, text } in sections {
        let has_own_title = matches!(headings.first(), Some((HeadingLevel::H1, _)));
        let document = title.or((!has_own_title).then_some(&stem));
        let under = headings.iter().map(|(_, heading)| heading.as_str());
        let mut path: Vec<&str> = document.into_iter().chain(under).collect();
        path.dedup();
        let name = match headings.last() {
            Some((_, heading)) => {
                let words: Vec<_> = heading.unicode_words().collect();
                format!("{file}#{}", words.join("-").to_lowercase())
            }
            None => file.to_owned(),
        };
        chunks.extend(split(text, MAX_CHUNK_BYTES).into_iter().map(|text| Chunk {
            id: ids.unique(&name),
            title: path.join(" > "),
            source: file.to_owned(),
            text,
        }));
    }
    chunks
}

/// Packs text into pieces of at most `limit` bytes, cut at the strongest boundary that fits.
pub(super) fn split(text: &str, limit: usize) -> Vec<String> {
    let mut packer = Packer {
        limit,
        pieces: Vec::new(),
        piece: String::new(),
    };
    packer.add(text, Boundary::Paragraph);
    packer.flush();
    packer.pieces
}

#[derive(Clone, Copy)]
enum Boundary {
    Paragraph,
    Sentence,
    Line,
    Word,
    Character,
}

struct Packer {
    limit: usize,
    pieces: Vec<String>,
    piece: String,
}

impl Packer {
    fn add(&mut self, text: &str, at: Boundary) {
        if text.len() <= self.limit {
            if self.piece.len() + text.len() > self.limit {
                self.flush();
            }
            return self.piece.push_str(text);
        }
        let (parts, finer): (Box<dyn Iterator<Item = &str>>, _) = match at {
            Boundary::Paragraph => (Box::new(text.split_inclusive("\n\n")), Boundary::Sentence),
            Boundary::Sentence => match table_header(text) {
                Some(header) => return self.add_table(header, &text[header.len()..]),
                None => (Box::new(sentences(text).into_iter()), Boundary::Line),
            },
            Boundary::Line => (Box::new(text.split_inclusive('\n')), Boundary::Word),
            Boundary::Word => (Box::new(text.split_inclusive(' ')), Boundary::Character),
            Boundary::Character => (Box::new(text.split_inclusive(|_| true)), at),
        };
        parts.for_each(|part| self.add(part, finer));
    }

    /// A row means nothing without its header, so each piece of a long table gets a copy.
    fn add_table(&mut self, header: &str, body: &str) {
        self.flush();
        let mut rows = Self {
            limit: self.limit - header.len(),
            pieces: Vec::new(),
            piece: String::new(),
        };
        rows.add(body, Boundary::Line);
        rows.flush();
        let headed = rows.pieces.iter().map(|rows| format!("{header}{rows}"));
        self.pieces.extend(headed);
    }

    fn flush(&mut self) {
        let piece = std::mem::take(&mut self.piece);
        if !piece.trim().is_empty() {
            self.pieces.push(piece.trim().to_owned());
        }
    }
}

fn table_header(text: &str) -> Option<&str> {
    let mut lines = text.split_inclusive('\n');
    let (names, rule) = (lines.next()?, lines.next()?);
    let is_rule = rule.contains('|') && rule.chars().all(|c| "|-: \n".contains(c));
    let length = names.len() + rule.len();
    (is_rule && length <= MAX_TABLE_HEADER_BYTES).then(|| &text[..length])
}

/// Unicode ends a sentence at every line break, but wrapped prose has those in mid-sentence.
fn sentences(text: &str) -> Vec<&str> {
    let unwrapped = text.replace('\n', " ");
    let bounds = unwrapped.split_sentence_bound_indices();
    bounds.map(|(at, it)| &text[at..at + it.len()]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sections_are_named_for_their_headings() {
        let page = "---\ntitle: \"Kettle\"\n---\nIntro.\n\n## Warranty `terms`\n\nTwo years.\n\n\
            <!-- Five years. -->\n\n### Parts\n\n```sh\n# no heading\n```\n\n## Parts\nSold apart.";
        let chunks = markdown("help/kettle.md", page);
        let found: Vec<_> = chunks
            .iter()
            .map(|it| [&it.id, &it.title, &it.text])
            .collect();
        let expected = [
            ["help/kettle.md", "Kettle", "Intro."],
            [
                "help/kettle.md#warranty-terms",
                "Kettle > Warranty terms",
                "Two years.",
            ],
            [
                "help/kettle.md#parts",
                "Kettle > Warranty terms > Parts",
                "```sh\n# no heading\n```",
            ],
            ["help/kettle.md#parts:2", "Kettle > Parts", "Sold apart."],
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn every_piece_of_a_long_table_has_its_header() {
        let header = "| Plan | Price |\n|---|--:|\n";
        let rows: String = (0..300).map(|n| format!("| Plan {n} | ${n} |\n")).collect();
        let chunks = markdown("prices.md", &format!("{header}{rows}"));
        assert!(chunks.len() > 3);
        let bodies = chunks
            .iter()
            .map(|it| it.text.strip_prefix(header).unwrap());
        assert!(bodies.flat_map(str::lines).eq(rows.lines()));
    }

    #[test]
    fn wrapped_prose_is_cut_between_sentences() {
        let pieces = split(&"The kettle does\nnot boil milk. ".repeat(9), 80);
        assert!(
            pieces
                .iter()
                .all(|it| it.starts_with("The") && it.ends_with("milk."))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn splitting_keeps_all_text_within_the_limit(text in "[aé語A. \n]{0,300}", limit in 4..60_usize) {
            let pieces = split(&text, limit);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= limit));
            let squeezed = |text: &str| text.replace([' ', '\n'], "");
            prop_assert_eq!(squeezed(&pieces.concat()), squeezed(&text));
        }

        #[test]
        fn ids_never_repeat(names in prop::collection::vec("a(:[23]){0,2}", 0..20)) {
            let mut ids = Ids::default();
            let unique: std::collections::HashSet<_> = names.iter().map(|it| ids.unique(it)).collect();
            prop_assert_eq!(unique.len(), names.len());
        }
    }
}
