use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response};
use paidup_layer::gate::Gate;
use paidup_layer::{Mode, Reason, Status, Tenant, VerifySettings};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::harness::*;
use crate::script::*;

/// Recorded from llama.cpp.
const CAPTURES: [(Api, &str, &str); 4] = [
    (Api::Chat, include_str!("captures/chat_stream.sse"), OPENED),
    (
        Api::Chat,
        include_str!("captures/chat_utf8_stream.sse"),
        "ok 鱻🦀 end",
    ),
    (
        Api::Responses,
        include_str!("captures/responses_stream.sse"),
        OPENED,
    ),
    (
        Api::Messages,
        include_str!("captures/messages_stream.sse"),
        OPENED,
    ),
];

fn without_logprobs(api: Api, stream: bool) -> Value {
    let mut question = api.question(stream);
    question
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "logprobs" && key != "include");
    question
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn a_stream_cut_anywhere_gives_the_same_bytes_and_claims(
        sizes in prop::collection::vec(prop_oneof![1..4_usize, 1..900_usize], 1..12),
        ending in prop::sample::select(vec!["\n", "\r\n"]),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            for mode in [Mode::Observe, Mode::Block] {
                let rig = Rig::new(VerifySettings { logprobs: false, ..settings(mode) }).await;
                for (api, capture, answer) in CAPTURES {
                    let capture = Bytes::from(capture.replace('\n', ending));
                    let mut rest = capture.clone();
                    let chunks = sizes.iter().cycle().map_while(|size| (!rest.is_empty()).then(|| rest.split_to(rest.len().min(*size))));
                    let received = rig.reply(streamed(chunks)).send(api.ask(true)).await;
                    assert_eq!(received.bytes, capture);
                    let claims: Vec<_> = received.result().await.claims.into_iter().map(|claim| claim.text).collect();
                    assert_eq!(claims, [answer]);
                }
            }
        });
    }
}

#[tokio::test]
async fn whole_captures_pass_unchanged_and_are_paid() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    for (api, capture) in [
        (Api::Chat, include_str!("captures/chat.json")),
        (Api::Responses, include_str!("captures/responses.json")),
        (Api::Messages, include_str!("captures/messages.json")),
    ] {
        let reply = with_header(whole(capture), "x-ratelimit-remaining-requests", "7");
        let received = rig.reply(reply).send(api.ask(false)).await;
        assert_eq!(received.text(), capture);
        assert_eq!(received.head.headers["x-ratelimit-remaining-requests"], "7");
        assert_eq!(received.statuses().await, [Status::Paid]);
        assert_eq!(
            received.head.headers["x-paidup-turn"],
            received.result().await.id
        );
        assert_eq!(
            rig.requests().last().unwrap().body(),
            &api.question(false).to_string()
        );
    }
}

#[tokio::test]
async fn logprobs_are_asked_for_used_and_stripped_in_every_mode() {
    for mode in [Mode::Observe, Mode::Annotate, Mode::Block] {
        for (api, stream) in variants() {
            let rig = Rig::new(settings(mode)).await;
            let received = rig
                .reply(api.answer(stream, OPENED))
                .send(post(api.path(), &without_logprobs(api, stream)))
                .await;
            assert_eq!(api.text(&received), OPENED);
            assert!(
                !received.text().contains("\"logprob\""),
                "{api:?} {stream} {mode:?}"
            );
            let claim = &received.result().await.claims[0];
            let has_logprobs = api != Api::Messages;
            assert_eq!(
                rig.request_json(0).to_string().contains("logprobs"),
                has_logprobs
            );
            assert_eq!(claim.confidence, has_logprobs.then(|| (-0.5_f64).exp()));
            assert_eq!(claim.shadows[&Gate::Threshold].is_some(), has_logprobs);
        }
    }
}

