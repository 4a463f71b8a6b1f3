//! `observe`: the reply passes through, and a copy is checked afterwards.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::{Frame, SizeHint};
use paidup_attribution::settled_len;
use tokio::runtime::Handle;
use tower::BoxError;

use super::body::{self, Body, Buffered};
use super::exchange::{Exchange, answered, choice_turn};
use super::fault::Fault;
use super::result::{PendingResult, Promise};
use super::whole;
use crate::Turn;
use crate::wire::{Event, EventDecoder, Inflater, Reply, strip_logprobs};

pub(super) async fn respond(
    exchange: Exchange,
    promise: Promise,
    response: Response<Body>,
    streams: bool,
) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let limit = exchange.checker.settings.max_reply_bytes;
    let Some(inflater) = Inflater::new(&head.headers, limit) else {
        Fault::ReplyUnreadable.count();
        return Response::from_parts(head, body);
    };
    let (api, strips) = (exchange.api, exchange.added_logprobs);
    let mut recording = Recording {
        exchange,
        promise,
        inflater,
        streams,
        bytes: Vec::new(),
        broke_off: false,
    };

    if strips && !streams {
        let sent = match body::buffer(body, limit).await {
            Ok(Buffered::Whole(sent)) => sent,
            Ok(Buffered::TooLarge(body)) => {
                Fault::ReplyTooLarge.count();
                return Response::from_parts(head, body);
            }
            Err(error) => return whole::broke_off(api, &error),
        };
        let plain = body::decode(&head.headers, sent.clone(), limit).ok();
        recording.bytes = sent.to_vec();
        recording.submit();
        return match plain.as_deref().and_then(strip_logprobs) {
            Some(stripped) => body::rewritten(head, stripped),
            None => Response::from_parts(head, body::full(sent)),
        };
    }
    let stripper = strips
        .then(|| Stripper::new(&mut head.headers, limit))
        .flatten();
    Response::from_parts(
        head,
        Body::new(Observed {
            body,
            recording: Some(recording),
            stripper,
        }),
    )
}

/// A copy of a reply, as the upstream sent it.
struct Recording {
    exchange: Exchange,
    promise: Promise,
    inflater: Inflater,
    streams: bool,
    bytes: Vec<u8>,
    broke_off: bool,
}

impl Recording {
    fn submit(self) {
        let Self {
            exchange,
            promise,
            mut inflater,
            streams,
            bytes,
            broke_off,
        } = self;
        let checker = Arc::clone(&exchange.checker);
        checker.observe(
            exchange.tenant.clone(),
            exchange.size() + bytes.capacity(),
            promise,
            move || {
                let reply = inflater
                    .inflate(bytes.into())
                    .map_err(Fault::from)
                    .and_then(|plain| {
                        if streams {
                            Ok(Reply::from_stream(exchange.api, &plain))
                        } else {
                            whole::read(exchange.api, &plain).map(|(_, reply)| reply)
                        }
                    });
                reply
                    .map_err(Fault::count)
                    .map(|reply| turns(&exchange, reply, broke_off))
                    .unwrap_or_default()
            },
        );
    }
}

fn turns(exchange: &Exchange, mut reply: Reply, broke_off: bool) -> Vec<Turn> {
    if reply.has_gaps {
        Fault::ReplyUnreadable.count();
    }
    // Half a sentence is not something that the model claimed.
    if broke_off && !reply.finished {
        reply
            .choices
            .values_mut()
            .for_each(|choice| choice.text.truncate(settled_len(&choice.text)));
    }
    let answered = answered(&reply);
    if answered.is_empty() {
        exchange.link(&reply);
        return Vec::new();
    }
    let turn = exchange.turn(&reply);
    answered
        .into_iter()
        .map(|index| choice_turn(&turn, &reply, index))
        .collect()
}

/// The part of a stream that a client has been sent. If the client hangs up, it is still checked.
pub(super) struct Seen {
    pub(super) exchange: Arc<Exchange>,
    pub(super) reply: Reply,
}

