//! One request to a model API, from which the turns of its reply are made.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use paidup_ledger::{LedgerError, Tenant, check_name};
use serde_json::{Value, json};

use super::checker::Checker;
use super::fault::Fault;
use crate::wire::{Api, Declared, Fields, Reply, parse_object};
use crate::{Turn, TurnResult, new_turn_id};

pub(super) const SCOPE_HEADER: &str = "x-paidup-scope";

/// Ours, then the conversation id that Open WebUI can forward.
const SCOPE_HEADERS: [&str; 2] = [SCOPE_HEADER, "x-openwebui-chat-id"];

pub(super) struct Exchange {
    pub(super) checker: Arc<Checker>,
    pub(super) api: &'static dyn Api,
    pub(super) id: String,
    pub(super) tenant: Tenant,
    /// The request as the client meant it: decompressed, and without the `paidup` field.
    pub(super) body: Bytes,
    pub(super) several_choices: bool,
    pub(super) wants_stream: bool,
    /// Whether we asked for logprobs and the client did not.
    pub(super) added_logprobs: bool,
    declared: Declared,
    previous_response: Option<String>,
    /// Whether an SDK says that this is a retry. `None` if the client does not say.
    is_retry: Option<bool>,
}

impl Exchange {
    pub(super) fn new(
        checker: Arc<Checker>,
        api: &'static dyn Api,
        head: &http::request::Parts,
        body: Bytes,
        fields: &Fields,
        mut declared: Declared,
    ) -> Result<Self, LedgerError> {
        let named = |key| {
            let id: Value = serde_json::from_str(fields.get(key)?).ok()?;
            id.as_str().or(id["id"].as_str()).map(str::to_owned)
        };
        declared.scope = declared
            .scope
            .or_else(|| scope_header(&head.headers))
            .or_else(|| named("conversation"));
        if let Some(scope) = &declared.scope {
            check_name("the scope", scope)?;
        }
        Ok(Self {
            checker,
            api,
            id: new_turn_id(),
            tenant: head.extensions.get().cloned().unwrap_or_default(),
            body,
            several_choices: fields.get("n").is_some_and(|n| n != "1"),
            wants_stream: fields.get("stream").is_some(),
            added_logprobs: false,
            declared,
            previous_response: named("previous_response_id"),
            is_retry: head
                .headers
                .get("x-stainless-retry-count")
                .map(|count| count != "0"),
        })
    }

    /// Roughly the memory that it holds.
    pub(super) fn size(&self) -> usize {
        let declared = self
            .declared
            .evidence
            .iter()
            .flatten()
            .map(|passage| passage.text.len());
        self.body.len()
            + declared
                .chain(self.declared.samples.iter().map(String::len))
                .sum::<usize>()
    }

    /// The request in full. Only JSON that is nested too deeply can fail here.
    pub(super) fn request(&self) -> Value {
        parse_object(&self.body).unwrap_or_else(|| {
            Fault::RequestUnreadable.count();
            json!({})
        })
    }

    /// The turn, so far without an answer.
    pub(super) fn turn(&self, reply: &Reply) -> Turn {
        let turn = self.checker.detector.turn(
            self.api,
            &self.request(),
            &reply.hosted,
            self.declared.clone(),
        );
        let retry_of = self.is_retry.and_then(|is_retry| {
            let request = (&self.tenant, &self.declared.scope, &self.body);
            self.checker
                .memory
                .note_attempt(request, &self.id)
                .filter(|_| is_retry)
        });
        Turn {
            id: Some(self.id.clone()),
            scope: self.link(reply),
            retry_of,
            ..turn
        }
    }

    /// The scope, which a later request that continues this reply will share.
    pub(super) fn link(&self, reply: &Reply) -> Option<String> {
        let memory = &self.checker.memory;
        let continued = || memory.scope_of((&self.tenant, self.previous_response.as_deref()?));
        let scope = self.declared.scope.clone().or_else(continued);
        let Some(response) = reply.id.as_deref() else {
            return scope;
        };
        let scope = scope.unwrap_or_else(|| self.id.clone());
        memory.note_scope((&self.tenant, response), scope.clone());
        Some(scope)
    }

    /// Checks a finished reply while the client waits. There is a result for each choice with text.
    pub(super) async fn check(&self, reply: &mut Reply) -> (Turn, Vec<Option<TurnResult>>) {
        if answered(reply).is_empty() {
            self.link(reply);
            return Default::default();
        }
        let turn = self.turn(reply);
        let results = self
            .judge(&turn, reply, self.checker.settings.fails_closed())
            .await;
        (turn, results)
    }

    /// Checks every choice as `turn`, and leaves each with its edits.
    pub(super) async fn judge(
        &self,
        turn: &Turn,
        reply: &mut Reply,
        closed: bool,
    ) -> Vec<Option<TurnResult>> {
        let mut results = Vec::new();
        for index in answered(reply) {
            let verdict = self
                .checker
                .judge(&self.tenant, choice_turn(turn, reply, index), closed)
                .await;
            reply.choice(index).edits = verdict.edits;
            results.push(verdict.result);
        }
        results
    }

    /// The `paidup` field of an annotated reply.
    pub(super) fn annotation(&self, results: &[Option<TurnResult>]) -> Value {
        let describe = |result: &Option<TurnResult>| match result {
            Some(result) => json!(result),
            None => {
                json!({"id": self.id, "claims": [], "error": "the check failed or took too long"})
            }
        };
        let mut annotation = results
            .first()
            .map_or_else(|| json!({"id": self.id, "claims": []}), describe);
        if results.len() > 1 {
            annotation["choices"] = results.iter().map(describe).collect();
        }
        annotation
    }
}

fn scope_header(headers: &HeaderMap) -> Option<String> {
    let scope = SCOPE_HEADERS
        .iter()
        .filter_map(|name| headers.get(*name))
        .find(|scope| !scope.is_empty())?;
    Some(String::from_utf8_lossy(scope.as_bytes()).into_owned())
}

/// The choices that have text. One that only calls tools states nothing.
pub(super) fn answered(reply: &Reply) -> Vec<u64> {
    reply
        .choices
        .iter()
        .filter(|(_, choice)| !choice.text.trim().is_empty())
        .map(|(index, _)| *index)
        .collect()
}

/// One choice's turn, with the others as its samples. They all answer one question, so a belief
/// that several of them state is not restated.
pub(super) fn choice_turn(turn: &Turn, reply: &Reply, index: u64) -> Turn {
    let answered = answered(reply);
    let choice = &reply.choices[&index];
    let mut own = Turn {
        answer: choice.text.trim_end().to_owned(),
        logprobs: choice.logprobs.clone(),
        ..turn.clone()
    };
    own.samples.extend(
        answered
            .iter()
            .filter(|other| **other != index)
            .map(|other| reply.choices[other].text.clone()),
    );
    if answered.first() != Some(&index) {
        own.id = turn.id.as_ref().map(|id| format!("{id}.{index}"));
        own.retry_of = turn.id.clone();
    }
    own
}
