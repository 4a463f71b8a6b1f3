//! The layer for a service's own request and response types.

use std::sync::Arc;

use http::Extensions;
use paidup_ledger::Tenant;
use tower::{Service, ServiceExt};

use super::checker::Checker;
use super::repair::SecondTry;
use super::result::{Action, PendingResult};
use super::settings::Mode;
use crate::wire::render;
use crate::{Turn, TurnResult};

/// Makes a second request from the model's draft and what to tell it about that draft.
pub type FollowUp<Request> = Box<dyn FnOnce(&str, &str) -> Request + Send>;

/// Tells the layer where the turn is in a service's own types.
pub trait Extractor<Request, Response>: Send + Sync + 'static {
    /// What the request says of the turn, such as its question and scope. `None` skips the check.
    fn turn(&self, request: &Request) -> Option<Turn>;

    /// The answer, which `block` edits in place. `None` skips the check.
    fn answer<'a>(&self, response: &'a mut Response) -> Option<&'a mut String>;

    /// Where the result goes.
    fn extensions<'a>(&self, response: &'a mut Response) -> &'a mut Extensions;

    /// Adds what only the response knows, such as the passages that were retrieved.
    fn complete(&self, _turn: &mut Turn, _response: &Response) {}

    /// The tenant that asks.
    fn tenant(&self, _request: &Request) -> Tenant {
        Tenant::default()
    }

    /// How to ask again, for `repair`. Without it, `repair` acts as `block`.
    fn follow_up(&self, _request: &Request) -> Option<FollowUp<Request>> {
        None
    }
}

/// What a mode made of one turn.
pub struct Review {
    /// The result, unless the mode is `observe` or the check failed.
    pub result: Option<TurnResult>,
    /// The result, in any mode.
    pub pending: PendingResult,
    /// What the client should get in place of the answer.
    pub replacement: Option<String>,
}

pub(super) async fn review(checker: &Checker, tenant: &Tenant, turn: Turn, closed: bool) -> Review {
    let announcement = turn
        .id
        .as_ref()
        .and_then(|id| checker.engine.announce(tenant, id));
    let (promise, pending) = PendingResult::new(announcement);
    if checker.settings.mode == Mode::Observe {
        let texts = turn
            .evidence
            .iter()
            .map(|passage| &passage.text)
            .chain(&turn.samples)
            .chain([&turn.answer]);
        let bytes = texts.map(String::len).sum::<usize>() + size_of_val(turn.logprobs.as_slice());
        checker.observe(tenant.clone(), bytes, promise, move || vec![turn]);
        return Review {
            result: None,
            pending,
            replacement: None,
        };
    }
    let answer = turn.answer.clone();
    let verdict = checker.judge(tenant, turn, closed).await;
    promise.keep(verdict.result.clone());
    let replacement =
        (!verdict.edits.is_empty()).then(|| render(&answer, &verdict.edits, 0..answer.len()));
    Review {
        result: verdict.result,
        pending,
        replacement,
    }
}

/// `inner` must be ready.
pub(super) async fn call<S, X, Request>(
    checker: Arc<Checker>,
    extractor: Arc<X>,
    mut inner: S,
    request: Request,
) -> Result<S::Response, S::Error>
where
    S: Service<Request>,
    X: Extractor<Request, S::Response>,
{
    let Some(turn) = extractor.turn(&request) else {
        return inner.call(request).await;
    };
    let tenant = extractor.tenant(&request);
    let follow_up = (checker.settings.mode == Mode::Repair)
        .then(|| extractor.follow_up(&request))
        .flatten();
    let finished = |turn: Turn, response: &mut S::Response| {
        let answer = extractor
            .answer(response)
            .filter(|answer| !answer.trim().is_empty())?
            .clone();
        let mut turn = Turn { answer, ..turn };
        extractor.complete(&mut turn, response);
        Some(turn)
    };

    let mut response = inner.call(request).await?;
    let Some(answered) = finished(turn.clone(), &mut response) else {
        return Ok(response);
    };
    let draft = answered.answer.clone();
    let Review {
        result,
        pending,
        mut replacement,
    } = review(&checker, &tenant, answered, checker.settings.fails_closed()).await;
    let mut action = replacement.is_some().then_some(Action::Blocked);

    if let (Some(follow_up), Some(result)) = (follow_up, &result)
        && let Some(second) = SecondTry::new(&checker, turn, result, "")
    {
        let retried = inner
            .oneshot(follow_up(&draft, &second.instruction))
            .await
            .ok();
        if let Some(mut retried) = retried
            && let Some(turn) = finished(second.turn, &mut retried)
        {
            let second = review(&checker, &tenant, turn, true).await;
            if second.result.is_some() {
                (response, replacement) = (retried, second.replacement);
                action = Some(if replacement.is_some() {
                    Action::Blocked
                } else {
                    Action::Repaired
                });
            }
        }
    }

    if let (Some(replacement), Some(answer)) = (replacement, extractor.answer(&mut response)) {
        *answer = replacement;
    }
    let extensions = extractor.extensions(&mut response);
    extensions.insert(pending);
    if let Some(result) = result {
        extensions.insert(result);
    }
    if let Some(action) = action {
        action.count();
        extensions.insert(action);
    }
    Ok(response)
}
