//! `annotate`, `block` and `repair`, for a streamed reply.

use std::sync::Arc;

use http::Response;

use super::body::{self, Body, Client, Events, Stop};
use super::checker::located;
use super::draft::Draft;
use super::exchange::Exchange;
use super::fault::Fault;
use super::observe::{Seen, without_logprobs};
use super::outbox::Outbox;
use super::repair::{Resend, SecondTry};
use super::result::{Action, Promise};
use super::settings::Mode;
use super::whole;
use crate::wire::{Edit, Event, Inflater, Kind, Reply, render, with_field};

pub(super) fn respond(
    exchange: Exchange,
    promise: Promise,
    response: Response<Body>,
    resend: Option<Resend>,
) -> Response<Body> {
    let limit = exchange.checker.settings.max_reply_bytes;
    let Some(inflater) = Inflater::new(response.headers(), limit) else {
        return whole::unchecked(&exchange, Fault::ReplyUnreadable, response);
    };
    let (mut head, body) = response.into_parts();
    body::forget_body(&mut head.headers);
    let mut events = Events::new(body, inflater, limit);
    let exchange = Arc::new(exchange);
    let body = body::generated(move |client| async move {
        let edited = if exchange.checker.settings.mode == Mode::Annotate {
            annotate(&exchange, &promise, &mut events, &client).await;
            false
        } else {
            hold(&exchange, &promise, &mut events, &client, resend).await
        };
        match events.stop.take() {
            Some(Stop::Broken(error)) => client.fail(error).await,
            Some(Stop::Fault(fault)) => {
                fault.count();
                // What follows may repeat the withheld words.
                if edited || exchange.checker.settings.fails_closed() {
                    client
                        .send(Event::new(&fault.as_json(exchange.api)).0)
                        .await;
                } else {
                    events.pass_rest(&client).await;
                }
            }
            Some(Stop::Finished) | None => {}
        }
    });
    Response::from_parts(head, body)
}

/// Passes the text on at once, and holds only the closing events, the last of which gets the result.
/// An event of our own would break the SDKs' stream helpers.
async fn annotate(
    exchange: &Arc<Exchange>,
    promise: &Promise,
    events: &mut Events,
    client: &Client,
) {
    let mut seen = Seen {
        exchange: Arc::clone(exchange),
        reply: Reply::default(),
    };
    let mut closing: Vec<Event> = Vec::new();
    while let Some(event) = events.next().await {
        let kind = seen.reply.read(exchange.api, &event);
        closing.push(if exchange.added_logprobs {
            without_logprobs(event)
        } else {
            event
        });
        if matches!(kind, Kind::Text { .. }) || (kind != Kind::Closing && closing.len() == 1) {
            for event in closing.drain(..) {
                client.send(event.0).await;
            }
        }
    }
    let mut reply = std::mem::take(&mut seen.reply);
    if reply.has_gaps {
        Fault::ReplyUnreadable.count();
    }
    let (_, results) = exchange.check(&mut reply).await;
    if let Some(last) = closing
        .iter_mut()
        .rfind(|event| event.data().starts_with(b"{"))
    {
        *last = last.with_data(&with_field(
            &last.data(),
            "paidup",
            &exchange.annotation(&results),
        ));
    }
    promise.keep(results.into_iter().next().flatten());
    for event in closing {
        client.send(event.0).await;
    }
}

