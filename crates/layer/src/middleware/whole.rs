//! `annotate`, `block` and `repair`, for a reply that arrives in one piece.

use http::{HeaderValue, Response, StatusCode};
use serde_json::Value;
use tower::BoxError;

use super::body::{self, Body, Buffered};
use super::exchange::{Exchange, answered};
use super::fault::{Fault, json_response};
use super::repair::{Resend, SecondTry};
use super::result::{Action, Promise};
use super::settings::Mode;
use crate::wire::{Api, Reply, add_usage, parse_object, strip_logprobs, with_field};
use crate::{Turn, TurnResult};

const ACTION_HEADER: &str = "x-paidup-action";

pub(super) async fn respond(
    exchange: Exchange,
    promise: Promise,
    response: Response<Body>,
    resend: Option<Resend>,
) -> Response<Body> {
    let (api, settings) = (exchange.api, &exchange.checker.settings);
    let (mut head, body) = response.into_parts();
    let sent = match body::buffer(body, settings.max_reply_bytes).await {
        Ok(Buffered::Whole(sent)) => sent,
        Ok(Buffered::TooLarge(body)) => {
            return unchecked(
                &exchange,
                Fault::ReplyTooLarge,
                Response::from_parts(head, body),
            );
        }
        Err(error) => return broke_off(api, &error),
    };
    let parsed = body::decode(&head.headers, sent.clone(), settings.max_reply_bytes)
        .and_then(|plain| Ok((read(api, &plain)?, plain)));
    let ((mut json, mut reply), plain) = match parsed {
        Ok(parsed) => parsed,
        Err(fault) => {
            return unchecked(
                &exchange,
                fault,
                Response::from_parts(head, body::full(sent)),
            );
        }
    };

    let (turn, results) = exchange.check(&mut reply).await;
    let result = results.first().cloned().flatten();
    if let Some(result) = &result {
        head.extensions.insert(result.clone());
    }
    promise.keep(result.clone());

    if !reply.is_edited() {
        let stripped = exchange
            .added_logprobs
            .then(|| strip_logprobs(&plain))
            .flatten();
        let mut bytes = stripped.map_or(plain, Into::into);
        if settings.mode == Mode::Annotate {
            bytes = with_field(&bytes, "paidup", &exchange.annotation(&results)).into();
        }
        return body::rewritten(head, bytes);
    }
    let mut action = Action::Blocked;
    if let (Some(resend), Some(result), 1) = (resend, &result, reply.choices.len())
        && let Some(mut second) = try_again(&exchange, resend, turn, &reply, result).await
    {
        add_usage(&mut second.0, &reply.usage);
        (json, reply) = second;
        action = if reply.is_edited() {
            Action::Blocked
        } else {
            Action::Repaired
        };
    }
    // Even a good second try loses its reasoning, which is likely to quote the draft.
    reply.drop_inline_reasoning();
    api.rewrite_reply(&mut json, &reply);
    action.count();
    head.extensions.insert(action);
    head.headers
        .insert(ACTION_HEADER, HeaderValue::from_static(action.name()));
    body::rewritten(head, json.to_string())
}

/// The model's second try, with its edits, if it gave one that could be checked.
async fn try_again(
    exchange: &Exchange,
    resend: Resend,
    turn: Turn,
    draft: &Reply,
    result: &TurnResult,
) -> Option<(Value, Reply)> {
    let limit = exchange.checker.settings.max_reply_bytes;
    let second = SecondTry::new(&exchange.checker, turn, result, "")?;
    let (head, body) = second
        .send(exchange, resend, &draft.choices.get(&0)?.text)
        .await?
        .into_parts();
    let Buffered::Whole(sent) = body::buffer(body, limit).await.ok()? else {
        return None;
    };
    let (json, mut reply) = read(
        exchange.api,
        &body::decode(&head.headers, sent, limit).ok()?,
    )
    .ok()?;
    if answered(&reply).is_empty() {
        return None;
    }
    exchange.link(&reply);
    exchange
        .judge(&second.turn, &mut reply, true)
        .await
        .pop()??;
    Some((json, reply))
}

pub(super) fn read(api: &dyn Api, body: &[u8]) -> Result<(Value, Reply), Fault> {
    let json = parse_object(body).ok_or(Fault::ReplyUnreadable)?;
    let reply = api.read_reply(&json).ok_or(Fault::ReplyUnreadable)?;
    Ok((json, reply))
}

/// Applies the failure policy to a reply that cannot be read.
pub(super) fn unchecked(
    exchange: &Exchange,
    fault: Fault,
    mut response: Response<Body>,
) -> Response<Body> {
    fault.count();
    if exchange.checker.settings.fails_closed() {
        return fault.refusal(exchange.api);
    }
    response
        .headers_mut()
        .insert("x-paidup-unchecked", HeaderValue::from_static(fault.code()));
    response
}

pub(super) fn broke_off(api: &dyn Api, error: &BoxError) -> Response<Body> {
    let status = StatusCode::BAD_GATEWAY;
    json_response(
        status,
        &api.error(
            status,
            "upstream_failed",
            &format!("the upstream's reply broke off: {error}"),
        ),
    )
}
