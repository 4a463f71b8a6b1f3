//! What a model said, gathered from a whole reply or event by event.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;

use super::answer::reasoning_edits;
use super::{Api, Edit, Event, EventDecoder, items, parse_object, render};
use crate::TokenLogprob;

/// What a stream event is to us.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A piece of a choice's answer, and where it lies in it.
    Text {
        choice: u64,
        bytes: Range<usize>,
    },
    /// Reasoning: never a claim, but it may hold a claim's words.
    Reasoning,
    /// One of the events that end a reply.
    Closing,
    /// Text in a form that we do not know.
    Unreadable,
    Other,
}

#[derive(Default)]
pub(crate) struct Reply {
    /// The upstream's id for it, where a later request can name that.
    pub(crate) id: Option<String>,
    pub(crate) choices: BTreeMap<u64, Choice>,
    /// Calls and results of tools that the upstream ran itself.
    pub(crate) hosted: Vec<Value>,
    pub(crate) usage: Value,
    /// Whether a stream got as far as its end.
    pub(crate) finished: bool,
    /// Whether some of a stream could not be read.
    pub(crate) has_gaps: bool,
}

/// One answer. An API may deliver it in several parts.
#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) text: String,
    pub(crate) logprobs: Vec<TokenLogprob>,
    /// What the client gets instead, in order.
    pub(crate) edits: Vec<Edit>,
    parts: HashMap<String, Range<usize>>,
    /// How much of the text ended before a tool call, and so cannot go on.
    pub(crate) closed: usize,
}

impl Reply {
    /// Reads a recorded stream.
    pub(crate) fn from_stream(api: &dyn Api, stream: &[u8]) -> Self {
        let mut reply = Self::default();
        let mut decoder = EventDecoder::default();
        decoder.push(stream);
        while let Some(event) = decoder.next_event() {
            reply.read(api, &event);
        }
        // What is left of a stream that broke off is half an event, not a gap.
        if let Some(rest) = decoder.rest() {
            let has_gaps = reply.has_gaps || !rest.is_well_formed() && reply.choices.is_empty();
            reply.read(api, &rest);
            reply.has_gaps = has_gaps;
        }
        reply
    }

    pub(crate) fn read(&mut self, api: &dyn Api, event: &Event) -> Kind {
        let data = event.data();
        let kind = match parse_object(&data) {
            Some(json) => api.read_event(&json, self),
            _ if data.is_empty() && event.is_well_formed() => Kind::Other,
            _ if event.is_done() => self.finish(),
            _ => Kind::Unreadable,
        };
        self.has_gaps |= kind == Kind::Unreadable;
        kind
    }

    pub(super) fn finish(&mut self) -> Kind {
        self.finished = true;
        Kind::Closing
    }

    pub(crate) fn choice(&mut self, index: u64) -> &mut Choice {
        self.choices.entry(index).or_default()
    }

    /// Later counts replace earlier ones, field by field.
    pub(super) fn note_usage(&mut self, usage: &Value) {
        for (key, count) in usage.as_object().into_iter().flatten() {
            self.usage[key] = count.clone();
        }
    }

    /// A part's text after its edits, if they change it.
    pub(super) fn rewritten(&self, choice: u64, part: &str) -> Option<String> {
        let choice = self.choices.get(&choice)?;
        let bytes = choice.parts.get(part)?.clone();
        let text = render(&choice.text, &choice.edits, bytes.clone());
        (text != choice.text[bytes]).then_some(text)
    }

    /// Removes reasoning from the text of the choices that no other edit has removed it from.
    pub(crate) fn drop_inline_reasoning(&mut self) {
        for choice in self
            .choices
            .values_mut()
            .filter(|choice| choice.edits.is_empty())
        {
            choice.edits = reasoning_edits(&choice.text).collect();
        }
    }

    pub(crate) fn is_edited(&self) -> bool {
        self.choices.values().any(|choice| !choice.edits.is_empty())
    }
}

impl Choice {
    pub(super) fn push(&mut self, part: &str, text: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.push_str(text);
        match self.parts.get_mut(part) {
            Some(bytes) => bytes.end = self.text.len(),
            None => _ = self.parts.insert(part.to_owned(), start..self.text.len()),
        }
        start..self.text.len()
    }

    pub(super) fn part_len(&self, part: &str) -> Option<usize> {
        self.parts.get(part).map(Range::len)
    }

    /// Marks that the next text starts a new paragraph. The blank line belongs to no part.
    pub(super) fn interrupt(&mut self) {
        if self.closed < self.text.len() {
            self.text.push_str("\n\n");
            self.closed = self.text.len();
        }
    }

    pub(super) fn push_logprobs(&mut self, entries: &Value) {
        self.logprobs.extend(
            items(entries)
                .iter()
                .filter_map(|entry| TokenLogprob::deserialize(entry).ok()),
        );
    }
}

/// Adds a second call's token counts to those that a body or a closing event reports.
pub(crate) fn add_usage(body: &mut Value, extra: &Value) {
    for pointer in ["/usage", "/response/usage"] {
        if let Some(usage) = body.pointer_mut(pointer) {
            add_counts(usage, extra);
        }
    }
}

fn add_counts(counts: &mut Value, extra: &Value) {
    if let (Some(count), Some(more)) = (counts.as_u64(), extra.as_u64()) {
        *counts = count.saturating_add(more).into();
    }
    for (key, count) in counts.as_object_mut().into_iter().flatten() {
        add_counts(count, &extra[key]);
    }
}
