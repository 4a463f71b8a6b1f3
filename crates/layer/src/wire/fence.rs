//! Fences: the delimiters with which applications mark context inside a prompt.

use std::ops::Range;

use regex::{Captures, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::frameworks;
use crate::Origin;

/// How to recognise one kind of block in a prompt.
///
/// Patterns are regular expressions in which `^` and `$` match at each line. A block with neither
/// `close` nor `until` runs to the end of its message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fence {
    /// Its passages are recorded as found in `fence:<name>`.
    pub name: String,
    /// Starts a block. A group named `source` gives the passage's source.
    pub open: String,
    /// Ends a block.
    pub close: Option<String>,
    /// Ends a block, and is left in place for a later fence to match.
    pub until: Option<String>,
    /// Starts another passage inside a block. It too may have a group named `source`.
    pub split: Option<String>,
    /// Who wrote what is inside. `user` marks the question, and is looked for only in user messages.
    #[serde(default)]
    pub origin: Origin,
}

/// Fences, ready to match, in the order in which they are tried.
pub(crate) struct Fences(Vec<Matcher>);

struct Matcher {
    name: String,
    origin: Origin,
    open: Regex,
    end: Option<Regex>,
    keeps_end: bool,
    split: Option<Regex>,
}

/// Text found inside a fence.
pub(super) struct Block<'a> {
    pub(super) fence: &'a str,
    pub(super) origin: Origin,
    pub(super) source: Option<&'a str>,
    pub(super) text: &'a str,
}

impl Fences {
    pub(crate) fn new(own: &[Fence], with_builtin: bool) -> Result<Self, String> {
        let builtin = if with_builtin {
            frameworks::fences()
        } else {
            Vec::new()
        };
        own.iter()
            .chain(&builtin)
            .map(Matcher::new)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Cuts a message into its fenced blocks, and the stretches outside them.
    ///
    /// Each fence sees only what the earlier ones left, so text belongs to one block at most.
    pub(super) fn carve<'a>(
        &'a self,
        message: &'a str,
        from_user: bool,
    ) -> (Vec<Block<'a>>, Vec<&'a str>) {
        let mut blocks = Vec::new();
        let mut outside = vec![message];
        for fence in self
            .0
            .iter()
            .filter(|fence| from_user || fence.origin != Origin::User)
        {
            let mut left = Vec::new();
            for stretch in outside {
                fence.carve(stretch, &mut blocks, &mut left);
            }
            outside = left;
        }
        blocks.retain(|block| !block.text.trim().is_empty());
        (blocks, outside)
    }
}

impl Matcher {
    fn new(fence: &Fence) -> Result<Self, String> {
        let name = &fence.name;
        let compile = |pattern: &String| {
            let regex = RegexBuilder::new(pattern)
                .multi_line(true)
                .crlf(true)
                .build();
            regex.map_err(|error| format!("fence `{name}`: {error}"))
        };
        if fence.close.is_some() && fence.until.is_some() {
            return Err(format!(
                "fence `{name}` has both `close` and `until`; keep one"
            ));
        }
        if name.is_empty() || fence.open.is_empty() {
            return Err("a fence needs a `name` and an `open` pattern".to_owned());
        }
        Ok(Self {
            name: name.clone(),
            origin: fence.origin,
            open: compile(&fence.open)?,
            end: fence
                .close
                .as_ref()
                .or(fence.until.as_ref())
                .map(compile)
                .transpose()?,
            keeps_end: fence.until.is_some(),
            split: fence.split.as_ref().map(compile).transpose()?,
        })
    }

    fn carve<'a>(&'a self, text: &'a str, blocks: &mut Vec<Block<'a>>, outside: &mut Vec<&'a str>) {
        let mut at = 0;
        while let Some(open) = self.open.captures_at(text, at) {
            let opening = open.get_match().range();
            let Some(end) = self.end(text, opening.end).filter(|end| end.end > at) else {
                break;
            };
            outside.push(&text[at..opening.start]);
            self.push_blocks(&text[opening.end..end.start], source(&open), blocks);
            let resume = if self.keeps_end { end.start } else { end.end };
            if resume == at {
                break;
            }
            at = resume;
        }
        outside.push(&text[at..]);
    }

    fn end(&self, text: &str, from: usize) -> Option<Range<usize>> {
        match &self.end {
            Some(end) => end.find_at(text, from).map(|found| found.range()),
            None => Some(text.len()..text.len()),
        }
    }

    fn push_blocks<'a>(
        &'a self,
        inside: &'a str,
        mut named: Option<&'a str>,
        blocks: &mut Vec<Block<'a>>,
    ) {
        let block = |source, text| Block {
            fence: &self.name,
            origin: self.origin,
            source,
            text,
        };
        let mut start = 0;
        for split in self
            .split
            .iter()
            .flat_map(|split| split.captures_iter(inside))
        {
            blocks.push(block(named, &inside[start..split.get_match().start()]));
            (start, named) = (split.get_match().end(), source(&split));
        }
        blocks.push(block(named, &inside[start..]));
    }
}

fn source<'a>(captures: &Captures<'a>) -> Option<&'a str> {
    captures
        .name("source")
        .map(|found| found.as_str().trim())
        .filter(|source| !source.is_empty())
}
