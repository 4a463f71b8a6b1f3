//! Gathers the question and the evidence from a conversation, whichever API carried it.

use std::collections::{BTreeMap, HashMap};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Fences, items, text};
use crate::{Origin, Passage};

const LABEL_BYTES: usize = 2048;

/// A conversation being read, oldest message first. Assistant messages are never given to it.
pub(crate) struct Prompt<'a> {
    fences: &'a Fences,
    question: Option<String>,
    evidence: Vec<Found>,
    /// The name and canonical arguments of each tool call, by its id.
    calls: HashMap<String, (String, String)>,
    user_messages: usize,
    /// How many results have come under each call id.
    results: HashMap<String, usize>,
}

struct Found {
    passage: Passage,
    /// How many user messages had been read by then. `None` in system text, which is never history.
    user_messages: Option<usize>,
}

impl<'a> Prompt<'a> {
    pub(crate) fn new(fences: &'a Fences) -> Self {
        Self {
            fences,
            question: None,
            evidence: Vec::new(),
            calls: HashMap::new(),
            user_messages: 0,
            results: HashMap::new(),
        }
    }

    /// Reads a message's `content`: a string, or the parts of any of the APIs.
    pub(super) fn message(&mut self, role: &str, content: &Value) {
        let from_user = match role {
            "user" => true,
            "system" | "developer" => false,
            _ => return,
        };
        // Anthropic returns tool results in a user message, which starts no new exchange.
        if from_user
            && !items(content)
                .iter()
                .any(|part| part["type"] == "tool_result")
        {
            self.user_messages += 1;
        }
        let age = from_user.then_some(self.user_messages);
        for document in items(content).iter().filter_map(document) {
            self.push(
                Passage {
                    found_in: Some("document".to_owned()),
                    ..document
                },
                age,
            );
        }

        let message = joined_text(content);
        let (blocks, outside) = self.fences.carve(&message, from_user);
        let mut question = None;
        for block in blocks {
            if block.origin == Origin::User {
                question = Some(block.text.trim().to_owned());
                continue;
            }
            let passage = Passage {
                source: block.source.map(str::to_owned),
                origin: block.origin,
                found_in: Some(format!("fence:{}", block.fence)),
                ..block.text.trim().into()
            };
            self.push(passage, age);
        }
        let said = question.unwrap_or_else(|| outside.join("\n\n").trim().to_owned());
        let (origin, place) = if from_user {
            (Origin::User, "user")
        } else {
            (Origin::Unknown, "system")
        };
        if from_user && !said.is_empty() {
            self.question = Some(said.clone());
        }
        self.push(
            Passage {
                text: said,
                origin,
                found_in: Some(place.to_owned()),
                ..Passage::default()
            },
            age,
        );
    }

    /// `arguments` is JSON, or a string that holds JSON.
    pub(super) fn tool_call(&mut self, id: &str, name: &str, arguments: &Value) {
        let parsed = arguments
            .as_str()
            .and_then(|json| serde_json::from_str(json).ok());
        let mut arguments: Value = parsed.unwrap_or_else(|| arguments.clone());
        arguments.sort_all_objects();
        self.calls
            .insert(id.to_owned(), (name.to_owned(), arguments.to_string()));
    }

    /// Reads a tool's output: a string, parts, or any other JSON.
    pub(super) fn tool_result(&mut self, id: &str, content: &Value) {
        let mut passages: Vec<_> = items(content)
            .iter()
            .chain([content])
            .filter_map(document)
            .collect();
        let is_parts = items(content).iter().any(|part| part["type"].is_string());
        match content {
            Value::String(_) => passages.push(text(content).into()),
            _ if is_parts => passages.push(joined_text(content).as_str().into()),
            Value::Array(_) | Value::Object(_) if passages.is_empty() => {
                passages.push(content.to_string().as_str().into())
            }
            _ => {}
        }
        self.tool_passages(id, passages);
    }

    pub(super) fn tool_passages(&mut self, id: &str, passages: Vec<Passage>) {
        // The call itself is out of sight when the upstream keeps the history.
        let (place, tool) = match self.calls.get(id) {
            Some((name, arguments)) => {
                (format!("tool:{name}"), Some(format!("{name}({arguments})")))
            }
            None => ("tool".to_owned(), None),
        };
        // Some servers give every call the same id.
        let uses = self
            .results
            .entry(id.to_owned())
            .and_modify(|uses| *uses += 1)
            .or_insert(0);
        let call = Some(format!("{id}#{uses}"));
        for passage in passages {
            let source = passage.source.or_else(|| Some(place.clone()));
            let passage = Passage {
                source,
                tool: tool.clone(),
                call: call.clone(),
                found_in: Some(place.clone()),
                ..passage
            };
            self.push(passage, Some(self.user_messages));
        }
    }

    fn push(&mut self, mut passage: Passage, user_messages: Option<usize>) {
        // The engine refuses a turn with an outsize label, and a document must not switch the check off.
        for label in [
            &mut passage.title,
            &mut passage.source,
            &mut passage.found_in,
        ]
        .into_iter()
        .flatten()
        {
            label.truncate(label.floor_char_boundary(LABEL_BYTES));
        }
        if !passage.text.trim().is_empty() {
            self.evidence.push(Found {
                passage,
                user_messages,
            });
        }
    }

    /// The question and the evidence. `origins` overrides origins by where passages were found.
    pub(crate) fn finish(
        self,
        origins: &BTreeMap<String, Origin>,
    ) -> (Option<String>, Vec<Passage>) {
        let evidence = self.evidence.into_iter().map(
            |Found {
                 passage,
                 user_messages,
             }| {
                let configured = passage
                    .found_in
                    .as_ref()
                    .and_then(|place| origins.get(place));
                Passage {
                    origin: configured.copied().unwrap_or(passage.origin),
                    carried: user_messages.is_some_and(|count| count < self.user_messages),
                    ..passage
                }
            },
        );
        (self.question, evidence.collect())
    }
}

fn joined_text(content: &Value) -> String {
    let parts = items(content)
        .iter()
        .filter_map(|part| part["text"].as_str());
    content
        .as_str()
        .into_iter()
        .chain(parts)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A typed document that holds text. Nothing is fetched, and PDFs are not read.
fn document(part: &Value) -> Option<Passage> {
    let owned = |value: &Value| value.as_str().map(str::to_owned);
    let (body, title, source) = match text(&part["type"]) {
        "search_result" => (
            joined_text(&part["content"]),
            &part["title"],
            &part["source"],
        ),
        "document" => {
            let source = &part["source"];
            let body = match text(&source["type"]) {
                "text" => owned(&source["data"])?,
                "content" => joined_text(&source["content"]),
                _ => return None,
            };
            (body, &part["title"], &part["title"])
        }
        "web_fetch_result" => {
            return document(&part["content"]).map(|page| Passage {
                source: owned(&part["url"]),
                ..page
            });
        }
        "file" | "input_file" => {
            let file = part.get("file").unwrap_or(part);
            (
                text_file(text(&file["file_data"]))?,
                &Value::Null,
                &file["filename"],
            )
        }
        _ => return None,
    };
    Some(Passage {
        text: body,
        title: owned(title),
        source: owned(source),
        ..Passage::default()
    })
}

fn text_file(data_url: &str) -> Option<String> {
    let (media_type, data) = data_url.strip_prefix("data:")?.split_once(";base64,")?;
    if !media_type.starts_with("text/") && !media_type.starts_with("application/json") {
        return None;
    }
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    std::io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(bytes.as_slice())).ok()
}
