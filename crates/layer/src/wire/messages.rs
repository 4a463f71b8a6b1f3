//! Anthropic Messages.

use http::StatusCode;
use serde_json::{Value, json};

use super::{Api, Kind, Prompt, Reply, items, replace, text};

pub(super) struct Messages;

impl Api for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn read_request(&self, request: &Value, prompt: &mut Prompt) {
        prompt.message("system", &request["system"]);
        for message in items(&request["messages"]) {
            for block in items(&message["content"]) {
                self.read_hosted(block, prompt);
            }
            prompt.message(text(&message["role"]), &message["content"]);
        }
    }

    fn read_hosted(&self, block: &Value, prompt: &mut Prompt) {
        let failed =
            block["is_error"] == true || text(&block["content"]["type"]).ends_with("_error");
        match text(&block["type"]) {
            kind if kind.ends_with("tool_use") => {
                prompt.tool_call(text(&block["id"]), text(&block["name"]), &block["input"])
            }
            kind if kind.ends_with("tool_result") && !failed => {
                prompt.tool_result(text(&block["tool_use_id"]), &block["content"]);
            }
            _ => {}
        }
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let mut reply = Reply::default();
        for (index, block) in body["content"].as_array()?.iter().enumerate() {
            read_block(&index.to_string(), block, &mut reply);
        }
        reply.note_usage(&body["usage"]);
        Some(reply)
    }

    fn rewrite_reply(&self, body: &mut Value, reply: &Reply) {
        let Some(blocks) = body["content"].as_array_mut() else {
            return;
        };
        for (index, block) in blocks.iter_mut().enumerate() {
            if let Some(text) = reply.rewritten(0, &index.to_string()) {
                *block = json!({"type": "text", "text": text});
            }
        }
        // The API refuses an empty text block when the client sends it back.
        blocks.retain(|block| block["type"] != "thinking" && block["text"] != "");
    }

    fn split_event(&self, event: &Value) -> Option<Vec<Value>> {
        let block = &event["content_block"];
        let key = ["text", "thinking"]
            .into_iter()
            .find(|key| !text(&block[key]).is_empty())?;
        let mut start = event.clone();
        let delta = json!({"type": format!("{key}_delta"), key: start["content_block"][key]});
        start["content_block"][key] = "".into();
        Some(vec![
            start,
            json!({"type": "content_block_delta", "index": event["index"], "delta": delta}),
        ])
    }

    fn read_event(&self, event: &Value, reply: &mut Reply) -> Kind {
        let index = event["index"].to_string();
        let delta = &event["delta"];
        reply.note_usage(event["message"].get("usage").unwrap_or(&event["usage"]));
        match (text(&event["type"]), text(&delta["type"])) {
            ("content_block_start", _) => {
                let mut block = event["content_block"].clone();
                // A streamed call's input comes later, so only the call's id tells it from another.
                let id = block["id"].clone();
                replace(&mut block, "input", id);
                read_block(&index, &block, reply);
                Kind::Other
            }
            (_, "text_delta") => Kind::Text {
                choice: 0,
                bytes: reply.choice(0).push(&index, text(&delta["text"])),
            },
            (_, "thinking_delta" | "signature_delta") => Kind::Reasoning,
            ("content_block_stop", _) if reply.choice(0).part_len(&thinking(&index)).is_some() => {
                Kind::Reasoning
            }
            ("message_delta" | "message_stop", _) => reply.finish(),
            ("error", _) => Kind::Closing,
            _ => Kind::Other,
        }
    }

    fn set_text(&self, event: &mut Value, text: &str, _keep_logprobs: bool) -> bool {
        replace(&mut event["delta"], "text", text.into());
        !text.is_empty()
    }

    fn rewrite_event(&self, event: &mut Value, _kind: &Kind, _reply: &Reply) -> bool {
        event["delta"]["type"] != "thinking_delta"
    }

    fn error(&self, status: StatusCode, _code: &str, message: &str) -> Value {
        let kind = match status {
            StatusCode::PAYLOAD_TOO_LARGE => "request_too_large",
            StatusCode::UNAUTHORIZED => "authentication_error",
            _ if status.is_client_error() => "invalid_request_error",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

/// Text blocks join as they are: citations split them in mid-sentence.
fn read_block(index: &str, block: &Value, reply: &mut Reply) {
    let answer = reply.choice(0);
    match text(&block["type"]) {
        "text" => _ = answer.push(index, text(&block["text"])),
        "thinking" => {
            answer.interrupt();
            answer.push(&thinking(index), "");
        }
        _ => {
            answer.interrupt();
            reply.hosted.push(block.clone());
        }
    }
}

/// The empty part by which a thinking block is known when it stops.
fn thinking(index: &str) -> String {
    format!("thinking/{index}")
}
