use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower::{BoxError, Service, ServiceExt};

use super::body::Body;
use super::checker::Checker;
use super::extractor::{self, Extractor};
use super::http_flow;
use super::layer::{ModelApis, OwnTypes};
use crate::wire::api_of;

/// Checks the answers of the service that it wraps. See [`VerifyLayer`](super::VerifyLayer).
///
/// Readiness and errors are the inner service's own: a withheld claim is a response, not an error.
#[derive(Clone)]
pub struct Verify<S, Types = ModelApis> {
    pub(super) inner: S,
    pub(super) checker: Arc<Checker>,
    pub(super) types: Types,
}

impl<S: Clone, Types> Verify<S, Types> {
    /// The service that was polled holds the readiness; a clone of it may not.
    fn take_ready(&mut self) -> S {
        let clone = self.inner.clone();
        std::mem::replace(&mut self.inner, clone)
    }
}

impl<S, RequestBody, ResponseBody> Service<Request<RequestBody>> for Verify<S, ModelApis>
where
    S: Service<Request<Body>, Response = Response<ResponseBody>> + Clone + Send + 'static,
    S::Future: Send + 'static,
    S::Error: Send,
    RequestBody: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    ResponseBody: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = ResponseFuture<Self::Response, S::Error>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<RequestBody>) -> Self::Future {
        let request = request.map(Body::new);
        let mut inner = self
            .take_ready()
            .map_response(|response: Response<ResponseBody>| response.map(Body::new));
        ResponseFuture(match api_of(request.method(), request.uri().path()) {
            Some(api) => http_flow::call(Arc::clone(&self.checker), api, inner, request).boxed(),
            None => inner.call(request).boxed(),
        })
    }
}

impl<S, X, Request> Service<Request> for Verify<S, OwnTypes<X>>
where
    S: Service<Request, Response: Send, Future: Send, Error: Send> + Clone + Send + 'static,
    X: Extractor<Request, S::Response>,
    Request: Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Response, S::Error>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let inner = self.take_ready();
        ResponseFuture(
            extractor::call(
                Arc::clone(&self.checker),
                Arc::clone(&self.types.0),
                inner,
                request,
            )
            .boxed(),
        )
    }
}

/// The future of [`Verify`]. Dropping it cancels the inner call.
pub struct ResponseFuture<T, E>(BoxFuture<'static, Result<T, E>>);

impl<T, E> Future for ResponseFuture<T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        self.0.poll_unpin(context)
    }
}
