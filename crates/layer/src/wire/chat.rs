//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Api, Fields, Kind, Prompt, Reply, items, items_mut, keep_fields, replace, text};

/// Compatible servers disagree on where reasoning goes.
const REASONING: [&str; 5] = [
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "provider_specific_fields",
];

pub(crate) struct Chat;

impl Api for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn ask_for_logprobs(&self, request: &mut Fields) -> bool {
        let unasked = request.get("logprobs").is_none() && request.get("top_logprobs").is_none();
        if unasked {
            request.set("logprobs", "true");
            // Left out, some servers send twenty alternatives for each token.
            request.set("top_logprobs", "0");
        }
        unasked
    }

    fn read_request(&self, request: &Value, prompt: &mut Prompt) {
        for message in items(&request["messages"]) {
            for call in items(&message["tool_calls"]) {
                let tool = call.get("function").unwrap_or(&call["custom"]);
                let arguments = tool.get("arguments").unwrap_or(&tool["input"]);
                prompt.tool_call(text(&call["id"]), text(&tool["name"]), arguments);
            }
            if let Some(name) = message["function_call"]["name"].as_str() {
                prompt.tool_call(name, name, &message["function_call"]["arguments"]);
            }
            match text(&message["role"]) {
                "tool" => prompt.tool_result(text(&message["tool_call_id"]), &message["content"]),
                "function" => prompt.tool_result(text(&message["name"]), &message["content"]),
                role => prompt.message(role, &message["content"]),
            }
        }
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let mut reply = Reply::default();
        for (position, choice) in (0..).zip(body["choices"].as_array()?) {
            let answer = reply.choice(position);
            answer.push("", &content(&choice["message"])?);
            answer.push_logprobs(&choice["logprobs"]["content"]);
        }
        reply.note_usage(&body["usage"]);
        Some(reply)
    }

    fn rewrite_reply(&self, body: &mut Value, reply: &Reply) {
        for (position, choice) in (0..).zip(items_mut(body, "choices")) {
            keep_known(choice, "message");
            let Some(message) = choice.get_mut("message") else {
                continue;
            };
            let rewritten = reply.rewritten(position, "");
            // Content given as parts may have reasoning among them.
            if let Some(text) =
                rewritten.or_else(|| content(message).filter(|_| message["content"].is_array()))
            {
                replace(message, "content", text.into());
            }
        }
    }

    fn split_event(&self, event: &Value) -> Option<Vec<Value>> {
        let pieces: Vec<_> = items(&event["choices"])
            .iter()
            .flat_map(split_choice)
            .collect();
        let last = pieces.len().checked_sub(1).filter(|last| *last > 0)?;
        let events = pieces.into_iter().enumerate().map(|(position, piece)| {
            let mut event = event.clone();
            event["choices"] = json!([piece]);
            keep_fields(&mut event, |key| key != "usage" || position == last);
            event
        });
        Some(events.collect())
    }

    fn read_event(&self, event: &Value, reply: &mut Reply) -> Kind {
        reply.note_usage(&event["usage"]);
        let choices = items(&event["choices"]);
        let mut kind = if choices.is_empty() && (reply.finished || is_set(&event["error"])) {
            Kind::Closing
        } else {
            Kind::Other
        };
        for choice in choices {
            let index = choice["index"].as_u64().unwrap_or(0);
            let delta = &choice["delta"];
            let is_known = delta.is_object() || choice["message"].is_null();
            let Some(text) = content(delta).filter(|_| is_known) else {
                return Kind::Unreadable;
            };
            let answer = reply.choice(index);
            let bytes = answer.push("", &text);
            answer.push_logprobs(&choice["logprobs"]["content"]);
            let calls = calls_tool(delta);
            if calls {
                answer.interrupt();
            }
            // A token that is half a character has logprobs, and no text yet.
            let has_tokens = is_set(&choice["logprobs"]["content"]) && !calls;
            kind = if is_set(&choice["finish_reason"]) {
                reply.finish()
            } else if reasons(delta) {
                Kind::Reasoning
            } else if !bytes.is_empty() || has_tokens {
                Kind::Text {
                    choice: index,
                    bytes,
                }
            } else {
                Kind::Other
            };
        }
        kind
    }

    fn set_text(&self, event: &mut Value, text: &str, keep_logprobs: bool) -> bool {
        let Some(choice) = items_mut(event, "choices").first_mut() else {
            return false;
        };
        if !keep_logprobs {
            keep_known(choice, "delta");
        }
        if let Some(delta) = choice.get_mut("delta") {
            replace(delta, "content", text.into());
        }
        !text.is_empty() || keep_logprobs
    }

    fn rewrite_event(&self, event: &mut Value, kind: &Kind, _reply: &Reply) -> bool {
        items_mut(event, "choices")
            .iter_mut()
            .for_each(|choice| keep_known(choice, "delta"));
        *kind != Kind::Reasoning
    }
}

