//! Request bodies must keep coming, and must fit in memory together.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use hyper::body::{Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};
use tower::{BoxError, ServiceExt};

use super::Limits;
use crate::api::Problem;

/// Each of these bytes earns a body one more second, so a trickle runs out of time.
const SLOWEST_BYTES_A_SECOND: u64 = 8 << 10;
/// Past this a body is passed on as it comes, or refused, so it holds no more memory.
const MOST_BYTES_HELD: u64 = 32 << 20;

/// The bodies of the requests that are waiting for a reply.
pub(super) struct Bodies {
    held: AtomicU64,
    room: u64,
    patience: Duration,
}

/// One request's share of [`Bodies`].
struct Share {
    bodies: Arc<Bodies>,
    held: AtomicU64,
    refusal: OnceLock<(StatusCode, &'static str)>,
}

struct Paced {
    body: Incoming,
    share: Arc<Share>,
    received: u64,
    /// Only the time spent waiting for the client counts against it.
    waited: Duration,
    waiting: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl Bodies {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            held: AtomicU64::new(0),
            room: limits.request_memory.0,
            patience: limits.client_timeout,
        }
    }

    pub(super) fn pace(
        self: &Arc<Self>,
        request: Request<Incoming>,
        router: Router,
    ) -> impl Future<Output = Response> + use<> {
        let share = Arc::new(Share {
            bodies: Arc::clone(self),
            held: AtomicU64::new(0),
            refusal: OnceLock::new(),
        });
        let uri = request.uri().clone();
        let response = router.oneshot(request.map(|body| Paced {
            body,
            share: Arc::clone(&share),
            received: 0,
            waited: Duration::ZERO,
            waiting: None,
        }));
        async move {
            let Ok(response) = response.await;
            match share.refusal.get() {
                Some(&(status, detail)) => Problem::new(status, detail).for_path(uri.path()),
                None => response,
            }
        }
    }
}

impl Share {
    fn take(&self, bytes: u64) -> Result<(), BoxError> {
        let bytes = bytes.min(MOST_BYTES_HELD.saturating_sub(self.held.load(Relaxed)));
        self.held.fetch_add(bytes, Relaxed);
        if self.bodies.held.fetch_add(bytes, Relaxed) + bytes > self.bodies.room {
            let detail = "the requests under way fill `limits.request_memory`: try again soon";
            return Err(self.refuse(StatusCode::SERVICE_UNAVAILABLE, detail));
        }
        Ok(())
    }

    fn refuse(&self, status: StatusCode, detail: &'static str) -> BoxError {
        self.refusal.get_or_init(|| (status, detail)).1.into()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.bodies.held.fetch_sub(*self.held.get_mut(), Relaxed);
    }
}

impl Paced {
    fn poll_patience(&mut self, context: &mut Context) -> Poll<BoxError> {
        let (_, timer) = self.waiting.get_or_insert_with(|| {
            let patience = self.share.bodies.patience;
            let earned = Duration::from_secs(self.received / SLOWEST_BYTES_A_SECOND);
            let left = (patience + earned)
                .saturating_sub(self.waited)
                .min(patience);
            let now = Instant::now();
            (now, Box::pin(sleep_until(now + left)))
        });
        ready!(timer.as_mut().poll(context));
        Poll::Ready(
            self.share
                .refuse(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"),
        )
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(context) else {
            return this.poll_patience(context).map(|error| Some(Err(error)));
        };
        if let Some((since, _)) = this.waiting.take() {
            this.waited += since.elapsed();
        }
        let frame = frame.transpose()?;
        let bytes = frame
            .as_ref()
            .and_then(Frame::data_ref)
            .map_or(0, Bytes::len) as u64;
        this.received += bytes;
        this.share.take(bytes)?;
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
