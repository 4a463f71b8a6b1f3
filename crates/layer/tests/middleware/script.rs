//! Requests and replies of each API, made to order.

use axum::body::Body;
use http::{Request, Response};
use serde_json::{Value, json};

use crate::harness::{Received, post, streamed, whole};

pub(crate) const OPENED: &str = "The Harbor Bridge in Velmora opened in 1987.";
pub(crate) const LENGTH: &str = "The Harbor Bridge is 412 metres long.";
pub(crate) const WRONG_LENGTH: &str = "The Harbor Bridge is 999 metres long.";
pub(crate) const LANES: &str = "The Harbor Bridge has 6 lanes for café vans 🚚 each way.";
pub(crate) const QUESTION: &str = "Tell me about the bridge.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Messages,
}

/// Each API, whole and streamed.
pub(crate) fn variants() -> impl Iterator<Item = (Api, bool)> {
    [Api::Chat, Api::Responses, Api::Messages]
        .into_iter()
        .flat_map(|api| [(api, false), (api, true)])
}

fn tokens(text: &str) -> Vec<Value> {
    text.split_inclusive(' ')
        .map(|token| json!({"token": token, "logprob": -0.5}))
        .collect()
}

fn event(data: &Value) -> String {
    let name = data["type"]
        .as_str()
        .map(|name| format!("event: {name}\n"))
        .unwrap_or_default();
    format!("{name}data: {data}\n\n")
}

pub(crate) fn chunk(index: u64, delta: Value) -> String {
    event(
        &json!({"id": "c1", "choices": [{"index": index, "delta": delta, "finish_reason": null}]}),
    )
}

impl Api {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// A request that asks for logprobs itself, with the facts in its system text.
    pub(crate) fn question(self, stream: bool) -> Value {
        let facts =
            format!("{OPENED} {LENGTH} {LANES} The outage lasted 3 days. The stall lasted 4 days.");
        let user = json!({"role": "user", "content": QUESTION});
        let mut request = match self {
            Self::Chat => {
                json!({"messages": [{"role": "system", "content": facts}, user], "logprobs": true})
            }
            Self::Responses => {
                json!({"instructions": facts, "input": QUESTION, "include": ["message.output_text.logprobs"]})
            }
            Self::Messages => json!({"system": facts, "messages": [user]}),
        };
        request["model"] = "m".into();
        request["stream"] = stream.into();
        request
    }

    pub(crate) fn ask(self, stream: bool) -> Request<Body> {
        post(self.path(), &self.question(stream))
    }

    /// A reply whose reasoning rehearses the answer.
    pub(crate) fn answer(self, stream: bool, text: &str) -> Response<Body> {
        if stream {
            streamed(self.events(text))
        } else {
            whole(self.body(text).to_string())
        }
    }

    pub(crate) fn body(self, text: &str) -> Value {
        let thought = format!("Hmm. {text}");
        let usage = json!({"output_tokens": 10});
        match self {
            Self::Chat => json!({"id": "c1", "usage": usage, "novel": 1, "choices": [{
                "index": 0, "finish_reason": "stop", "logprobs": {"content": tokens(text)},
                "message": {"role": "assistant", "content": text, "reasoning_content": thought}}]}),
            Self::Responses => {
                json!({"id": "r1", "status": "completed", "usage": usage, "novel": 1, "output": [
                {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": thought}]},
                {"type": "message", "id": "msg", "role": "assistant", "content": [
                    {"type": "output_text", "text": text, "annotations": [], "logprobs": tokens(text)}]}]})
            }
            Self::Messages => json!({"id": "m1", "usage": usage, "novel": 1, "content": [
                {"type": "thinking", "thinking": thought, "signature": "sig"}, {"type": "text", "text": text}]}),
        }
    }

    pub(crate) fn events(self, text: &str) -> Vec<String> {
        let thought = format!("Hmm. {text}");
        let body = self.body(text);
        let tokens = tokens(text).into_iter();
        let mut events = Vec::new();
        match self {
            Self::Chat => {
                let choice = |choice| json!({"id": "c1", "choices": [choice]});
                events.push(choice(
                    json!({"index": 0, "delta": {"role": "assistant", "reasoning": thought}}),
                ));
                events.extend(tokens.map(|token| {
                    choice(json!({"index": 0, "delta": {"content": token["token"]}, "logprobs": {"content": [token]}}))
                }));
                events.push(choice(
                    json!({"index": 0, "delta": {}, "finish_reason": "stop"}),
                ));
                events.push(json!({"id": "c1", "choices": [], "usage": body["usage"]}));
            }
            Self::Responses => {
                let (reasoning, message) = (&body["output"][0], &body["output"][1]);
                events.extend([
                    json!({"type": "response.created", "response": {"id": "r1", "output": []}}),
                    json!({"type": "response.output_item.added", "item": {"type": "reasoning", "id": "rs", "summary": []}}),
                    json!({"type": "response.reasoning_summary_text.delta", "item_id": "rs", "delta": thought}),
                    json!({"type": "response.output_item.done", "item": reasoning}),
                    json!({"type": "response.output_item.added", "item": {"type": "message", "id": "msg", "content": []}}),
                ]);
                events.extend(tokens.map(|token| {
                    json!({"type": "response.output_text.delta", "item_id": "msg", "delta": token["token"], "logprobs": [token]})
                }));
                events.extend([
                    json!({"type": "response.output_text.done", "item_id": "msg", "text": text, "logprobs": message["content"][0]["logprobs"]}),
                    json!({"type": "response.content_part.done", "item_id": "msg", "part": message["content"][0]}),
                    json!({"type": "response.output_item.done", "item": message}),
                    json!({"type": "response.completed", "response": body}),
                ]);
                (0..)
                    .zip(&mut events)
                    .for_each(|(number, event)| event["sequence_number"] = number.into());
            }
            Self::Messages => {
                let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
                events.extend([
                    json!({"type": "message_start", "message": {"id": "m1", "content": []}}),
                    json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
                    delta(0, json!({"type": "thinking_delta", "thinking": thought})),
                    json!({"type": "content_block_stop", "index": 0}),
                    json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}),
                ]);
                events.extend(
                    tokens.map(|token| {
                        delta(1, json!({"type": "text_delta", "text": token["token"]}))
                    }),
                );
                events.extend([
                    json!({"type": "content_block_stop", "index": 1}),
                    json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": body["usage"]}),
                    json!({"type": "message_stop"}),
                ]);
            }
        }
        events
            .iter()
            .map(event)
            .chain((self == Self::Chat).then(|| "data: [DONE]\n\n".to_owned()))
            .collect()
    }

    /// The answer as a client would put it together.
    pub(crate) fn text(self, received: &Received) -> String {
        let pointers: &[&str] = match self {
            Self::Chat => &["/choices/0/message/content", "/choices/0/delta/content"],
            Self::Responses => &["/output/1/content/0/text", "/delta"],
            Self::Messages => &["/content/0/text", "/content/1/text", "/delta/text"],
        };
        let documents = received.documents();
        let documents = documents
            .iter()
            .filter(|document| document["item_id"] != "rs");
        documents
            .flat_map(|document| {
                pointers
                    .iter()
                    .filter_map(|at| document.pointer(at)?.as_str())
            })
            .collect()
    }
}
