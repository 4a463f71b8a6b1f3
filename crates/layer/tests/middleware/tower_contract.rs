use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use axum::Router;
use axum::routing;
use futures_util::FutureExt;
use http::{Extensions, Request, Response};
use paidup_layer::middleware::{Action, Body, Extractor, FollowUp, PendingResult};
use paidup_layer::{Mode, Status, Tenant, Turn, TurnResult, VerifyLayer};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::harness::*;
use crate::script::*;

#[derive(Debug, PartialEq)]
struct Refused;

/// Ready once opened, and then only the instance that was polled.
struct Gated {
    open: Arc<AtomicBool>,
    polled: bool,
}

impl Clone for Gated {
    fn clone(&self) -> Self {
        Self {
            open: self.open.clone(),
            polled: false,
        }
    }
}

impl Service<Request<Body>> for Gated {
    type Response = Response<Body>;
    type Error = Refused;
    type Future = std::future::Ready<Result<Response<Body>, Refused>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Refused>> {
        self.polled = self.open.load(Ordering::Relaxed);
        if self.polled {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    fn call(&mut self, _: Request<Body>) -> Self::Future {
        assert!(self.polled, "called without poll_ready");
        std::future::ready(Err(Refused))
    }
}

#[tokio::test]
async fn readiness_and_errors_are_the_inner_services() {
    let open = Arc::new(AtomicBool::new(false));
    let mut service = VerifyLayer::new(engine().await, Mode::Block).layer(Gated {
        open: open.clone(),
        polled: false,
    });
    assert!(
        ServiceExt::<Request<Body>>::ready(&mut service)
            .now_or_never()
            .is_none()
    );
    open.store(true, Ordering::Relaxed);
    assert_eq!(
        service.oneshot(Api::Chat.ask(false)).await.unwrap_err(),
        Refused
    );
}

#[tokio::test]
async fn it_wraps_a_router_and_takes_the_tenant_from_the_request() {
    let engine = engine().await;
    let router = Router::new()
        .route(
            Api::Chat.path(),
            routing::post(async || Api::Chat.answer(false, WRONG_LENGTH)),
        )
        .layer(VerifyLayer::new(engine.clone(), Mode::Block));
    let tenant = Tenant::new("acme").unwrap();
    let mut request = Api::Chat.ask(false);
    request.extensions_mut().insert(tenant.clone());
    let response = router.oneshot(request).await.unwrap();

    assert_eq!(response.extensions().get(), Some(&Action::Blocked));
    let id = &response.extensions().get::<TurnResult>().unwrap().id;
    assert!(
        engine
            .ledger()
            .turn(&tenant, id, engine.now())
            .await
            .is_ok()
    );
    assert!(
        engine
            .ledger()
            .turn(&Tenant::default(), id, engine.now())
            .await
            .is_err()
    );
}

struct Texts;

impl Extractor<String, Response<String>> for Texts {
    fn turn(&self, question: &String) -> Option<Turn> {
        Some(Turn {
            question: Some(question.clone()),
            evidence: vec![LENGTH.into()],
            ..Turn::default()
        })
    }

    fn answer<'a>(&self, response: &'a mut Response<String>) -> Option<&'a mut String> {
        Some(response.body_mut())
    }

    fn extensions<'a>(&self, response: &'a mut Response<String>) -> &'a mut Extensions {
        response.extensions_mut()
    }

    fn follow_up(&self, _: &String) -> Option<FollowUp<String>> {
        Some(Box::new(|_draft, instruction| instruction.to_owned()))
    }
}

#[tokio::test]
async fn an_extractor_brings_every_mode_to_a_services_own_types() {
    let model = service_fn(async |prompt: String| {
        Ok::<_, Infallible>(Response::new(
            if prompt.contains(LENGTH) {
                LENGTH
            } else {
                WRONG_LENGTH
            }
            .to_owned(),
        ))
    });
    for (mode, answer, action) in [
        (Mode::Observe, WRONG_LENGTH, None),
        (Mode::Annotate, WRONG_LENGTH, None),
        (Mode::Block, NOTICE, Some(Action::Blocked)),
        (Mode::Repair, LENGTH, Some(Action::Repaired)),
    ] {
        let layer = VerifyLayer::with_settings(engine().await, settings(mode))
            .unwrap()
            .extractor(Texts);
        let response = layer
            .layer(model)
            .oneshot(QUESTION.to_owned())
            .await
            .unwrap();
        assert_eq!(
            (
                response.body().as_str(),
                response.extensions().get().copied()
            ),
            (answer, action)
        );
        assert_eq!(
            response.extensions().get::<TurnResult>().is_some(),
            mode != Mode::Observe
        );
        let pending = response
            .extensions()
            .get::<PendingResult>()
            .unwrap()
            .clone();
        assert_eq!(
            pending.get().await.unwrap().claims[0].status,
            Status::Refuted
        );
    }
}
