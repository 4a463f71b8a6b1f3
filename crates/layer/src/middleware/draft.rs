//! A streamed answer, checked sentence by sentence as it arrives.

use std::ops::Range;

use futures_util::FutureExt;
use paidup_attribution::settled_len;

use super::body::Events;
use super::checker::reported;
use super::exchange::{Exchange, answered, choice_turn};
use super::fault::Fault;
use crate::wire::{Answer, Event, Kind, Reply, must_be_whole, parse_object};
use crate::{OpenTurn, Turn, TurnResult};

/// How far back a full stop can be and still wait for the next word to show that it ends a sentence.
const LOOK_BEHIND_BYTES: usize = 48;

/// How many events that have already arrived are read before the next check.
const BATCH_EVENTS: usize = 512;

/// An event, with the length that the first choice's text had reached by its end.
pub(super) struct Piece {
    pub(super) event: Event,
    pub(super) kind: Kind,
    pub(super) text_len: usize,
}

pub(super) struct Draft<'a> {
    exchange: &'a Exchange,
    closed: bool,
    pub(super) reply: Reply,
    /// Made when first needed, so that it has what hosted tools found before the text began.
    pub(super) turn: Option<Turn>,
    open: Option<OpenTurn>,
    pub(super) result: Option<TurnResult>,
    /// How much of the first choice's text has been checked.
    pub(super) checked: usize,
    /// How much of it has been searched for the end of a sentence.
    searched: usize,
    withheld: Vec<Range<usize>>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(exchange: &'a Exchange, turn: Option<Turn>, closed: bool) -> Self {
        let mut reply = Reply::default();
        reply.choice(0);
        Self {
            exchange,
            closed,
            reply,
            turn,
            open: None,
            result: None,
            checked: 0,
            searched: 0,
            withheld: Vec::new(),
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.reply.choices[&0].text
    }

    /// Waits for an event, and reads it with all that have arrived. `None` at the stream's end.
    pub(super) async fn read(&mut self, events: &mut Events) -> Option<Vec<Piece>> {
        let first = events.next().await?;
        let arrived =
            std::iter::from_fn(|| events.next().now_or_never().flatten()).take(BATCH_EVENTS);
        let mut pieces = Vec::new();
        for event in std::iter::once(first).chain(arrived) {
            let api = self.exchange.api;
            let split = parse_object(&event.data()).and_then(|json| api.split_event(&json));
            for event in split.map_or_else(
                || vec![event],
                |events| events.iter().map(Event::new).collect(),
            ) {
                let had_gaps = self.reply.has_gaps;
                let kind = self.reply.read(api, &event);
                if self.reply.has_gaps && !had_gaps {
                    Fault::ReplyUnreadable.count();
                }
                if kind != Kind::Unreadable || !self.closed {
                    pieces.push(Piece {
                        event,
                        kind,
                        text_len: self.text().len(),
                    });
                }
            }
        }
        Some(pieces)
    }

    /// Checks the sentences that are now whole.
    pub(super) async fn check_settled(&mut self) {
        // Agreement needs every choice to its end, and a finished reply is best checked at once.
        if self.exchange.several_choices || self.reply.choices.len() > 1 || self.reply.finished {
            return;
        }
        let choice = &self.reply.choices[&0];
        let text = &choice.text;
        let recent = text
            .floor_char_boundary(self.searched.saturating_sub(LOOK_BEHIND_BYTES))
            .max(self.checked);
        let may_have_settled =
            text.len() > self.searched && text[recent..].contains(ends_sentences);
        self.searched = text.len();
        if may_have_settled && !must_be_whole(text, self.checked) {
            let settled = settled_len(text).max(choice.closed);
            self.advance(settled).await;
        }
    }

    /// Checks all that is left, once the stream has ended.
    pub(super) async fn check_rest(&mut self) {
        let answered = answered(&self.reply);
        let streamed = self.checked > 0;
        if streamed {
            self.advance(self.text().len()).await;
        } else if answered.is_empty() {
            self.exchange.link(&self.reply);
        }
        for index in answered.into_iter().skip(usize::from(streamed)) {
            let turn = self
                .turn
                .get_or_insert_with(|| self.exchange.turn(&self.reply));
            let turn = choice_turn(turn, &self.reply, index);
            let verdict = self
                .exchange
                .checker
                .judge(&self.exchange.tenant, turn, self.closed)
                .await;
            self.reply.choice(index).edits = verdict.edits;
            self.result = self.result.take().or(verdict.result);
        }
        self.checked = self.text().len();
    }

    async fn advance(&mut self, settled: usize) {
        let choice = &self.reply.choices[&0];
        let checker = &self.exchange.checker;
        let prose = choice.text[..settled].trim_end();
        if prose.len() > self.checked {
            if self.open.is_none() {
                let turn = self
                    .turn
                    .get_or_insert_with(|| self.exchange.turn(&self.reply));
                self.open = reported(checker.engine.open(&self.exchange.tenant, turn.clone()));
            }
            let result = match &mut self.open {
                Some(open) => checker.in_time(open.advance(prose, &choice.logprobs)).await,
                None => None,
            };
            self.withheld.extend(checker.withheld(
                prose,
                self.checked,
                result.as_ref(),
                self.closed,
            ));
            self.result = result.or(self.result.take());
        }
        if !prose.is_empty() {
            let edits = Answer::new(prose).withhold(&self.withheld, &checker.settings.notice);
            self.reply.choice(0).edits = edits;
            self.checked = self.checked.max(settled);
        }
    }
}

/// Most events bring only words, and need no search for a sentence's end.
fn ends_sentences(character: char) -> bool {
    character == '\n'
        || !(character.is_alphanumeric() || matches!(character, ' ' | ',' | '-' | '\''))
}
