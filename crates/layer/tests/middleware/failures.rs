use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::Request;
use paidup_layer::ledger::LedgerError;
use paidup_layer::ledger::store::{Job, MemoryStore, Store, StoreError};
use paidup_layer::middleware::{FailurePolicy, Fence};
use paidup_layer::{
    Engine, Mode, Origin, Passage, Query, RetrieveError, Retriever, Status, VerifySettings,
    async_trait,
};
use serde_json::json;

use crate::harness::*;
use crate::script::*;

const POLICIES: [FailurePolicy; 2] = [FailurePolicy::Open, FailurePolicy::Closed];

fn blocking(on_failure: FailurePolicy) -> VerifySettings {
    VerifySettings {
        on_failure,
        ..settings(Mode::Block)
    }
}

#[derive(Default)]
struct BreakableStore {
    store: MemoryStore,
    broken: AtomicBool,
}

#[async_trait]
impl Store for BreakableStore {
    async fn write(&self, tenant: &str, job: Job) -> Result<(), LedgerError> {
        if self.broken.load(Ordering::Relaxed) {
            return Err(StoreError::Unavailable("disk full".into()).into());
        }
        self.store.write(tenant, job).await
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        self.store.read(job).await
    }
}

struct DeadRetriever;

#[async_trait]
impl Retriever for DeadRetriever {
    async fn retrieve(&self, _query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        Err(RetrieveError::Transient("down".into()))
    }
}

async fn broken_store() -> Engine {
    let store = Arc::new(BreakableStore::default());
    let engine = Engine::builder(Arc::new(Digits))
        .store(store.clone())
        .build()
        .await
        .unwrap();
    store.broken.store(true, Ordering::Relaxed);
    engine
}

#[tokio::test]
async fn a_failed_verifier_or_retriever_follows_the_policy_and_never_pays() {
    for (doubtful, status) in [
        ("The outage lasted 3 days.", Status::Unchecked),
        ("Penguins nest under the tower.", Status::Unpaid),
    ] {
        for (policy, (api, stream)) in POLICIES
            .into_iter()
            .flat_map(|policy| variants().map(move |variant| (policy, variant)))
        {
            let engine = Engine::builder(Arc::new(Digits))
                .retriever(Arc::new(DeadRetriever))
                .build()
                .await
                .unwrap();
            let rig = Rig::on(engine, blocking(policy));
            let received = rig
                .reply(api.answer(stream, &format!("{OPENED} {doubtful}")))
                .send(api.ask(stream))
                .await;
            let shown = if policy == FailurePolicy::Open {
                doubtful
            } else {
                NOTICE
            };
            assert_eq!(api.text(&received), format!("{OPENED} {shown}"));
            assert_eq!(received.statuses().await, [Status::Paid, status]);
        }
    }
}

#[tokio::test]
async fn a_failed_store_or_a_late_check_follows_the_policy() {
    for (policy, stream) in POLICIES
        .into_iter()
        .flat_map(|policy| [(policy, false), (policy, true)])
    {
        for (engine, answer) in [
            (broken_store().await, OPENED),
            (engine().await, "The stall lasted 4 days."),
        ] {
            let rig = Rig::on(
                engine,
                VerifySettings {
                    deadline: Duration::from_millis(20),
                    ..blocking(policy)
                },
            );
            let received = rig
                .reply(Api::Chat.answer(stream, answer))
                .send(Api::Chat.ask(stream))
                .await;
            assert_eq!(
                Api::Chat.text(&received),
                if policy == FailurePolicy::Open {
                    answer
                } else {
                    NOTICE
                }
            );
        }
    }
}

#[tokio::test]
async fn annotate_says_when_it_has_no_result() {
    let rig = Rig::on(broken_store().await, settings(Mode::Annotate));
    let received = rig
        .reply(Api::Chat.answer(false, OPENED))
        .send(Api::Chat.ask(false))
        .await;
    assert_eq!(Api::Chat.text(&received), OPENED);
    assert!(received.json()["paidup"]["error"].is_string());
}