#[tokio::test]
async fn a_refusal_of_logprobs_pauses_asking_for_that_model_and_shape() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let mut question = without_logprobs(Api::Chat, false);
    let ask = async |question: &Value| {
        let received = rig
            .reply(Api::Chat.answer(false, OPENED))
            .send(post(Api::Chat.path(), question))
            .await;
        assert_eq!(Api::Chat.text(&received), OPENED);
    };
    rig.reply(Response::builder().status(400).body(Body::empty()).unwrap());
    ask(&question).await;
    ask(&question).await;
    let refused = question.clone();
    question["model"] = "other".into();
    ask(&question).await;
    question = refused.clone();
    question["tools"] = json!([{"type": "function"}]);
    ask(&question).await;

    let asked: Vec<_> = (0..5)
        .map(|index| rig.request_json(index)["logprobs"] == true)
        .collect();
    assert_eq!(asked, [true, false, false, true, true]);
    assert_eq!(rig.requests()[1].body(), &refused.to_string());

    let rig = Rig::new(VerifySettings {
        logprobs_pause: Duration::ZERO,
        ..settings(Mode::Observe)
    })
    .await;
    rig.reply(Response::builder().status(403).body(Body::empty()).unwrap());
    for _ in 0..2 {
        rig.reply(Api::Chat.answer(false, OPENED))
            .send(post(Api::Chat.path(), &refused))
            .await;
    }
    assert_eq!(rig.request_json(2)["logprobs"], true);
}

#[tokio::test]
async fn errors_and_other_paths_pass_through() {
    let rig = Rig::new(settings(Mode::Block)).await;
    let limited = Response::builder()
        .status(429)
        .header("retry-after", "3")
        .body("slow down".into())
        .unwrap();
    let received = rig
        .reply(limited)
        .send(post(Api::Chat.path(), &without_logprobs(Api::Chat, false)))
        .await;
    assert_eq!(
        (received.head.status.as_u16(), received.text()),
        (429, "slow down")
    );
    assert_eq!(received.head.headers["retry-after"], "3");

    for path in [
        "/v1/embeddings",
        "/v1/messages/count_tokens",
        "/v1/threads/t/messages",
    ] {
        let received = rig
            .reply(whole("[1]"))
            .send(post(path, &json!({"paidup": 1})))
            .await;
        assert_eq!(received.text(), "[1]");
        assert!(!received.head.headers.contains_key("x-paidup-turn"));
    }
    assert_eq!(rig.requests().len(), 4);
}

#[tokio::test]
async fn compressed_requests_and_replies_are_read() {
    for (mode, stream) in [Mode::Observe, Mode::Block]
        .into_iter()
        .flat_map(|mode| [(mode, false), (mode, true)])
    {
        let rig = Rig::new(settings(mode)).await;
        let question = gzip(without_logprobs(Api::Chat, stream).to_string());
        let request = Request::post(Api::Chat.path())
            .header("content-encoding", "gzip")
            .body(question.into())
            .unwrap();
        let reply = if stream {
            streamed(
                gzip(Api::Chat.events(WRONG_LENGTH).concat())
                    .chunks(9)
                    .map(<[u8]>::to_vec),
            )
        } else {
            whole(gzip(Api::Chat.body(WRONG_LENGTH).to_string()))
        };
        let received = rig
            .reply(with_header(reply, "content-encoding", "gzip"))
            .send(request)
            .await;
        assert_eq!(received.statuses().await, [Status::Refuted]);
        assert_eq!(
            Api::Chat.text(&received),
            if mode == Mode::Block {
                NOTICE
            } else {
                WRONG_LENGTH
            }
        );
        assert!(!received.head.headers.contains_key("content-encoding"));
        assert!(!rig.requests()[0].headers().contains_key("content-encoding"));
    }
}

