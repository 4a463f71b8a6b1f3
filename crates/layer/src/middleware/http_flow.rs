//! The way of an HTTP request: read it, pass it on, and hand the reply to the mode.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use tower::{Service, ServiceExt};

use super::body::{self, Body, Buffered};
use super::checker::Checker;
use super::exchange::{Exchange, SCOPE_HEADER};
use super::fault::{Fault, json_response};
use super::repair::Resend;
use super::result::PendingResult;
use super::settings::Mode;
use super::{observe, stream, whole};
use crate::wire::{Api, Fields};

/// The response header that names the turn.
const TURN_HEADER: &str = "x-paidup-turn";

/// A request for logprobs on the client's behalf.
struct Enriched {
    body: Bytes,
    shape: u64,
}

enum Unprepared {
    /// The body as it came, for the failure policy to deal with.
    Unreadable(Fault, Body),
    Invalid(String),
}

/// `inner` must be ready.
pub(super) async fn call<S>(
    checker: Arc<Checker>,
    api: &'static dyn Api,
    mut inner: S,
    request: Request<Body>,
) -> Result<Response<Body>, S::Error>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send, Error: Send>
        + Send
        + 'static,
{
    metrics::counter!("paidup_proxy_requests_total", "api" => api.name()).increment(1);
    let (mut head, body) = request.into_parts();
    let (mut exchange, enriched) = match prepare(&checker, api, &head, body).await {
        Ok(prepared) => prepared,
        Err(Unprepared::Invalid(message)) => {
            let status = StatusCode::BAD_REQUEST;
            return Ok(json_response(
                status,
                &api.error(status, "invalid_request", &message),
            ));
        }
        Err(Unprepared::Unreadable(fault, body)) => {
            fault.count();
            if checker.settings.fails_closed() {
                return Ok(fault.refusal(api));
            }
            return inner.call(Request::from_parts(head, body)).await;
        }
    };
    body::forget_body(&mut head.headers);
    head.headers.remove(SCOPE_HEADER);
    head.headers
        .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let repair_head = (checker.settings.mode == Mode::Repair).then(|| head.clone());

    let response = send(&mut inner, head, &mut exchange, enriched).await?;
    if !response.status().is_success() {
        return Ok(response);
    }
    let resend = repair_head.map(|head| resend(inner, head));
    Ok(respond(exchange, response, resend).await)
}

/// Reads only the request's top level: the rest can wait until there is an answer to check.
async fn prepare(
    checker: &Arc<Checker>,
    api: &'static dyn Api,
    head: &Parts,
    body: Body,
) -> Result<(Exchange, Option<Enriched>), Unprepared> {
    let limit = checker.settings.max_request_bytes;
    let sent = match body::buffer(body, limit).await {
        Ok(Buffered::Whole(sent)) => sent,
        Ok(Buffered::TooLarge(body)) => {
            return Err(Unprepared::Unreadable(Fault::RequestTooLarge, body));
        }
        Err(error) => {
            return Err(Unprepared::Invalid(format!(
                "the request's body broke off: {error}"
            )));
        }
    };
    let unreadable = |fault| Unprepared::Unreadable(fault, body::full(sent.clone()));
    let plain = body::decode(&head.headers, sent.clone(), limit).map_err(|fault| {
        unreadable(if fault == Fault::ReplyTooLarge {
            Fault::RequestTooLarge
        } else {
            Fault::RequestUnreadable
        })
    })?;
    let mut fields = Fields::parse(&plain).map_err(|_| unreadable(Fault::RequestUnreadable))?;
    let declared = fields.take_declared().transpose();
    let declared = declared
        .map_err(|error| Unprepared::Invalid(format!("the `paidup` field is invalid: {error}")))?;

    let body = if declared.is_some() {
        fields.to_bytes()
    } else {
        plain.clone()
    };
    let exchange = Exchange::new(
        Arc::clone(checker),
        api,
        head,
        body,
        &fields,
        declared.unwrap_or_default(),
    )
    .map_err(|error| Unprepared::Invalid(error.to_string()))?;

    let shape = checker
        .memory
        .key((&exchange.tenant, head.uri.path(), fields.shape()));
    let asks = checker.settings.logprobs
        && !checker
            .memory
            .refuses_logprobs(shape, checker.settings.logprobs_pause)
        && api.ask_for_logprobs(&mut fields);
    Ok((
        exchange,
        asks.then(|| Enriched {
            body: fields.to_bytes(),
            shape,
        }),
    ))
}

/// Asking for logprobs can break a request that works, so a refusal is answered with the original.
async fn send<S>(
    inner: &mut S,
    head: Parts,
    exchange: &mut Exchange,
    enriched: Option<Enriched>,
) -> Result<Response<Body>, S::Error>
where
    S: Service<Request<Body>, Response = Response<Body>>,
{
    let Some(Enriched { body, shape }) = enriched else {
        return inner.call(request(head, exchange.body.clone())).await;
    };
    let response = inner.call(request(head.clone(), body)).await?;
    if !matches!(response.status().as_u16(), 400 | 403 | 422 | 500 | 501) {
        exchange.added_logprobs = true;
        return Ok(response);
    }
    drop(response);
    let inner = inner.ready().await?;
    let response = inner.call(request(head, exchange.body.clone())).await?;
    if response.status().is_success() {
        exchange.checker.memory.note_refusal(shape);
        metrics::counter!("paidup_proxy_logprob_refusals_total").increment(1);
        tracing::info!(
            api = exchange.api.name(),
            "the upstream refused logprobs; not asking for a while"
        );
    }
    Ok(response)
}

fn request(mut head: Parts, body: Bytes) -> Request<Body> {
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    Request::from_parts(head, body::full(body))
}

fn resend<S>(inner: S, mut head: Parts) -> Resend
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send, Error: Send>
        + Send
        + 'static,
{
    // The key belongs to the first request; reused, it would replay the first answer.
    head.headers.remove("idempotency-key");
    Box::new(move |body| {
        let response = inner.oneshot(request(head, body));
        async {
            response
                .await
                .ok()
                .filter(|response| response.status().is_success())
        }
        .boxed()
    })
}

async fn respond(
    exchange: Exchange,
    mut response: Response<Body>,
    resend: Option<Resend>,
) -> Response<Body> {
    let announcement = exchange
        .checker
        .engine
        .announce(&exchange.tenant, &exchange.id);
    let (promise, pending) = PendingResult::new(announcement);
    response.extensions_mut().insert(pending);
    if let Ok(id) = HeaderValue::from_str(&exchange.id) {
        response.headers_mut().insert(TURN_HEADER, id);
    }
    let streams = is_stream(response.headers(), exchange.wants_stream);
    match exchange.checker.settings.mode {
        Mode::Observe => observe::respond(exchange, promise, response, streams).await,
        _ if streams => stream::respond(exchange, promise, response, resend),
        _ => whole::respond(exchange, promise, response, resend).await,
    }
}

fn is_stream(headers: &HeaderMap, wanted: bool) -> bool {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    content_type.starts_with("text/event-stream") || (wanted && !content_type.contains("json"))
}
