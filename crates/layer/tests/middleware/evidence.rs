use std::sync::Arc;

use paidup_layer::middleware::Fence;
use paidup_layer::{Engine, Mode, Origin, Settings, Status, Turn, VerifyLayer, VerifySettings};
use serde_json::{Value, json};

use crate::harness::*;
use crate::script::*;

const RULE: &str = "---------------------";

async fn read(settings: VerifySettings, messages: &[(&str, String)]) -> Turn {
    let messages: Vec<_> = messages
        .iter()
        .map(|(role, content)| json!({"role": role, "content": content}))
        .collect();
    VerifyLayer::with_settings(engine().await, settings)
        .unwrap()
        .read_request(&json!({"messages": messages}))
}

/// Each fenced passage: its fence, origin, source and text.
fn fenced(turn: &Turn) -> Vec<(&str, Origin, Option<&str>, &str)> {
    let passages = turn.evidence.iter().filter_map(|passage| {
        let fence = passage.found_in.as_deref()?.strip_prefix("fence:")?;
        Some((
            fence,
            passage.origin,
            passage.source.as_deref(),
            passage.text.as_str(),
        ))
    });
    passages.collect()
}

#[tokio::test]
async fn context_and_question_are_found_in_each_frameworks_prompt() {
    let asked = || ("user", QUESTION.to_owned());
    let cases = [
        (
            "langchain",
            None,
            vec![
                ("system", format!("Use this.\n----------------\n{OPENED}")),
                asked(),
            ],
        ),
        (
            "langchain",
            None,
            vec![(
                "user",
                format!(
                    "Please, don't try to make up an answer.\n\n{OPENED}\n\nQuestion: {QUESTION}\nHelpful Answer:"
                ),
            )],
        ),
        (
            "documents",
            None,
            vec![(
                "user",
                format!("Be brief.\nQuestion: {QUESTION} \nContext: {OPENED} \nAnswer:"),
            )],
        ),
        (
            "documents",
            None,
            vec![(
                "user",
                format!("  Documents:\n    {OPENED}\n\n  Question: {QUESTION}\n  Answer:\n  "),
            )],
        ),
        (
            "llamaindex",
            Some("/kb/a.md"),
            vec![(
                "user",
                format!(
                    "Context.\n{RULE}\nfile_path: /kb/a.md\n\n{OPENED}\n{RULE}\nAnswer it.\nQuery: {QUESTION}\nAnswer: "
                ),
            )],
        ),
        (
            "spring-ai",
            None,
            vec![(
                "user",
                format!(
                    "{QUESTION}\n\nContext information is below, surrounded by {RULE}\n\n{RULE}\n{OPENED}\n{RULE}\n\nReply."
                ),
            )],
        ),
        (
            "open-webui",
            Some("a.md"),
            vec![(
                "user",
                format!(
                    "Cite only when the <source> tag has an id (e.g., <source id=\"1\">).\n\n<context>\n<source id=\"1\" name=\"a.md\" resource-type=\"file\">{OPENED}</source>\n<source id=\"2\"></source>\n</context>\n\n{QUESTION}"
                ),
            )],
        ),
        (
            "context",
            None,
            vec![
                (
                    "system",
                    format!(
                        "Use what is inside <context></context> XML tags.\n\n<context>\n{OPENED}\n</context>\n\nBe brief."
                    ),
                ),
                asked(),
            ],
        ),
        (
            "rig",
            Some("doc1"),
            vec![(
                "user",
                format!(
                    "<file id: doc1>\n<metadata page: \"2\" />\n{OPENED}\n</file>\n\n{QUESTION}"
                ),
            )],
        ),
    ];
    for (fence, source, messages) in cases {
        for ending in ["\n", "\r\n"] {
            let messages: Vec<_> = messages
                .iter()
                .map(|(role, text)| (*role, text.replace('\n', ending)))
                .collect();
            let turn = read(VerifySettings::default(), &messages).await;
            assert_eq!(
                fenced(&turn),
                [(fence, Origin::Unknown, source, OPENED)],
                "{messages:?}"
            );
            assert_eq!(turn.question.as_deref(), Some(QUESTION), "{messages:?}");
        }
    }
}