#[tokio::test]
async fn text_is_not_delayed_and_a_hang_up_cancels_the_upstream() {
    for mode in [Mode::Observe, Mode::Annotate, Mode::Block] {
        let rig = Rig::new(settings(mode)).await;
        let (upstream, reply) = live();
        let (head, mut body) = rig
            .reply(reply)
            .start(Api::Chat.ask(true))
            .await
            .into_parts();
        upstream
            .send(chunk(
                0,
                json!({"content": format!("{OPENED} The Harbor Bridge is 4")}),
            ))
            .unwrap();
        let seen = read_until(&mut body, "1987.").await;
        assert_eq!(seen.contains("is 4"), mode != Mode::Block);
        drop(body);
        assert!(upstream.is_closed());
        rig.engine.drain().await;
        let turn = rig
            .turn(head.headers["x-paidup-turn"].to_str().unwrap())
            .await;
        assert_eq!(turn.answer, OPENED);
    }
}

#[tokio::test]
async fn a_full_queue_leaves_turns_unchecked_and_clients_unaffected() {
    let rig = Rig::new(VerifySettings {
        concurrency: 1,
        queue_turns: 1,
        ..settings(Mode::Observe)
    })
    .await;
    let mut last = None;
    for answer in ["The stall lasted 4 days.", OPENED, LENGTH] {
        let received = rig
            .reply(Api::Chat.answer(false, answer))
            .send(Api::Chat.ask(false))
            .await;
        assert_eq!(Api::Chat.text(&received), answer);
        last = Some(received);
    }
    let claim = &last.unwrap().result().await.claims[0];
    assert_eq!(
        (claim.status, claim.reason),
        (Status::Unchecked, Reason::Overloaded)
    );
}

#[tokio::test]
async fn queued_checks_start_in_arrival_order_and_can_be_waited_for() {
    let rig = Rig::new(VerifySettings {
        concurrency: 1,
        ..settings(Mode::Observe)
    })
    .await;
    let mut ids = Vec::new();
    for _ in 0..8 {
        let received = rig
            .reply(Api::Chat.answer(false, OPENED))
            .send(Api::Chat.ask(false))
            .await;
        ids.push(
            received.head.headers["x-paidup-turn"]
                .to_str()
                .unwrap()
                .to_owned(),
        );
    }
    ids.reverse();
    let mut times = Vec::new();
    for id in ids {
        times.push(rig.turn(&id).await.at);
    }
    assert!(times.iter().rev().is_sorted());
}

#[tokio::test]
async fn an_sdk_retry_is_not_a_restatement() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let mut statements = Vec::new();
    for attempt in [0, 1, 2, 0] {
        let mut request = Api::Chat.ask(false);
        request
            .headers_mut()
            .insert("x-stainless-retry-count", attempt.into());
        let result = rig
            .reply(Api::Chat.answer(false, OPENED))
            .send(request)
            .await
            .result()
            .await;
        let belief = result.claims[0].belief.clone().unwrap();
        let detail = rig
            .engine
            .ledger()
            .belief(&Tenant::default(), &belief, None, rig.engine.now())
            .await;
        statements.push(detail.unwrap().belief.statements);
    }
    assert_eq!(statements, [1, 1, 1, 2]);
}

#[tokio::test]
async fn the_scope_comes_from_a_header_or_a_conversation() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    let scope = async |header: Option<&'static str>, extra: Value| {
        let mut question = Api::Responses.question(false);
        question
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        let mut request = post(Api::Responses.path(), &question);
        header.map(|name| {
            request
                .headers_mut()
                .insert(name, "chat-4".parse().unwrap())
        });
        rig.reply(Api::Responses.answer(false, OPENED))
            .send(request)
            .await
            .result()
            .await
            .scope
    };
    assert_eq!(
        scope(Some("x-paidup-scope"), json!({"conversation": "c"})).await,
        "chat-4"
    );
    assert_eq!(
        scope(Some("x-openwebui-chat-id"), json!({})).await,
        "chat-4"
    );
    assert_eq!(scope(None, json!({"conversation": {"id": "c"}})).await, "c");
    let fresh = scope(None, json!({})).await;
    assert_eq!(
        scope(None, json!({"previous_response_id": "r1"})).await,
        fresh
    );
    assert_ne!(scope(None, json!({})).await, fresh);
}
