//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Api, Fields, Kind, Prompt, Reply, items, items_mut, replace, text};
use crate::Passage;

const LOGPROBS: &str = "message.output_text.logprobs";

pub(super) struct Responses;

impl Api for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn ask_for_logprobs(&self, request: &mut Fields) -> bool {
        match serde_json::from_str::<Vec<Value>>(request.get("include").unwrap_or("[]")) {
            Ok(mut include) if !include.iter().any(|field| field == LOGPROBS) => {
                include.push(LOGPROBS.into());
                request.set("include", json!(include).to_string());
                true
            }
            _ => false,
        }
    }

    fn read_request(&self, request: &Value, prompt: &mut Prompt) {
        prompt.message("system", &request["instructions"]);
        if request["input"].is_string() {
            prompt.message("user", &request["input"]);
        }
        for item in items(&request["input"]) {
            prompt.message(text(&item["role"]), &item["content"]);
            self.read_hosted(item, prompt);
        }
    }

    fn read_hosted(&self, item: &Value, prompt: &mut Prompt) {
        let id = text(item.get("call_id").unwrap_or(&item["id"]));
        let name = text(&item["name"]);
        match text(&item["type"]) {
            "function_call" => prompt.tool_call(id, name, &item["arguments"]),
            "custom_tool_call" => prompt.tool_call(id, name, &item["input"]),
            "function_call_output" | "custom_tool_call_output" => {
                prompt.tool_result(id, &item["output"])
            }
            "mcp_call" if item["error"].is_null() => {
                prompt.tool_call(id, name, &item["arguments"]);
                prompt.tool_result(id, &item["output"]);
            }
            "file_search_call" => {
                let passages = items(&item["results"]).iter().map(|result| Passage {
                    source: result["filename"]
                        .as_str()
                        .or(result["file_id"].as_str())
                        .map(str::to_owned),
                    ..text(&result["text"]).into()
                });
                prompt.tool_call(id, "file_search", &item["queries"]);
                prompt.tool_passages(id, passages.collect());
            }
            _ => {}
        }
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        // A background response has no answer yet, and is fetched later by another route.
        if matches!(text(&body["status"]), "queued" | "in_progress") {
            return None;
        }
        let mut reply = Reply::default();
        reply.hosted.extend(
            body["output"]
                .as_array()?
                .iter()
                .filter(|item| is_hosted(item))
                .cloned(),
        );
        read_response(body, &mut reply);
        Some(reply)
    }

    fn rewrite_reply(&self, body: &mut Value, reply: &Reply) {
        for (position, item) in items_mut(body, "output").iter_mut().enumerate() {
            rewrite_item(&item_key(item, position), item, reply);
        }
        // Some servers repeat the answer here.
        if body["output_text"].is_string() {
            let parts = items(&body["output"])
                .iter()
                .flat_map(|item| items(&item["content"]));
            body["output_text"] = parts
                .map(|part| text(&part["text"]))
                .collect::<String>()
                .into();
        }
    }

    /// A server that only pretends to stream may put the finished text in the events that open it.
    /// Later events bring that text again, so these can go out empty.
    fn split_event(&self, event: &Value) -> Option<Vec<Value>> {
        let (pointers, empty): (&[&str], _) = match text(&event["type"]) {
            "response.created" | "response.in_progress" => (&["/response/output"], json!([])),
            "response.output_item.added" => (&["/item/content", "/item/summary"], json!([])),
            "response.content_part.added" => (&["/part/text"], json!("")),
            _ => return None,
        };
        let mut emptied = event.clone();
        for pointer in pointers {
            if let Some(early) = emptied
                .pointer_mut(pointer)
                .filter(|early| !early.is_null())
            {
                early.clone_from(&empty);
            }
        }
        (emptied != *event).then(|| vec![emptied])
    }

    fn read_event(&self, event: &Value, reply: &mut Reply) -> Kind {
        let item = &event["item"];
        let part = &event["part"];
        match text(&event["type"]) {
            "response.output_text.delta" => {
                let answer = reply.choice(0);
                let key = event_key(event);
                if answer.part_len(&key).is_none() {
                    answer.interrupt();
                }
                answer.push_logprobs(&event["logprobs"]);
                return Kind::Text {
                    choice: 0,
                    bytes: answer.push(&key, text(&event["delta"])),
                };
            }
            "response.output_text.done" => {
                read_part(&event_key(event), event, reply);
                reply.choice(0).interrupt();
            }
            "response.content_part.added" | "response.content_part.done" => {
                match text(&part["type"]) {
                    "output_text" if event["type"] == "response.content_part.done" => {
                        read_part(&event_key(event), part, reply)
                    }
                    "reasoning_text" => return Kind::Reasoning,
                    _ => {}
                }
            }
            "response.output_item.done" if item["type"] == "reasoning" => return Kind::Reasoning,
            "response.output_item.done" if is_hosted(item) => reply.hosted.push(item.clone()),
            "response.output_item.done" => read_item(&streamed_item_key(event), item, reply),
            "response.completed" | "response.incomplete" | "response.failed" => {
                read_response(&event["response"], reply);
                return reply.finish();
            }
            "response.created" => reply.id = event["response"]["id"].as_str().map(str::to_owned),
            "error" => return Kind::Closing,
            name if name.starts_with("response.reasoning") => return Kind::Reasoning,
            _ => {}
        }
        Kind::Other
    }

    fn set_text(&self, event: &mut Value, text: &str, keep_logprobs: bool) -> bool {
        replace(event, "delta", text.into());
        if !keep_logprobs {
            replace(event, "logprobs", json!([]));
        }
        !text.is_empty()
    }

    fn rewrite_event(&self, event: &mut Value, kind: &Kind, reply: &Reply) -> bool {
        let key = event_key(event);
        let item_key = streamed_item_key(event);
        match text(&event["type"]) {
            "response.output_text.done" => rewrite_part(&key, event, reply),
            "response.output_text.annotation.added" => return reply.rewritten(0, &key).is_none(),
            "response.output_item.done" => rewrite_item(&item_key, &mut event["item"], reply),
            _ if *kind == Kind::Reasoning => return false,
            // A part that opens empty gets its text from deltas.
            _ if !text(&event["part"]["text"]).is_empty() => {
                rewrite_part(&key, &mut event["part"], reply)
            }
            _ if event["response"].is_object() => self.rewrite_reply(&mut event["response"], reply),
            _ => {}
        }
        true
    }

    fn conversation_field(&self) -> &'static str {
        "input"
    }
}

