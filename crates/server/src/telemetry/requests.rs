//! A span and metrics for each request, and its trace passed on to the services that it calls.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderMap, HeaderName};
use axum::middleware::Next;
use axum::response::Response;
use hyper::body::{Frame, SizeHint};
use metrics::{counter, histogram};
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Instrument, Span};
use tracing_subscriber::Registry;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

pub(super) const TARGET: &str = "paidup::request";
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
/// Asked for every few seconds, by machines.
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

/// The caller's trace headers, kept on the request's span.
struct CallersTrace(HeaderMap);

pub(crate) async fn observe(mut request: Request, next: Next) -> Response {
    // The path itself may hold a user's text, and has no bound.
    let route = match request.extensions().get::<MatchedPath>() {
        Some(route) if PROBES.contains(&route.as_str()) => return next.run(request).await,
        Some(route) => route.as_str().to_owned(),
        None if request.uri().path().starts_with("/paidup") => "unknown".to_owned(),
        None => "upstream".to_owned(),
    };
    let span = tracing::error_span!(
        target: TARGET,
        "request",
        otel.kind = "server",
        http.route = route,
        http.response.status_code = Empty,
        trace_id = Empty,
    );
    join_trace(&span, request.headers_mut());

    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let status = response.status();
    span.record("http.response.status_code", i64::from(status.as_u16()));
    histogram!("paidup_http_seconds", "route" => route.clone()).record(started.elapsed());
    counter!("paidup_http_requests_total", "route" => route, "status" => status.as_str().to_owned())
        .increment(1);
    response.map(|body| Body::new(InSpan { body, span }))
}

/// A streamed answer is checked as its body is read or dropped, after the handler has returned.
struct InSpan {
    body: Body,
    span: Span,
}

impl HttpBody for InSpan {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, span } = self.get_mut();
        span.in_scope(|| Pin::new(body).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for InSpan {
    fn drop(&mut self) {
        self.span.in_scope(|| self.body = Body::empty());
    }
}

fn join_trace(span: &Span, headers: &mut HeaderMap) {
    #[cfg(feature = "otlp")]
    super::otlp::join_trace(span, headers);
    let Some(trace_id) = trace_id(headers) else {
        return;
    };
    span.record("trace_id", trace_id);
    let mut trace = HeaderMap::new();
    for name in [TRACEPARENT, TRACESTATE] {
        for value in headers.get_all(&name) {
            trace.append(&name, value.clone());
        }
    }
    in_registry(span, |span| {
        span.extensions_mut().insert(CallersTrace(trace))
    });
}

fn trace_id(headers: &HeaderMap) -> Option<&str> {
    let id = headers.get(TRACEPARENT)?.to_str().ok()?.split('-').nth(1)?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

/// The headers that put an outgoing call in the current trace.
///
/// Spans that are not exported would be holes in it, so then the caller's own are passed on.
pub(crate) fn pass_on_trace() -> HeaderMap {
    let (mut headers, current) = (HeaderMap::new(), Span::current());
    in_registry(&current, |span| {
        let kept =
            |span: SpanRef<Registry>| Some(span.extensions().get::<CallersTrace>()?.0.clone());
        headers.extend(span.scope().find_map(kept).unwrap_or_default());
    });
    #[cfg(feature = "otlp")]
    super::otlp::name_as_parent(&current, &mut headers);
    headers
}

fn in_registry(span: &Span, work: impl FnOnce(SpanRef<Registry>)) {
    span.with_subscriber(|(id, subscriber)| {
        subscriber.downcast_ref::<Registry>()?.span(id).map(work)
    });
}
