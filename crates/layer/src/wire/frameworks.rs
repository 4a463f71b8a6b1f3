//! The fences of popular frameworks' default prompts.
//!
//! Instructions often mention their own delimiters, so patterns are anchored to lines.

use super::Fence;
use crate::Origin::{self, Model, Unknown, User};

/// A last `Question:` line. One that more labelled lines follow belongs to a FAQ in the context.
const LAST_QUESTION: &str = r"(?x)
    ^[\ \t]* (?:Question|Query): .* (?:\r?\n [^:\n]*)* (?:\r?\n [\ \t]* (?:\w+\ )? Answer:)? \s* \z
  | ^[\ \t]* Answer: \s* \z";

const CONTEXT_LABEL: &str = r"^[ \t]*(?:Documents|Context):";
const HISTORY_LABEL: &str = r"^[ \t]*(?:Chat History|Current conversation):";

/// LlamaIndex's metadata line above a chunk that was read from a file.
const FILE_LINE: &str = r"^[ \t]*(?:file_path|file_name): (?<source>.+)$";

enum End {
    Close(&'static str),
    Until(&'static str),
}

use End::{Close, Until};

/// The model's own words go first, so that no context fence around them can claim them. Questions
/// go last, since context can hold lines that look like one.
#[rustfmt::skip]
const FENCES: &[(&str, Origin, &str, End)] = &[
    ("spring-ai-memory", Model, r"^[ \t]*-{21}\s+(?:LONG_TERM_)?MEMORY:$",
        Close(r"^[ \t]*-{21}$|\z")),
    ("history", Model, r"^[ \t]*<(?:histories|chat_history|memory)>",
        Close(r"</(?:histories|chat_history|memory)>[ \t]*$")),
    ("refine", Model, r"^[ \t]*(?:Original Answer|Existing Answer|We have provided an existing answer):",
        Until(r"^[ \t]*(?:-{20}$|New Answer:|Instruction: Refine|We have the opportunity to refine)|\z")),
    ("documents", Unknown, CONTEXT_LABEL, Until(HISTORY_LABEL)),
    ("history", Model, HISTORY_LABEL,
        Until(r"^[ \t]*(?:Follow Up Input|Question|Query|Context|Documents):|\z")),

    ("open-webui", Unknown, r#"^[ \t]*(?:<context>)?<source id="[^"\n]*"(?: name="(?<source>[^"\n]*)")?[^>\n]*>"#,
        Close("</source>$")),
    ("rig", Unknown, r"^<file id: (?<source>.*)>$(?:\s+<metadata .*/>$)?", Close("^</file>$")),
    ("context", Unknown, r"^[ \t]*<context>", Close(r"</context>[ \t]*$")),
    // Spring AI's question is known only by the fence that follows it.
    ("question", User, r"\A", Until(r"^[ \t]*Context information is below, surrounded by -")),
    ("spring-ai", Unknown, r"surrounded by -{21}\s+^[ \t]*-{21}$", Close(r"^[ \t]*-{21}$")),
    ("llamaindex", Unknown, "^-{21}$", Close("^-{21}$")),
    ("llamaindex", Unknown, "^-{20}$", Close("^-{20}$")),
    ("llamaindex", Unknown, "^New Context:", Until("^Query:")),
    ("llamaindex", Unknown, r"^[ \t]*Here are the relevant documents for the context:$",
        Until(r"^[ \t]*Instruction: Based on|\z")),
    ("langchain", Unknown, "^-{12}$", Close("^-{12}$")),
    ("langchain", Unknown, "^-{16}$", Close(r"\z")),
    ("langchain", Unknown, r"don't try to make up an answer\.$", Until(LAST_QUESTION)),
    ("documents", Unknown, CONTEXT_LABEL, Until(LAST_QUESTION)),

    ("question", User, r"^[ \t]*(?:Query|Question|Follow Up Input|The original (?:query|question) is as follows):",
        Until(r"^[ \t]*(?:(?:\w+ )?Answer|Standalone question):|\z")),
    ("question", User, "^</context>$", Close(r"\z")),
];

pub(super) fn fences() -> Vec<Fence> {
    let fences = FENCES.iter().map(|&(name, origin, open, ref end)| {
        let (close, until) = match *end {
            Close(pattern) => (Some(pattern.to_owned()), None),
            Until(pattern) => (None, Some(pattern.to_owned())),
        };
        let split = (name == "llamaindex").then(|| FILE_LINE.to_owned());
        Fence {
            name: name.to_owned(),
            open: open.to_owned(),
            close,
            until,
            split,
            origin,
        }
    });
    fences.collect()
}