/// The answer's text in a message or a delta. `None` if it has a form that we do not know.
fn content(message: &Value) -> Option<String> {
    match &message["content"] {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => Some(
            parts
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect(),
        ),
        _ => None,
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

fn reasons(delta: &Value) -> bool {
    REASONING.iter().any(|key| is_set(&delta[key]))
        || items(&delta["content"]).iter().any(is_reasoning_part)
}

fn is_reasoning_part(part: &Value) -> bool {
    !part["text"].is_string()
}

fn calls_tool(delta: &Value) -> bool {
    is_set(&delta["tool_calls"]) || is_set(&delta["function_call"])
}

/// Leaves a choice only the fields that cannot repeat its text: servers add token ids, audio,
/// annotations, reasoning under many names, and the whole message so far beside each delta.
fn keep_known(choice: &mut Value, holder: &str) {
    keep_fields(choice, |key| {
        key == holder || matches!(key, "index" | "finish_reason" | "logprobs")
    });
    replace(choice, "logprobs", Value::Null);
    if let Some(message) = choice.get_mut(holder) {
        keep_fields(message, |key| {
            matches!(
                key,
                "role" | "content" | "refusal" | "tool_calls" | "function_call"
            )
        });
    }
}

/// One choice of a chunk, as up to four: its role, reasoning, text, and calls or ending.
fn split_choice(choice: &Value) -> Vec<Value> {
    let delta = &choice["delta"];
    let text = content(delta).unwrap_or_default();
    let has_role = is_set(&delta["role"]);
    let has_rest = calls_tool(delta) || is_set(&choice["finish_reason"]);
    let held = usize::from(reasons(delta)) + usize::from(!text.is_empty());
    if held == 0 || (held == 1 && !has_role && !has_rest) {
        return vec![choice.clone()];
    }

    // The tokens go with the piece that is held longest.
    let mut logprobs = choice["logprobs"].clone();
    let piece = |delta, logprobs| json!({"index": choice["index"], "delta": delta, "logprobs": logprobs, "finish_reason": null});
    let mut pieces = Vec::new();
    if has_role {
        pieces.push(piece(json!({"role": delta["role"]}), Value::Null));
    }
    if reasons(delta) {
        let mut reasoning = delta.clone();
        keep_fields(&mut reasoning, |key| REASONING.contains(&key));
        let parts: Vec<_> = items(&delta["content"])
            .iter()
            .filter(|part| is_reasoning_part(part))
            .collect();
        if !parts.is_empty() {
            reasoning["content"] = json!(parts);
        }
        pieces.push(piece(reasoning, logprobs.take()));
    }
    if !text.is_empty() {
        pieces.push(piece(json!({"content": text}), logprobs.take()));
    }
    if has_rest {
        let mut rest = choice.clone();
        replace(&mut rest, "logprobs", Value::Null);
        keep_fields(&mut rest["delta"], |key| {
            !matches!(key, "role" | "content") && !REASONING.contains(&key)
        });
        pieces.push(rest);
    }
    pieces
}