/// Releases each sentence once it has been checked. Returns whether anything was withheld.
async fn hold(
    exchange: &Exchange,
    promise: &Promise,
    events: &mut Events,
    client: &Client,
    resend: Option<Resend>,
) -> bool {
    let mut draft = Draft::new(exchange, None, exchange.checker.settings.fails_closed());
    let mut outbox = Outbox::new(exchange);
    // A repair replaces everything from the first withheld claim on, so that must stay unsent.
    let repairs = resend.is_some();
    let repair_point = |draft: &Draft| {
        draft.reply.choices[&0]
            .edits
            .first()
            .map(|edit| edit.bytes.start)
            .filter(|_| repairs)
    };
    let mut point = None;
    while let Some(pieces) = draft.read(events).await {
        outbox.hold(pieces);
        if point.is_none() {
            draft.check_settled().await;
            point = repair_point(&draft);
            outbox.release(&draft.reply, point.unwrap_or(draft.checked));
            client.send(outbox.take()).await;
        }
    }
    draft.check_rest().await;
    promise.keep(draft.result.clone());

    let mut action = Action::Blocked;
    if let (Some(point), Some(Stop::Finished), 1) = (
        repair_point(&draft),
        &events.stop,
        draft.reply.choices.len(),
    ) && let Some(resend) = resend
    {
        outbox.release(&draft.reply, point);
        client.send(outbox.take()).await;
        action = repair(exchange, &mut draft, &mut outbox, client, resend)
            .await
            .unwrap_or(action);
    }
    let edited = draft.reply.is_edited();
    if edited {
        action.count();
        draft.reply.drop_inline_reasoning();
    }
    outbox.release_all(&draft.reply);
    client.send(outbox.take()).await;
    edited
}

/// Streams a second try in place of the rest of the draft, whose own events then close the reply.
/// `None` if nothing came of it.
async fn repair(
    exchange: &Exchange,
    draft: &mut Draft<'_>,
    outbox: &mut Outbox<'_>,
    client: &Client,
    resend: Resend,
) -> Option<Action> {
    let settings = &exchange.checker.settings;
    let (model_event, unsent) = outbox.next_text()?;
    let sent = &draft.text()[..unsent.start];
    let second = SecondTry::new(
        &exchange.checker,
        draft.turn.clone()?,
        draft.result.as_ref()?,
        sent,
    )?;
    let (head, body) = second
        .send(exchange, resend, draft.text())
        .await?
        .into_parts();
    let mut events = Events::new(
        body,
        Inflater::new(&head.headers, settings.max_reply_bytes)?,
        settings.max_reply_bytes,
    );

    let mut retry = Draft::new(exchange, Some(second.turn), true);
    let mut continuation = String::new();
    let mut released = 0;
    let mut action = Action::Blocked;
    let mut streaming = true;
    while streaming {
        streaming = retry.read(&mut events).await.is_some();
        if streaming {
            retry.check_settled().await;
        } else if retry.reply.finished {
            retry.check_rest().await;
            if !retry.reply.is_edited() {
                action = Action::Repaired;
            }
            // Its reasoning is likely to quote the draft.
            retry.reply.drop_inline_reasoning();
        }
        let choice = &retry.reply.choices[&0];
        let checked = choice.text[..retry.checked].trim_end().len();
        if continuation.is_empty() {
            released = released.max(repeated_len(&retry, sent)).min(checked);
        }
        let text = render(&choice.text, &choice.edits, released..checked);
        let text = if continuation.is_empty() {
            text.trim_start()
        } else {
            &text
        };
        released = checked;
        outbox.send_text(&model_event, text, false);
        continuation.push_str(text);
        client.send(outbox.take()).await;
    }
    outbox.extra_usage = retry.reply.usage.take();
    if continuation.is_empty() {
        return None;
    }
    if !retry.reply.finished {
        let notice = format!(" {}", settings.notice);
        outbox.send_text(&model_event, &notice, false);
        continuation.push_str(&notice);
    }
    let edit = Edit {
        bytes: unsent.start..draft.text().len(),
        text: continuation,
    };
    draft.reply.choice(0).edits = vec![edit];
    outbox.drop_text();
    Some(action)
}

/// Told to continue, a model often starts again. This is how much of it the client has seen.
fn repeated_len(retry: &Draft, sent: &str) -> usize {
    let Some(result) = &retry.result else {
        return 0;
    };
    let repeats =
        located(retry.text(), result).take_while(|(claim, _)| sent.contains(&*claim.text));
    repeats.last().map_or(0, |(_, bytes)| bytes.end)
}
