use axum::body::Body;
use http::Response;
use paidup_layer::gate::Gate;
use paidup_layer::{Mode, Status, TurnResult, VerifySettings};
use serde_json::{Value, json};

use crate::harness::*;
use crate::script::*;

fn right() -> String {
    format!("{LANES} {LENGTH} {OPENED}")
}

fn wrong() -> String {
    format!("{LANES} {WRONG_LENGTH} {OPENED}")
}

/// What every edited reply must be: free of the refuted words, and still well formed.
fn assert_clean(api: Api, received: &Received, expected: &str) {
    assert_eq!(api.text(received), expected, "{api:?}");
    assert!(!received.text().contains("999"), "{}", received.text());
    let documents = received.documents();
    let numbers: Vec<_> = documents
        .iter()
        .filter_map(|event| event["sequence_number"].as_u64())
        .collect();
    assert!(numbers.iter().copied().eq(0..numbers.len() as u64));
    for recap in [
        "/text",
        "/part/text",
        "/item/content/0/text",
        "/response/output/1/content/0/text",
    ] {
        assert!(
            documents
                .iter()
                .filter_map(|event| event.pointer(recap))
                .all(|text| text == expected)
        );
    }
    assert!(received.text().contains("output_tokens"));
}

#[tokio::test]
async fn annotate_adds_one_field_to_the_last_document() {
    for (api, stream) in variants() {
        let rig = Rig::new(settings(Mode::Annotate)).await;
        let received = rig
            .reply(api.answer(stream, &wrong()))
            .send(api.ask(stream))
            .await;
        let annotation = received.documents().pop().unwrap()["paidup"].take();
        let result: TurnResult = serde_json::from_value(annotation.clone()).unwrap();
        let statuses: Vec<_> = result.claims.iter().map(|claim| claim.status).collect();
        assert_eq!(statuses, [Status::Paid, Status::Refuted, Status::Paid]);

        let original = if stream {
            api.events(&wrong()).concat()
        } else {
            api.body(&wrong()).to_string()
        };
        assert_eq!(
            received
                .text()
                .replace(&format!(",\"paidup\":{annotation}"), ""),
            original
        );
        assert_eq!(
            received.head.extensions.get::<TurnResult>().is_some(),
            !stream
        );
    }
}

#[tokio::test]
async fn block_replaces_the_refuted_sentence_everywhere() {
    for (api, stream) in variants() {
        let rig = Rig::new(settings(Mode::Block)).await;
        let received = rig
            .reply(api.answer(stream, &wrong()))
            .send(api.ask(stream))
            .await;
        assert_clean(api, &received, &format!("{LANES} {NOTICE} {OPENED}"));
        assert!(!received.text().contains("Hmm"));
        assert!(!received.text().contains("metres"));
        assert_eq!(
            received.statuses().await,
            [Status::Paid, Status::Refuted, Status::Paid]
        );
    }
}

#[tokio::test]
async fn a_correct_answer_arrives_intact_with_its_reasoning_and_logprobs() {
    for mode in [Mode::Block, Mode::Repair] {
        for (api, stream) in variants() {
            let rig = Rig::new(settings(mode)).await;
            let received = rig
                .reply(api.answer(stream, &right()))
                .send(api.ask(stream))
                .await;
            let original = if stream {
                api.events(&right()).concat()
            } else {
                api.body(&right()).to_string()
            };
            assert_eq!(api.text(&received), right());
            for kept in ["Hmm", "\"logprob\"", "novel"] {
                assert_eq!(
                    received.text().matches(kept).count(),
                    original.matches(kept).count(),
                    "{api:?} {kept}"
                );
            }
            assert!(stream || received.text() == original);
        }
    }
}

#[tokio::test]
async fn blocking_does_not_depend_on_where_deltas_break() {
    let characters: Vec<char> = wrong().chars().collect();
    for size in [1, 2, 7, 23, 61, 500] {
        let rig = Rig::new(settings(Mode::Block)).await;
        let mut deltas: Vec<_> = characters.chunks(size).map(|piece| json!({"index": 0, "delta": {"role": "assistant", "content": String::from_iter(piece)}})).collect();
        deltas.last_mut().unwrap()["finish_reason"] = "stop".into();
        let events = deltas
            .iter()
            .map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})));
        let received = rig.reply(streamed(events)).send(Api::Chat.ask(true)).await;
        assert_eq!(
            Api::Chat.text(&received),
            format!("{LANES} {NOTICE} {OPENED}")
        );
        assert_eq!(
            received.documents().last().unwrap()["choices"][0]["finish_reason"],
            "stop"
        );
    }
}

