//! Reading and making HTTP bodies.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, ETAG, TRANSFER_ENCODING};
use http::{HeaderMap, Response};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use tokio::sync::mpsc;
use tower::BoxError;

use super::fault::Fault;
use crate::wire::{Event, EventDecoder, Inflater};

/// How long a held stream stays silent before a comment tells proxies that it is alive.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The body of the requests that [`Verify`](super::Verify) passes on, and of its responses.
#[derive(Debug, Default)]
pub struct Body(UnsyncBoxBody<Bytes, BoxError>);

impl Body {
    /// Wraps any body.
    pub fn new<B>(body: B) -> Self
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        Self(body.map_err(Into::into).boxed_unsync())
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

pub(super) fn full(bytes: impl Into<Bytes>) -> Body {
    Body::new(Full::new(bytes.into()))
}

pub(super) enum Buffered {
    Whole(Bytes),
    /// The body again, from its first byte.
    TooLarge(Body),
}

pub(super) async fn buffer(mut body: Body, limit: usize) -> Result<Buffered, BoxError> {
    if body.size_hint().lower() > limit as u64 {
        return Ok(Buffered::TooLarge(body));
    }
    let mut bytes = Vec::with_capacity(body.size_hint().lower().min(1 << 20) as usize);
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame?.into_data() else {
            continue;
        };
        // Even a lone chunk is copied, since keeping it would pin the connection's read buffer.
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            let read = stream::iter([Ok(Frame::data(bytes.into()))]);
            return Ok(Buffered::TooLarge(Body::new(StreamBody::new(
                read.chain(BodyStream::new(body)),
            ))));
        }
    }
    Ok(Buffered::Whole(bytes.into()))
}

pub(super) fn decode(headers: &HeaderMap, bytes: Bytes, limit: usize) -> Result<Bytes, Fault> {
    Ok(Inflater::new(headers, limit)
        .ok_or(Fault::ReplyUnreadable)?
        .inflate(bytes)?)
}

/// Removes the headers that describe a body which has been replaced.
pub(super) fn forget_body(headers: &mut HeaderMap) {
    for name in [CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING, ETAG] {
        headers.remove(name);
    }
}

pub(super) fn rewritten(
    mut head: http::response::Parts,
    bytes: impl Into<Bytes>,
) -> Response<Body> {
    let bytes = bytes.into();
    forget_body(&mut head.headers);
    head.headers.insert(CONTENT_LENGTH, bytes.len().into());
    Response::from_parts(head, full(bytes))
}

/// Why a stream of events ended.
pub(super) enum Stop {
    Finished,
    Broken(BoxError),
    Fault(Fault),
}

/// The events of a body, up to a limit.
pub(super) struct Events {
    body: Body,
    inflater: Inflater,
    decoder: EventDecoder,
    room: usize,
    pub(super) stop: Option<Stop>,
}

impl Events {
    pub(super) fn new(body: Body, inflater: Inflater, limit: usize) -> Self {
        Self {
            body,
            inflater,
            decoder: EventDecoder::default(),
            room: limit,
            stop: None,
        }
    }

    /// Safe to cancel. After `None`, `stop` says why.
    pub(super) async fn next(&mut self) -> Option<Event> {
        loop {
            match (self.decoder.next_event(), &self.stop) {
                (Some(event), _) => return Some(event),
                (None, Some(Stop::Finished)) => return self.decoder.rest(),
                (None, Some(_)) => return None,
                (None, None) => {}
            }
            match self.chunk().await {
                Ok(chunk) => {
                    self.decoder.push(&chunk);
                    match self.room.checked_sub(chunk.len()) {
                        Some(room) => self.room = room,
                        None => self.stop = Some(Stop::Fault(Fault::ReplyTooLarge)),
                    }
                }
                Err(stop) => self.stop = Some(stop),
            }
        }
    }

    async fn chunk(&mut self) -> Result<Bytes, Stop> {
        let frame = self
            .body
            .frame()
            .await
            .ok_or(Stop::Finished)?
            .map_err(Stop::Broken)?;
        self.inflater
            .inflate(frame.into_data().unwrap_or_default())
            .map_err(|error| {
                let fault = Fault::from(error);
                fault.count();
                Stop::Broken(fault.into())
            })
    }

    /// Sends on, unread, what follows the limit.
    pub(super) async fn pass_rest(mut self, client: &Client) {
        client
            .send(self.decoder.rest().map(|event| event.0).unwrap_or_default())
            .await;
        loop {
            match self.chunk().await {
                Ok(chunk) => client.send(chunk).await,
                Err(Stop::Broken(error)) => return client.fail(error).await,
                Err(_) => return,
            }
        }
    }
}

/// The writing end of a [`generated`] body.
pub(super) struct Client(mpsc::Sender<Result<Bytes, BoxError>>);

// The receiver owns the future that sends, so a send cannot outlive it and fail.
impl Client {
    pub(super) async fn send(&self, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        if !bytes.is_empty() {
            let _ = self.0.send(Ok(bytes)).await;
        }
    }

    pub(super) async fn fail(&self, error: BoxError) {
        // A server that meets an error drops what it has not flushed yet.
        drop(self.0.reserve().await);
        tokio::task::yield_now().await;
        let _ = self.0.send(Err(error)).await;
    }
}

/// An event stream written by a future. The body drives that future, so dropping it stops the work.
pub(super) fn generated<F>(write: impl FnOnce(Client) -> F) -> Body
where
    F: Future<Output = ()> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(1);
    let mut writing = Some(Box::pin(write(Client(sender))));
    let mut silence = tokio::time::interval(KEEP_ALIVE);
    silence.reset();
    let mut between_events = true;
    let chunks = stream::poll_fn(move |context| {
        if writing
            .as_mut()
            .is_some_and(|writing| writing.as_mut().poll(context).is_ready())
        {
            writing = None;
        }
        let chunk = match receiver.poll_recv(context) {
            Poll::Ready(chunk) => chunk,
            Poll::Pending if between_events => {
                ready!(silence.poll_tick(context));
                Some(Ok(Bytes::from_static(b": checking\n\n")))
            }
            Poll::Pending => return Poll::Pending,
        };
        silence.reset();
        between_events = matches!(&chunk, Some(Ok(bytes)) if bytes.ends_with(b"\n\n") || bytes.ends_with(b"\r\n\r\n"));
        Poll::Ready(chunk.map(|chunk| chunk.map(Frame::data)))
    });
    Body::new(StreamBody::new(chunks))
}