#[tokio::test]
async fn the_models_own_words_are_marked_as_such() {
    let short = &RULE[1..];
    for prompt in [
        format!(
            "New Context: {OPENED}\nQuery: {QUESTION}\nOriginal Answer: {WRONG_LENGTH}\nNew Answer: "
        ),
        format!(
            "Refine.\n\n{short}\n{OPENED}\n{short}\nExisting Answer:\n{WRONG_LENGTH}\n{short}\n"
        ),
        format!(
            "  Here are the relevant documents for the context:\n\n  {OPENED}\n\n  Existing Answer:\n  {WRONG_LENGTH}\n\n  Instruction: Refine it."
        ),
        format!(
            "Use memory.\n\n{RULE}\nLONG_TERM_MEMORY:\n{WRONG_LENGTH}\n{RULE}\n\n{RULE}\n{OPENED}\n{RULE}"
        ),
        format!(
            "<context>\n{OPENED}\n</context>\nSee <histories></histories>.\n<histories>\n{WRONG_LENGTH}\n</histories>"
        ),
        format!("Context: {OPENED}\nChat History:\n{WRONG_LENGTH}\nQuestion: {QUESTION}"),
    ] {
        for role in ["system", "user"] {
            let turn = read(VerifySettings::default(), &[(role, prompt.clone())]).await;
            let holding: Vec<_> = turn
                .evidence
                .iter()
                .filter(|passage| passage.text.contains("999"))
                .collect();
            assert_eq!(
                holding
                    .iter()
                    .map(|passage| passage.origin)
                    .collect::<Vec<_>>(),
                [Origin::Model],
                "{prompt}"
            );
            assert!(
                turn.evidence
                    .iter()
                    .any(|passage| passage.text.contains(OPENED)
                        && passage.origin == Origin::Unknown),
                "{role}: {prompt}"
            );
        }
    }
}

#[tokio::test]
async fn a_faq_in_the_context_is_not_the_question() {
    let faq = "Question: Is it long?\nAnswer: Yes.";
    let turn = read(
        VerifySettings::default(),
        &[(
            "user",
            format!("Documents:\n{faq}\nQuestion: {QUESTION}\nAnswer:"),
        )],
    )
    .await;
    assert_eq!(fenced(&turn)[0].3, faq);
    assert_eq!(turn.question.as_deref(), Some(QUESTION));
}

#[tokio::test]
async fn fences_and_origins_are_configuration() {
    let fence = Fence {
        name: "kb".into(),
        open: r"^BEGIN (?<source>\S+)$".into(),
        close: Some("^END$".into()),
        ..Fence::default()
    };
    let settings = VerifySettings {
        fences: vec![fence],
        builtin_fences: false,
        origins: [("fence:kb".to_owned(), Origin::Source)].into(),
        ..VerifySettings::default()
    };
    let turn = read(
        settings,
        &[(
            "user",
            format!("BEGIN a.md\n{OPENED}\nEND\n<context>\n{LENGTH}\n</context>"),
        )],
    )
    .await;
    assert_eq!(
        fenced(&turn),
        [("kb", Origin::Source, Some("a.md"), OPENED)]
    );
}

#[tokio::test]
async fn only_what_precedes_the_last_user_message_is_carried() {
    let context = |text| format!("<context>\n{text}\n</context>");
    let messages = [
        ("system", context(LANES)),
        ("user", context(OPENED)),
        ("assistant", context(WRONG_LENGTH)),
        ("user", context(LENGTH)),
    ];
    let turn = read(VerifySettings::default(), &messages).await;
    let found: Vec<_> = turn
        .evidence
        .iter()
        .map(|passage| (passage.text.as_str(), passage.carried))
        .collect();
    assert_eq!(found, [(LANES, false), (OPENED, true), (LENGTH, false)]);
}

/// The status of `OPENED` as the answer to `request`, and where the evidence was found.
async fn outcome(rig: &Rig, api: Api, request: Value) -> (Status, Vec<String>) {
    let result = rig
        .reply(api.answer(false, OPENED))
        .send(post(api.path(), &request))
        .await
        .result()
        .await;
    let places = rig
        .turn(&result.id)
        .await
        .evidence
        .into_iter()
        .filter_map(|note| note.found_in);
    (result.claims[0].status, places.collect())
}