#[tokio::test]
async fn a_stream_is_held_a_sentence_at_a_time_even_behind_reasoning() {
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        let rig = Rig::new(settings(Mode::Block)).await;
        let (upstream, reply) = live();
        let mut body = rig.reply(reply).start(api.ask(true)).await.into_body();
        let events = api.events(&format!("{OPENED} {LENGTH}"));
        let second_sentence = events
            .iter()
            .position(|event| event.contains("\"412 \""))
            .unwrap();
        upstream.send(events[..=second_sentence].concat()).unwrap();
        let seen = read_until(&mut body, "1987").await;
        assert!(!seen.contains("412") && !seen.contains("Hmm"), "{seen}");
    }
}

#[tokio::test]
async fn repair_gives_the_second_try() {
    let rest = format!("{LENGTH} {OPENED}");
    for (api, stream) in variants() {
        // Asked to continue, a model may do so or start again.
        for second in [right()].iter().chain(stream.then_some(&rest)) {
            let rig = Rig::new(settings(Mode::Repair)).await;
            rig.reply(api.answer(stream, &wrong()))
                .reply(api.answer(stream, second));
            let received = rig.send(api.ask(stream)).await;
            assert_clean(api, &received, &right());
            assert!(received.text().contains("\"output_tokens\":20"));

            let request = rig.request_json(1);
            let [.., draft, told] = request
                .get("messages")
                .unwrap_or(&request["input"])
                .as_array()
                .unwrap()
                .as_slice()
            else {
                panic!()
            };
            assert_eq!(draft["content"], wrong());
            let data: Value =
                serde_json::from_str(told["content"].as_str().unwrap().lines().nth(2).unwrap())
                    .unwrap();
            assert_eq!(data["rejected"][0]["statement"], WRONG_LENGTH);
            assert_eq!(data["rejected"][0]["quotes"][0]["quote"], LENGTH);
            assert_eq!(
                data["already_sent"].as_str().map(str::trim),
                stream.then_some(LANES)
            );

            let second = rig
                .turn(&format!("{}.repair", received.result().await.id))
                .await;
            assert!(
                second
                    .result
                    .claims
                    .iter()
                    .all(|claim| claim.status == Status::Paid)
            );
        }
    }
}

#[tokio::test]
async fn a_failed_repair_blocks() {
    for (api, stream) in variants() {
        let refused = Response::builder().status(500).body(Body::empty()).unwrap();
        for second in [
            api.answer(stream, &wrong()),
            api.answer(stream, ""),
            refused,
        ] {
            let rig = Rig::new(settings(Mode::Repair)).await;
            let received = rig
                .reply(api.answer(stream, &wrong()))
                .reply(second)
                .send(api.ask(stream))
                .await;
            assert_clean(api, &received, &format!("{LANES} {NOTICE} {OPENED}"));
        }
    }
}

#[tokio::test]
async fn every_choice_is_checked_and_the_others_are_its_samples() {
    for stream in [false, true] {
        let rig = Rig::new(settings(Mode::Block)).await;
        let mut question = Api::Chat.question(stream);
        question["n"] = 2.into();
        let reply = if stream {
            let words = LENGTH
                .split_inclusive(' ')
                .zip(WRONG_LENGTH.split_inclusive(' '));
            streamed(words.flat_map(|(first, second)| {
                [
                    chunk(0, json!({"content": first})),
                    chunk(1, json!({"content": second})),
                ]
            }))
        } else {
            whole(json!({"choices": [{"message": {"content": LENGTH}}, {"message": {"content": WRONG_LENGTH}}]}).to_string())
        };
        let received = rig
            .reply(reply)
            .send(post(Api::Chat.path(), &question))
            .await;
        assert!(
            received.text().contains("412")
                && received.text().contains(NOTICE)
                && !received.text().contains("999")
        );
        let result = received.result().await;
        assert!(
            result.claims[0].shadows[&Gate::Agreement]
                .as_ref()
                .unwrap()
                .fired
        );
        assert_eq!(
            rig.turn(&format!("{}.1", result.id)).await.result.claims[0].status,
            Status::Refuted
        );
    }
}

#[tokio::test]
async fn structured_output_is_checked_and_stays_json() {
    let answer = json!({"answer": wrong(), "notes": [OPENED], "pages": 2});
    for (api, stream) in variants() {
        let rig = Rig::new(settings(Mode::Block)).await;
        let received = rig
            .reply(api.answer(stream, &format!("{answer:#}")))
            .send(api.ask(stream))
            .await;
        let expected =
            json!({"answer": format!("{LANES} {NOTICE} {OPENED}"), "notes": [OPENED], "pages": 2});
        assert_clean(api, &received, &expected.to_string());
    }
}

#[tokio::test]
async fn reasoning_in_the_text_is_no_claim_and_goes_with_a_refuted_one() {
    for stream in [false, true] {
        let rig = Rig::new(settings(Mode::Block)).await;
        let doubting = format!("<think>{WRONG_LENGTH} No.</think>\n{LENGTH}");
        let received = rig
            .reply(Api::Chat.answer(stream, &doubting))
            .send(Api::Chat.ask(stream))
            .await;
        assert_eq!(Api::Chat.text(&received), doubting);

        let misled = format!("<think>{WRONG_LENGTH} Yes.</think>\n{}", wrong());
        let received = rig
            .reply(Api::Chat.answer(stream, &misled))
            .send(Api::Chat.ask(stream))
            .await;
        assert_clean(Api::Chat, &received, &format!("{LANES} {NOTICE} {OPENED}"));
    }
}

