//! Sends a request through the layer, to an upstream that gives a set reply.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use paidup_layer::middleware::{Body, PendingResult};
use paidup_layer::{
    Engine, Mode, TurnResult, Verdict, Verifier, VerifyError, VerifyLayer, VerifySettings,
    async_trait,
};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tower::{Layer, ServiceExt, service_fn};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime")
});

/// Refutes any claim with a 7 in it.
struct Superstitious;

#[async_trait]
impl Verifier for Superstitious {
    fn name(&self) -> &str {
        "superstitious"
    }

    async fn judge(&self, _: &str, claim: &str) -> Result<Verdict, VerifyError> {
        Ok(Verdict {
            supports: 0.0,
            contradicts: claim.contains('7').into(),
        })
    }
}

/// A layer that does not ask for logprobs.
pub fn layer(mode: Mode) -> VerifyLayer {
    let engine = RUNTIME.block_on(Engine::builder(Arc::new(Superstitious)).build());
    let settings = VerifySettings {
        mode,
        logprobs: false,
        ..VerifySettings::default()
    };
    VerifyLayer::with_settings(engine.expect("default settings"), settings).expect("valid settings")
}

/// What the client gets when `reply` arrives in chunks of `size`, and the turn's result.
pub fn exchange(
    layer: &VerifyLayer,
    path: &str,
    request: &Value,
    reply: &[u8],
    size: usize,
) -> (Bytes, Option<TurnResult>) {
    let chunks: Vec<Bytes> = reply.chunks(size).map(Bytes::copy_from_slice).collect();
    let upstream = service_fn(move |_: Request<Body>| {
        let frames = chunks.clone().into_iter().map(Frame::data);
        let body = StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>)));
        async { Ok::<_, Infallible>(Response::new(body)) }
    });
    let request = Request::post(path).body(Full::<Bytes>::from(request.to_string()));
    RUNTIME.block_on(async {
        let Ok(mut response) = layer
            .layer(upstream)
            .oneshot(request.expect("a path"))
            .await;
        let pending = response.extensions_mut().remove::<PendingResult>();
        let body = response.into_body().collect().await.expect("a whole body");
        (body.to_bytes(), pending.expect("a turn").get().await)
    })
}