#[tokio::test]
async fn tool_results_and_documents_pay_in_each_api() {
    let asked = json!({"role": "user", "content": QUESTION});
    let search_result = json!({"type": "search_result", "source": "kb://a", "title": "Bridge", "content": [{"type": "text", "text": OPENED}]});
    let used = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "search", "input": {}}]});
    let returned = |content: Value| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": content}]});
    let file =
        "data:text/plain;base64,VGhlIEhhcmJvciBCcmlkZ2UgaW4gVmVsbW9yYSBvcGVuZWQgaW4gMTk4Ny4=";
    let cases = [
        (
            Api::Chat,
            "tool:search",
            json!({"messages": [asked,
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "search", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "1", "content": OPENED}]}),
        ),
        (
            Api::Chat,
            "document",
            json!({"messages": [{"role": "user", "content": [{"type": "file", "file": {"filename": "a.txt", "file_data": file}}]}]}),
        ),
        (
            Api::Responses,
            "tool:search",
            json!({"input": [asked,
            {"type": "function_call", "call_id": "1", "name": "search", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_text", "text": OPENED}]}]}),
        ),
        (
            Api::Messages,
            "tool:search",
            json!({"messages": [asked, used, returned(json!(OPENED))]}),
        ),
        (
            Api::Messages,
            "tool:search",
            json!({"messages": [asked, used, returned(json!([search_result]))]}),
        ),
        (
            Api::Messages,
            "document",
            json!({"messages": [{"role": "user", "content": [search_result]}]}),
        ),
        (
            Api::Messages,
            "document",
            json!({"messages": [{"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": OPENED}}]}]}),
        ),
    ];
    for (api, place, request) in cases {
        let rig = Rig::new(settings(Mode::Observe)).await;
        assert_eq!(
            outcome(&rig, api, request.clone()).await,
            (Status::Paid, vec![place.to_owned()]),
            "{request}"
        );
    }
}

#[tokio::test]
async fn a_later_result_of_the_same_call_supersedes() {
    let call = |arguments, result| {
        [
            json!({"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "look", "arguments": arguments}}]}),
            json!({"role": "tool", "tool_call_id": "call_0", "content": result}),
        ]
    };
    let messages = [
        call(r#"{"a":1,"b":2}"#, OPENED),
        call(
            r#"{"b": 2, "a": 1}"#,
            "The Harbor Bridge in Velmora opened in 1990.",
        ),
    ];
    let rig = Rig::new(settings(Mode::Observe)).await;
    assert_eq!(
        outcome(&rig, Api::Chat, json!({"messages": messages.concat()}))
            .await
            .0,
        Status::Refuted
    );
}

#[tokio::test]
async fn what_the_upstreams_own_search_found_is_evidence() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let mut reply = Api::Responses.body(OPENED);
    reply["output"][0] = json!({"type": "file_search_call", "id": "fs", "results": [{"filename": "a.md", "text": OPENED}]});
    let received = rig
        .reply(whole(reply.to_string()))
        .send(post(Api::Responses.path(), &json!({"input": QUESTION})))
        .await;
    assert_eq!(
        received.result().await.claims[0].receipts[0]
            .source
            .as_deref(),
        Some("a.md")
    );
}

#[tokio::test]
async fn history_never_pays_and_the_user_only_if_trusted() {
    let said_by = |role| json!({"messages": [{"role": role, "content": OPENED}, {"role": "user", "content": QUESTION}]});
    for (trust_user, role, status) in [
        (false, "user", Status::Unpaid),
        (true, "user", Status::Paid),
        (true, "assistant", Status::Unpaid),
    ] {
        let engine = Engine::builder(Arc::new(Digits)).settings(Settings {
            trust_user,
            ..Settings::default()
        });
        let rig = Rig::on(engine.build().await.unwrap(), settings(Mode::Observe));
        assert_eq!(outcome(&rig, Api::Chat, said_by(role)).await.0, status);
    }
}

#[tokio::test]
async fn declared_evidence_is_stripped_and_overrides_detection() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let mut request = Api::Chat.question(false);
    request["paidup"] = json!({"evidence": ["The Harbor Bridge in Velmora opened in 1990."]});
    assert_eq!(
        outcome(&rig, Api::Chat, request).await,
        (Status::Refuted, vec!["declared".to_owned()])
    );
    assert_eq!(rig.request_json(0), Api::Chat.question(false));

    let rig = Rig::new(VerifySettings {
        detect_evidence: false,
        ..settings(Mode::Observe)
    })
    .await;
    assert_eq!(
        outcome(&rig, Api::Chat, Api::Chat.question(false)).await,
        (Status::Unpaid, vec![])
    );
}

#[tokio::test]
async fn half_an_emoji_does_not_hide_the_evidence() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let body = Api::Chat
        .question(false)
        .to_string()
        .replace("each way.", r"each way. \ud83d");
    let request = http::Request::post(Api::Chat.path())
        .body(body.clone().into())
        .unwrap();
    let received = rig
        .reply(Api::Chat.answer(false, OPENED))
        .send(request)
        .await;
    assert_eq!(received.statuses().await, [Status::Paid]);
    assert_eq!(rig.requests()[0].body(), &body);
}