#[tokio::test]
async fn a_claim_that_citations_split_across_blocks_is_one_claim() {
    let rig = Rig::new(settings(Mode::Block)).await;
    let blocks = json!({"content": [
        {"type": "text", "text": "The Harbor Bridge is "},
        {"type": "text", "text": "999 metres long", "citations": [{"cited_text": "x"}]},
        {"type": "text", "text": format!(". {OPENED}")},
        {"type": "tool_use", "id": "t", "name": "map", "input": {}}]});
    let received = rig
        .reply(whole(blocks.to_string()))
        .send(Api::Messages.ask(false))
        .await;
    let expected = json!([{"type": "text", "text": NOTICE}, {"type": "text", "text": format!(" {OPENED}")}, blocks["content"][3]]);
    assert_eq!(received.json()["content"], expected);
    assert_eq!(received.head.headers["x-paidup-action"], "blocked");
}

#[tokio::test]
async fn text_that_only_a_closing_event_brings_is_checked_too() {
    let rig = Rig::new(settings(Mode::Block)).await;
    let events = Api::Responses
        .events(&wrong())
        .into_iter()
        .filter(|event| !event.contains("output_text.delta"));
    let received = rig
        .reply(streamed(events))
        .send(Api::Responses.ask(true))
        .await;
    assert!(received.text().contains(NOTICE) && !received.text().contains("999"));
}

#[tokio::test]
async fn tool_calls_pass_through_untouched() {
    let call =
        |arguments| json!({"tool_calls": [{"index": 0, "function": {"arguments": arguments}}]});
    let events = [
        chunk(0, json!({"reasoning": "Look."})),
        chunk(0, call("{\"q\":")),
        chunk(0, call("1}")),
        "data: [DONE]\n\n".into(),
    ];
    for mode in [Mode::Observe, Mode::Block, Mode::Repair] {
        let rig = Rig::new(settings(mode)).await;
        assert_eq!(
            rig.reply(streamed(events.clone()))
                .send(Api::Chat.ask(true))
                .await
                .text(),
            events.concat()
        );
    }
}

#[tokio::test]
async fn other_statuses_act_only_if_configured() {
    let answer = format!("{OPENED} Penguins nest under its north tower.");
    for (act_on, expected) in [
        (Status::Refuted, answer.clone()),
        (Status::Unpaid, format!("{OPENED} {NOTICE}")),
    ] {
        let rig = Rig::new(VerifySettings {
            act_on: vec![act_on],
            ..settings(Mode::Block)
        })
        .await;
        let received = rig
            .reply(Api::Chat.answer(false, &answer))
            .send(Api::Chat.ask(false))
            .await;
        assert_eq!(Api::Chat.text(&received), expected);
    }
}

#[tokio::test]
async fn the_reasoning_of_a_second_try_cannot_repeat_the_draft() {
    for stream in [false, true] {
        let rig = Rig::new(settings(Mode::Repair)).await;
        let second = format!("<think>I said: {WRONG_LENGTH}</think>\n{}", right());
        rig.reply(Api::Chat.answer(stream, &wrong()))
            .reply(Api::Chat.answer(stream, &second));
        assert_clean(Api::Chat, &rig.send(Api::Chat.ask(stream)).await, &right());
    }
}

#[tokio::test]
async fn a_running_copy_of_the_message_cannot_leak() {
    let rig = Rig::new(settings(Mode::Block)).await;
    let mut so_far = String::new();
    let answer = wrong();
    let events = answer.split_inclusive(' ').map(|word| {
        so_far.push_str(word);
        let choice = json!({"delta": {"content": word}, "message": {"content": so_far}});
        format!("data: {}\n\n", json!({"choices": [choice]}))
    });
    let received = rig.reply(streamed(events)).send(Api::Chat.ask(true)).await;
    assert!(received.text().contains(NOTICE) && !received.text().contains("999"));
}

#[tokio::test]
async fn text_in_an_opening_event_is_not_sent_early() {
    let rig = Rig::new(settings(Mode::Block)).await;
    let mut events = Api::Responses.events(&wrong());
    let message = &Api::Responses.body(&wrong())["output"][1];
    let opening =
        json!({"type": "response.output_item.added", "item": message, "sequence_number": 4});
    events[4] = format!("data: {opening}\n\n");
    let received = rig
        .reply(streamed(events))
        .send(Api::Responses.ask(true))
        .await;
    assert_clean(
        Api::Responses,
        &received,
        &format!("{LANES} {NOTICE} {OPENED}"),
    );
}
