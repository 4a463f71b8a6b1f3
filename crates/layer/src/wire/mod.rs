//! The model APIs as they look on the wire: where evidence and answers sit, and how to edit them.
//!
//! Nothing here does I/O or calls the engine.

mod answer;
mod chat;
mod encoding;
mod fence;
mod frameworks;
mod json;
mod logprobs;
mod messages;
mod prompt;
mod reply;
mod request;
mod responses;
mod sse;

use http::{Method, StatusCode};
use serde_json::{Value, json};

pub(crate) use answer::{Answer, Edit, must_be_whole, render};
pub(crate) use chat::Chat;
pub(crate) use encoding::{DecodeError, Inflater};
pub use fence::Fence;
pub(crate) use fence::Fences;
pub(crate) use json::parse_object;
pub(crate) use logprobs::strip_logprobs;
pub(crate) use prompt::Prompt;
pub(crate) use reply::{Kind, Reply, add_usage};
pub(crate) use request::{Declared, Fields, with_field};
pub(crate) use sse::{Event, EventDecoder};

/// One model API.
pub(crate) trait Api: Sync {
    /// Its label in metrics.
    fn name(&self) -> &'static str;

    /// Adds a request for logprobs, unless the client made one or the API has none.
    fn ask_for_logprobs(&self, _request: &mut Fields) -> bool {
        false
    }

    /// Finds the question and the evidence in a request.
    fn read_request(&self, request: &Value, prompt: &mut Prompt);

    /// Finds the evidence in one of [`Reply::hosted`].
    fn read_hosted(&self, _item: &Value, _prompt: &mut Prompt) {}

    /// Reads a whole reply. `None` means that it is not this API's.
    fn read_reply(&self, body: &Value) -> Option<Reply>;

    /// Applies the edits in `reply` to a whole reply, and removes whatever else could repeat the
    /// old words.
    fn rewrite_reply(&self, body: &mut Value, reply: &Reply);

    /// Turns an event that is of several [`Kind`]s into events of one each.
    fn split_event(&self, _event: &Value) -> Option<Vec<Value>> {
        None
    }

    /// Adds an event to `reply`.
    fn read_event(&self, event: &Value, reply: &mut Reply) -> Kind;

    /// Replaces the text of a [`Kind::Text`] event. Returns whether it is still worth sending.
    fn set_text(&self, event: &mut Value, text: &str, keep_logprobs: bool) -> bool;

    /// As [`Api::rewrite_reply`], for any other event. Returns whether it is still worth sending.
    fn rewrite_event(&self, event: &mut Value, kind: &Kind, reply: &Reply) -> bool;

    /// The request's field that holds the conversation.
    fn conversation_field(&self) -> &'static str {
        "messages"
    }

    /// An error, as a body or an event, in the shape that this API's SDKs read.
    fn error(&self, status: StatusCode, code: &str, message: &str) -> Value {
        let kind = if status.is_client_error() {
            "invalid_request_error"
        } else {
            "server_error"
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }
}

/// The API that a request calls. Providers put these paths under many prefixes.
pub(crate) fn api_of(method: &Method, path: &str) -> Option<&'static dyn Api> {
    let path = path.trim_end_matches('/');
    if method != Method::POST {
        None
    } else if path.ends_with("/chat/completions") {
        Some(&Chat)
    } else if path.ends_with("/responses") {
        Some(&responses::Responses)
    } else if path.ends_with("/v1/messages") || path == "/messages" {
        Some(&messages::Messages)
    } else {
        None
    }
}

/// Appends the model's draft and our reply to it to a request's conversation.
pub(crate) fn follow_up(api: &dyn Api, request: &mut Value, draft: &str, instruction: &str) {
    // An upstream that keeps the conversation has both the question and the draft already.
    if !request["conversation"].is_null() {
        request[api.conversation_field()] = json!([{"role": "user", "content": instruction}]);
        return;
    }
    let conversation = &mut request[api.conversation_field()];
    let mut messages = match conversation.take() {
        Value::Array(messages) => messages,
        Value::Null => Vec::new(),
        text => vec![json!({"role": "user", "content": text})],
    };
    messages.push(json!({"role": "assistant", "content": draft}));
    messages.push(json!({"role": "user", "content": instruction}));
    *conversation = messages.into();
}

/// The elements of an array; none for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn items_mut<'a>(value: &'a mut Value, key: &str) -> &'a mut [Value] {
    value
        .get_mut(key)
        .and_then(Value::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

/// The text of a string; empty for anything else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Overwrites a field only where the upstream sent one.
fn replace(object: &mut Value, key: &str, value: Value) {
    if let Some(field) = object.get_mut(key) {
        *field = value;
    }
}

fn keep_fields(object: &mut Value, keep: impl Fn(&str) -> bool) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| keep(key));
    }
}
