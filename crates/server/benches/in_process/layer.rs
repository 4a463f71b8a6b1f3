//! What the tower layer adds to a call, with no network in between.

use std::convert::Infallible;
use std::time::Instant;

use anyhow::{Result, anyhow};
use axum::body::Bytes;
use axum::http::{Request, Response};
use http_body_util::{BodyExt, Full};
use paidup_attribution::{VerifierConfig, load_verifier};
use paidup_layer::middleware::Body;
use paidup_layer::{Engine, Mode, VerifyLayer};
use serde_json::{Map, Value};
use tower::{Layer, ServiceExt, service_fn};

const CALLS: usize = 200;

/// The median seconds of a call in each mode. `SERIAL` in the request makes each one new.
pub(crate) async fn measure(request: String, reply: Bytes) -> Result<Value> {
    let verifier = load_verifier(&VerifierConfig::default()).await?;
    let model = service_fn(move |_: Request<Body>| {
        let response = Response::new(Full::new(reply.clone()));
        async { Ok::<_, Infallible>(response) }
    });
    let mut medians = Map::new();
    for (name, mode) in [("observe", Mode::Observe), ("block", Mode::Block)] {
        let engine = Engine::builder(verifier.clone()).build().await?;
        let service = VerifyLayer::new(engine.clone(), mode).layer(model.clone());
        let mut seconds = Vec::new();
        for serial in 0..CALLS {
            let body = Full::<Bytes>::from(request.replace("SERIAL", &serial.to_string()));
            let request = Request::post("/v1/chat/completions").body(body)?;
            let started = Instant::now();
            let response = service.clone().oneshot(request).await?;
            let read = response.into_body().collect().await;
            seconds.push(started.elapsed().as_secs_f64());
            read.map_err(|error| anyhow!(error))?;
        }
        engine.drain().await;
        seconds.sort_by(f64::total_cmp);
        medians.insert(name.to_owned(), seconds[CALLS / 2].into());
    }
    Ok(medians.into())
}
