use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::BodyExt;
use paidup_layer::ledger::TurnDetail;
use paidup_layer::middleware::{self, PendingResult};
use paidup_layer::{
    Engine, Mode, Status, Tenant, TurnResult, Verdict, Verifier, VerifyError, VerifyLayer,
    VerifySettings, async_trait,
};
use serde_json::Value;
use tokio::sync::mpsc;
use tower::{Layer, ServiceExt, service_fn};

pub(crate) const NOTICE: &str = "[removed]";

/// Supports what the premise says word for word, and contradicts the same words with other digits.
/// A claim about an "outage" makes it fail, and one about a "stall" makes it hang.
pub(crate) struct Digits;

#[async_trait]
impl Verifier for Digits {
    fn name(&self) -> &str {
        "digits"
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        if claim.contains("outage") {
            return Err(VerifyError::Failed("down".into()));
        }
        if claim.contains("stall") {
            std::future::pending::<()>().await;
        }
        let words = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        let supports = premise.contains(claim);
        let contradicts = !supports && words(premise).contains(&words(claim));
        Ok(Verdict {
            supports: f64::from(supports),
            contradicts: f64::from(contradicts),
        })
    }
}

pub(crate) async fn engine() -> Engine {
    Engine::builder(Arc::new(Digits)).build().await.unwrap()
}

pub(crate) fn settings(mode: Mode) -> VerifySettings {
    VerifySettings {
        mode,
        notice: NOTICE.into(),
        ..VerifySettings::default()
    }
}

/// A layer around an upstream that gives prepared replies in order, and remembers its requests.
pub(crate) struct Rig {
    pub(crate) engine: Engine,
    layer: VerifyLayer,
    replies: Arc<Mutex<VecDeque<Response<Body>>>>,
    requests: Arc<Mutex<Vec<Request<Bytes>>>>,
}

pub(crate) struct Received {
    pub(crate) head: http::response::Parts,
    pub(crate) bytes: Bytes,
}

impl Rig {
    pub(crate) async fn new(settings: VerifySettings) -> Self {
        Self::on(engine().await, settings)
    }

    pub(crate) fn on(engine: Engine, settings: VerifySettings) -> Self {
        let layer = VerifyLayer::with_settings(engine.clone(), settings).unwrap();
        Self {
            engine,
            layer,
            replies: Arc::default(),
            requests: Arc::default(),
        }
    }

    pub(crate) fn reply(&self, reply: Response<Body>) -> &Self {
        self.replies.lock().unwrap().push_back(reply);
        self
    }

    pub(crate) async fn start(&self, request: Request<Body>) -> Response<middleware::Body> {
        let (replies, requests) = (self.replies.clone(), self.requests.clone());
        let upstream = service_fn(move |request: Request<middleware::Body>| {
            let (replies, requests) = (replies.clone(), requests.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                requests
                    .lock()
                    .unwrap()
                    .push(Request::from_parts(head, body));
                Ok::<_, Infallible>(
                    replies
                        .lock()
                        .unwrap()
                        .pop_front()
                        .expect("a reply is prepared"),
                )
            }
        });
        self.layer.layer(upstream).oneshot(request).await.unwrap()
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Received {
        let (head, body) = self.start(request).await.into_parts();
        Received {
            head,
            bytes: body.collect().await.unwrap().to_bytes(),
        }
    }

    pub(crate) fn requests(&self) -> Vec<Request<Bytes>> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn request_json(&self, index: usize) -> Value {
        serde_json::from_slice(self.requests()[index].body()).unwrap()
    }

    pub(crate) async fn turn(&self, id: &str) -> TurnDetail {
        self.engine.turn(&Tenant::default(), id).await.unwrap()
    }
}

impl Received {
    pub(crate) fn text(&self) -> &str {
        std::str::from_utf8(&self.bytes).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// The body, or the data of each event.
    pub(crate) fn documents(&self) -> Vec<Value> {
        let lines = self
            .text()
            .lines()
            .map(|line| line.strip_prefix("data: ").unwrap_or(line));
        lines
            .filter_map(|data| serde_json::from_str(data).ok())
            .collect()
    }

    pub(crate) async fn result(&self) -> TurnResult {
        self.head
            .extensions
            .get::<PendingResult>()
            .unwrap()
            .clone()
            .get()
            .await
            .unwrap()
    }

    pub(crate) async fn statuses(&self) -> Vec<Status> {
        self.result()
            .await
            .claims
            .iter()
            .map(|claim| claim.status)
            .collect()
    }
}

pub(crate) fn post(path: &str, body: &Value) -> Request<Body> {
    Request::post(path).body(body.to_string().into()).unwrap()
}

pub(crate) fn whole(body: impl Into<Body>) -> Response<Body> {
    Response::builder()
        .header("content-type", "application/json")
        .body(body.into())
        .unwrap()
}

fn event_stream(body: Body) -> Response<Body> {
    Response::builder()
        .header("content-type", "text/event-stream")
        .body(body)
        .unwrap()
}

/// Each chunk arrives on its own, as from a model that is slower than the check.
pub(crate) fn streamed(chunks: impl IntoIterator<Item = impl Into<Bytes>>) -> Response<Body> {
    let chunks: Vec<Bytes> = chunks.into_iter().map(Into::into).collect();
    event_stream(Body::from_stream(stream::iter(chunks).then(
        async |chunk| {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
            Ok::<_, Infallible>(chunk)
        },
    )))
}

/// A stream that the test writes as it goes.
pub(crate) fn live() -> (mpsc::UnboundedSender<String>, Response<Body>) {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let chunks =
        stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok::<String, Infallible>);
    (sender, event_stream(Body::from_stream(chunks)))
}

/// Reads until `wanted` has come.
pub(crate) async fn read_until(body: &mut middleware::Body, wanted: &str) -> String {
    let mut text = String::new();
    while !text.contains(wanted) {
        let chunk = body
            .frame()
            .await
            .expect("the stream goes on")
            .unwrap()
            .into_data()
            .unwrap();
        assert_ne!(
            chunk, ": checking\n\n",
            "the stream is stuck after {text:?}"
        );
        text.push_str(std::str::from_utf8(&chunk).unwrap());
    }
    text
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn with_header(
    mut response: Response<Body>,
    name: &'static str,
    value: &str,
) -> Response<Body> {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}