fn is_hosted(item: &Value) -> bool {
    matches!(text(&item["type"]), "file_search_call" | "mcp_call")
}

fn item_key(item: &Value, position: usize) -> String {
    item["id"]
        .as_str()
        .map_or_else(|| position.to_string(), str::to_owned)
}

fn streamed_item_key(event: &Value) -> String {
    item_key(
        &event["item"],
        event["output_index"].as_u64().unwrap_or(0) as usize,
    )
}

/// llama.cpp sends no `content_index`.
fn event_key(event: &Value) -> String {
    format!(
        "{}/{}",
        text(&event["item_id"]),
        event["content_index"].as_u64().unwrap_or(0)
    )
}

fn read_response(response: &Value, reply: &mut Reply) {
    reply.id = response["id"].as_str().map(str::to_owned);
    reply.note_usage(&response["usage"]);
    for (position, item) in items(&response["output"]).iter().enumerate() {
        read_item(&item_key(item, position), item, reply);
    }
}

fn read_item(key: &str, item: &Value, reply: &mut Reply) {
    let parts = items(&item["content"]).iter().enumerate();
    for (index, part) in
        parts.filter(|(_, part)| item["type"] == "message" && part["type"] == "output_text")
    {
        read_part(&format!("{key}/{index}"), part, reply);
    }
}

/// Closing events repeat a part's text. Only a part that no delta brought is news.
fn read_part(key: &str, part: &Value, reply: &mut Reply) {
    let answer = reply.choice(0);
    if answer.part_len(key).is_none() && !text(&part["text"]).is_empty() {
        answer.interrupt();
        answer.push(key, text(&part["text"]));
        answer.push_logprobs(&part["logprobs"]);
    }
}

fn rewrite_item(key: &str, item: &mut Value, reply: &Reply) {
    if item["type"] == "reasoning" {
        replace(item, "summary", json!([]));
        replace(item, "content", json!([]));
    }
    for (index, part) in items_mut(item, "content").iter_mut().enumerate() {
        rewrite_part(&format!("{key}/{index}"), part, reply);
    }
}

fn rewrite_part(key: &str, part: &mut Value, reply: &Reply) {
    replace(part, "logprobs", json!([]));
    if let Some(text) = reply.rewritten(0, key) {
        replace(part, "text", text.into());
        replace(part, "annotations", json!([]));
    }
}