#[tokio::test]
async fn what_is_too_large_passes_whole_or_is_refused() {
    for (api, stream) in variants() {
        for limits in [(100, 1 << 20), (1 << 20, 100)] {
            let limited = |policy| VerifySettings {
                max_request_bytes: limits.0,
                max_reply_bytes: limits.1,
                ..blocking(policy)
            };
            let rig = Rig::new(limited(FailurePolicy::Open)).await;
            let received = rig
                .reply(api.answer(stream, WRONG_LENGTH))
                .send(api.ask(stream))
                .await;
            assert_eq!(api.text(&received), WRONG_LENGTH);
            assert_eq!(rig.request_json(0), api.question(stream));

            let rig = Rig::new(limited(FailurePolicy::Closed)).await;
            let received = rig
                .reply(api.answer(stream, WRONG_LENGTH))
                .send(api.ask(stream))
                .await;
            let error = received.documents().pop().unwrap();
            assert!(
                error["error"]["message"]
                    .as_str()
                    .unwrap()
                    .contains("is larger than"),
                "{error}"
            );
            assert!(api.text(&received).is_empty());
        }
    }
}

#[tokio::test]
async fn a_body_that_inflates_past_the_limit_is_refused() {
    let rig = Rig::new(VerifySettings {
        max_request_bytes: 10_000,
        ..blocking(FailurePolicy::Closed)
    })
    .await;
    let body = gzip(json!({"input": " ".repeat(200_000)}).to_string());
    let request = Request::post(Api::Responses.path())
        .header("content-encoding", "gzip")
        .body(body.into())
        .unwrap();
    assert_eq!(rig.send(request).await.head.status, 413);
}

#[tokio::test]
async fn what_cannot_be_read_passes_or_is_refused() {
    let replies = || {
        [
            whole("<html>"),
            whole(json!({"id": "r", "status": "queued", "output": []}).to_string()),
            with_header(whole("{}"), "content-encoding", "br"),
        ]
    };
    let (open, closed) = (
        Rig::new(blocking(FailurePolicy::Open)).await,
        Rig::new(blocking(FailurePolicy::Closed)).await,
    );
    for (first, second) in replies().into_iter().zip(replies()) {
        let passed = open.reply(first).send(Api::Responses.ask(false)).await;
        assert_eq!(
            passed.head.headers["x-paidup-unchecked"],
            "reply_unreadable"
        );
        let refused = closed.reply(second).send(Api::Responses.ask(false)).await;
        assert_eq!(
            (
                refused.head.status.as_u16(),
                &refused.json()["error"]["code"]
            ),
            (502, &json!("reply_unreadable"))
        );
        assert_eq!(refused.head.headers["x-should-retry"], "false");
    }
}

#[tokio::test]
async fn a_bad_declaration_is_an_error_in_the_providers_shape() {
    let rig = Rig::new(settings(Mode::Observe)).await;
    for (declared, cause) in [
        (json!({"evidense": []}), "evidense"),
        (json!({"evidence": [7]}), "a passage"),
        (json!({"scope": ""}), "scope"),
    ] {
        let received = rig
            .send(post(Api::Messages.path(), &json!({"paidup": declared})))
            .await;
        assert_eq!(
            (received.head.status.as_u16(), &received.json()["type"]),
            (400, &json!("error"))
        );
        assert!(received.text().contains(cause), "{}", received.text());
    }
}

#[test]
fn every_mistake_in_the_settings_is_named() {
    let settings = VerifySettings {
        act_on: vec![Status::Paid],
        concurrency: 0,
        origins: [("search".to_owned(), Origin::Source)].into(),
        fences: vec![Fence {
            name: "kb".into(),
            open: "(".into(),
            ..Fence::default()
        }],
        ..VerifySettings::default()
    };
    let mistakes = settings.validate().unwrap_err().to_string();
    for name in ["`act_on`", "`concurrency`", "`search`", "fence `kb`"] {
        assert!(mistakes.contains(name), "{mistakes}");
    }
}

#[tokio::test]
async fn what_is_no_event_passes_in_a_stream_or_is_dropped() {
    for junk in [
        format!("data: {WRONG_LENGTH}\n\n"),
        Api::Chat.body(WRONG_LENGTH).to_string(),
    ] {
        for policy in POLICIES {
            let rig = Rig::new(blocking(policy)).await;
            let received = rig
                .reply(streamed([junk.clone()]))
                .send(Api::Chat.ask(true))
                .await;
            assert_eq!(
                received.text().contains("999"),
                policy == FailurePolicy::Open
            );
        }
    }
}
