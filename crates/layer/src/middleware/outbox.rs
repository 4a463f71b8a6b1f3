//! The events of a stream that the client has not been sent yet.

use std::collections::VecDeque;
use std::ops::Range;

use serde_json::Value;

use super::draft::Piece;
use super::exchange::Exchange;
use super::observe::without_logprobs;
use crate::wire::{Event, Kind, Reply, add_usage, parse_object, render};

pub(super) struct Outbox<'a> {
    exchange: &'a Exchange,
    held: VecDeque<Piece>,
    /// Reasoning that text has overtaken. It goes last, if nothing was withheld.
    reasoning: Vec<Piece>,
    /// How much of the first choice's text has been sent.
    released: usize,
    /// The next `sequence_number`, in a stream that has them.
    sequence: Option<u64>,
    /// The token counts of a second try.
    pub(super) extra_usage: Value,
    ready: Vec<u8>,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(exchange: &'a Exchange) -> Self {
        Self {
            exchange,
            held: VecDeque::new(),
            reasoning: Vec::new(),
            released: 0,
            sequence: None,
            extra_usage: Value::Null,
            ready: Vec::new(),
        }
    }

    pub(super) fn hold(&mut self, pieces: Vec<Piece>) {
        self.held.extend(pieces);
    }

    /// The bytes to send now.
    pub(super) fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.ready)
    }

    /// Releases events up to `limit` bytes of the first choice's text.
    pub(super) fn release(&mut self, reply: &Reply, limit: usize) {
        let overtakes_reasoning = limit > self.released || reply.is_edited();
        self.released = limit;
        while let Some(mut piece) = self.held.pop_front() {
            match piece.kind.clone() {
                Kind::Reasoning if overtakes_reasoning => self.reasoning.push(piece),
                Kind::Other | Kind::Unreadable if piece.text_len <= limit => {
                    self.send(&piece, reply)
                }
                Kind::Text { choice: 0, bytes } if bytes.start < limit && bytes.end <= limit => {
                    self.send(&piece, reply)
                }
                // The logprobs stay behind with the text that has not been checked.
                Kind::Text { choice: 0, bytes } if bytes.start < limit => {
                    let choice = &reply.choices[&0];
                    self.send_text(
                        &piece.event,
                        &render(&choice.text, &choice.edits, bytes.start..limit),
                        false,
                    );
                    let mut json = parse(&piece.event);
                    self.exchange
                        .api
                        .set_text(&mut json, &choice.text[limit..bytes.end], true);
                    piece.event = with_json(&piece.event, &json);
                    piece.kind = Kind::Text {
                        choice: 0,
                        bytes: limit..bytes.end,
                    };
                    return self.held.push_front(piece);
                }
                _ => return self.held.push_front(piece),
            }
        }
    }

    pub(super) fn release_all(&mut self, reply: &Reply) {
        let mut pieces = Vec::from(std::mem::take(&mut self.held));
        // Overtaken reasoning precedes the reasoning that is still in its place.
        let place = pieces
            .iter()
            .position(|piece| matches!(piece.kind, Kind::Reasoning | Kind::Closing));
        let place = place.unwrap_or(pieces.len());
        pieces.splice(place..place, std::mem::take(&mut self.reasoning));
        for piece in &pieces {
            self.send(piece, reply);
        }
    }

    /// The text event that is next in line, and its place in the answer.
    pub(super) fn next_text(&self) -> Option<(Event, Range<usize>)> {
        match self.held.front()? {
            Piece {
                event,
                kind: Kind::Text { choice: 0, bytes },
                ..
            } => Some((event.clone(), bytes.clone())),
            _ => None,
        }
    }

    pub(super) fn drop_text(&mut self) {
        self.held
            .retain(|piece| !matches!(piece.kind, Kind::Text { .. }));
    }

    /// Sends `text` in an event that is otherwise like `model`.
    pub(super) fn send_text(&mut self, model: &Event, text: &str, keep_logprobs: bool) {
        let mut json = parse(model);
        if self.exchange.api.set_text(&mut json, text, keep_logprobs) {
            self.write(with_json(model, &json));
        }
    }

    fn send(&mut self, piece: &Piece, reply: &Reply) {
        if let Kind::Text { choice, bytes } = &piece.kind {
            let own = &reply.choices[choice];
            // After a withheld claim, tokens no longer line up with the text, and may lag behind it.
            let reach = bytes.end.max(bytes.start + 1);
            if own
                .edits
                .first()
                .is_some_and(|edit| edit.bytes.start < reach)
            {
                return self.send_text(
                    &piece.event,
                    &render(&own.text, &own.edits, bytes.clone()),
                    false,
                );
            }
        } else if reply.is_edited() {
            let mut json = parse(&piece.event);
            if json.is_object() {
                if self
                    .exchange
                    .api
                    .rewrite_event(&mut json, &piece.kind, reply)
                {
                    add_usage(&mut json, &self.extra_usage);
                    self.write(with_json(&piece.event, &json));
                }
                return;
            }
            if piece.kind == Kind::Unreadable {
                return;
            }
        }
        self.write(piece.event.clone());
    }

    fn write(&mut self, mut event: Event) {
        if self.exchange.added_logprobs {
            event = without_logprobs(event);
        }
        if memchr::memmem::find(&event.0, b"\"sequence_number\"").is_some() {
            let mut json = parse(&event);
            if let Some(own) = json["sequence_number"].as_u64() {
                let next = self.sequence.unwrap_or(own);
                self.sequence = Some(next.saturating_add(1));
                if own != next {
                    json["sequence_number"] = next.into();
                    event = with_json(&event, &json);
                }
            }
        }
        self.ready.extend_from_slice(&event.0);
    }
}

fn parse(event: &Event) -> Value {
    parse_object(&event.data()).unwrap_or_default()
}

fn with_json(event: &Event, json: &Value) -> Event {
    event.with_data(json.to_string().as_bytes())
}