impl Drop for Seen {
    fn drop(&mut self) {
        let (exchange, reply) = (Arc::clone(&self.exchange), std::mem::take(&mut self.reply));
        if !reply.choices.is_empty() && Handle::try_current().is_ok() {
            let (checker, tenant) = (&self.exchange.checker, exchange.tenant.clone());
            let (promise, _) = PendingResult::new(None);
            checker.observe(tenant, exchange.size(), promise, move || {
                turns(&exchange, reply, true)
            });
        }
    }
}

/// Takes logprobs out of a stream, an event at a time.
struct Stripper {
    inflater: Inflater,
    decoder: EventDecoder,
    /// Bytes since the last whole event.
    unfinished: usize,
    limit: usize,
}

impl Stripper {
    fn new(headers: &mut HeaderMap, limit: usize) -> Option<Self> {
        let inflater = Inflater::new(headers, limit)?;
        body::forget_body(headers);
        Some(Self {
            inflater,
            decoder: EventDecoder::default(),
            unfinished: 0,
            limit,
        })
    }

    fn strip(&mut self, chunk: Bytes) -> Result<Bytes, Fault> {
        let chunk = self.inflater.inflate(chunk)?;
        self.decoder.push(&chunk);
        self.unfinished += chunk.len();
        let mut stripped = Vec::with_capacity(chunk.len());
        while let Some(event) = self.decoder.next_event() {
            self.unfinished = 0;
            stripped.extend_from_slice(&without_logprobs(event).0);
        }
        if self.unfinished > self.limit {
            stripped.extend_from_slice(&self.rest());
        }
        Ok(stripped.into())
    }

    fn rest(&mut self) -> Bytes {
        self.decoder
            .rest()
            .map(|event| without_logprobs(event).0)
            .unwrap_or_default()
    }
}

pub(super) fn without_logprobs(event: Event) -> Event {
    let stripped = strip_logprobs(&event.data());
    stripped.map_or_else(|| event.clone(), |data| event.with_data(&data))
}

/// The upstream's body, recorded as it passes. Dropping it drops the upstream call.
struct Observed {
    body: Body,
    recording: Option<Recording>,
    stripper: Option<Stripper>,
}

impl Observed {
    fn record(&mut self, chunk: &[u8]) {
        let Some(recording) = &mut self.recording else {
            return;
        };
        if recording.bytes.len() + chunk.len() > recording.exchange.checker.settings.max_reply_bytes
        {
            Fault::ReplyTooLarge.count();
            self.recording = None;
        } else {
            // A copy, since holding the chunk would pin the connection's whole read buffer.
            recording.bytes.extend_from_slice(chunk);
        }
    }

    fn finish(&mut self, broke_off: bool) {
        if let Some(recording) = self.recording.take() {
            Recording {
                broke_off,
                ..recording
            }
            .submit();
        }
    }
}

impl http_body::Body for Observed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        loop {
            let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)) else {
                self.finish(false);
                self.body = Body::default();
                let rest = self
                    .stripper
                    .take()
                    .map(|mut stripper| stripper.rest())
                    .filter(|rest| !rest.is_empty());
                return Poll::Ready(rest.map(|rest| Ok(Frame::data(rest))));
            };
            let chunk = match frame?.into_data() {
                Ok(chunk) => chunk,
                Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
            };
            self.record(&chunk);
            if self.body.is_end_stream() {
                self.finish(false);
            }
            let chunk = match &mut self.stripper {
                Some(stripper) => stripper.strip(chunk)?,
                None => chunk,
            };
            if !chunk.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.stripper.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.stripper.is_none() {
            self.body.size_hint()
        } else {
            SizeHint::default()
        }
    }
}

impl Drop for Observed {
    /// SDKs hang up as soon as they have read the terminator, and a user may stop an answer early.
    fn drop(&mut self) {
        if Handle::try_current().is_ok() {
            self.finish(true);
        }
    }
}
